"""What property tests of a JSON endpoint share."""

import json

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

seeded = settings(
    derandomize=True, max_examples=150, deadline=None, suppress_health_check=list(HealthCheck)
)

awkward_text = st.text(max_size=8) | st.sampled_from(["\ud800", "\0", "\u2028", "'; --", "%"])
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | awkward_text | st.just(2**70),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(awkward_text, inner, max_size=3),
    max_leaves=4,
)


@st.composite
def spoiled(draw, value):
    """The value, with one part at any depth removed or replaced by arbitrary JSON."""
    if not value or not isinstance(value, dict | list) or draw(st.integers(0, 5)) == 5:
        return draw(json_values)
    copy = value.copy()
    key = draw(st.sampled_from(list(copy) if isinstance(copy, dict) else range(len(copy))))
    if draw(st.integers(0, 5)) == 5:
        del copy[key]
    else:
        copy[key] = draw(spoiled(copy[key]))
    return copy


def spoiled_bodies(good):
    """Bytes that are nearly this request, or nothing like it."""
    text = json.dumps(good).encode()
    nearly = spoiled(good).map(lambda value: json.dumps(value).encode())
    cut = st.integers(0, len(text)).map(lambda end: text[:end])
    return st.integers(0, 5).flatmap(lambda n: {4: cut, 5: st.binary()}.get(n, nearly))
