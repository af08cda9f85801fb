"""Each module times one promise, beside its baseline, in the same run."""

from collections.abc import Sequence
from statistics import median


def report(what: str, ours: Sequence[float], baseline: Sequence[float] = ()) -> None:
    """Print a row of a Markdown table, from the medians of timings in seconds."""
    cells = [what, _duration(median(ours)), "", ""]
    if baseline:
        ratio = median(baseline) / median(ours)
        change = f"{ratio:.1f} times sooner" if ratio > 1.1 else f"{1 / ratio - 1:+.0%}"
        cells[2:] = _duration(median(baseline)), change
    print(f"| {' | '.join(cells)} |", flush=True)


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"
