"""Turn the one setting, WORKBOOK_MODEL, into the plain variables that agents read."""

import os
import threading
from functools import cache

from workbook.base import course, proxies
from workbook.base.gemini import DEFAULT_MODEL
from workbook.base.secrets import known_secrets
from workbook.gateway import dot_env
from workbook.gateway.connecting import live_model
from workbook.gateway.options import VERTEX, Choice, choice_in
from workbook.gateway.recordings import Recordings
from workbook.gateway.server import SHARED, Gateway
from workbook.processes.entry import adopt_this_process

RECORDED_TIME = "2027-01-15T09:30:00+00:00"
THINKING_SECONDS = "3600"  # for which an agent may be silent while a person is its model

_replaced: dict[str, tuple[str | None, str | None]] = {}  # name: (the learner's value, ours)
_names_given = {DEFAULT_MODEL}
_changing = threading.RLock()
_last_read: tuple[object, ...] = ()


@cache
def shared_gateway() -> Gateway:
    """One for the process, so that clients and agents keep their URL when the model changes."""
    gateway = Gateway()
    gateway.refresh = follow_dot_env
    return gateway


def settings() -> dict[str, str]:
    """The environment, and under it the course's `.env`."""
    both = (*dot_env.read().items(), *own_variables().items())
    return {name: value for name, value in both if value}


def read_choice() -> Choice:
    return choice_in(settings())


def use_model() -> Choice:
    """Make this process, and those that it launches, use the chosen model."""
    global _last_read
    adopt_this_process()
    with _changing:
        stamp, choice, gateway = dot_env.stamp(), read_choice(), shared_gateway()
        route(gateway, choice)
        variables: dict[str, str | None] = {
            **gateway.variables(),
            **proxies.variables(choice.settings),
            **dict.fromkeys(VERTEX),  # either would send Gemini's clients past the gateway
            "GEMINI_MODEL": choice.gemini_name,
            "GEMINI_API_KEY": None,  # google-genai warns when both are set
            # Its default, v1, has no model whose name ends in -latest.
            "GOOGLE_GENAI_API_VERSION": choice.settings.get("GOOGLE_GENAI_API_VERSION", "v1beta"),
            "ADK_SUPPRESS_EXPERIMENTAL_FEATURE_WARNINGS": "true",
            "ADK_SUPPRESS_A2A_EXPERIMENTAL_FEATURE_WARNINGS": "true",
            "FASTMCP_CHECK_FOR_UPDATES": "off",
        }
        if choice.kind == "gemini":  # a client that is given another address still works
            variables["GOOGLE_API_KEY"] = choice.key
            gateway.keys.add(choice.key)
        if choice.kind in ("replay", "you") or gateway.record:
            variables["FIXED_TIME"] = RECORDED_TIME
        if choice.kind == "you" and "WORKBOOK_AGENT_TIMEOUT" not in choice.settings:
            variables["WORKBOOK_AGENT_TIMEOUT"] = THINKING_SECONDS
        _names_given.add(choice.gemini_name)
        _export(variables)
        known_secrets.remember(choice.settings)
        _last_read = (dot_env.path(), stamp)
    return choice


def follow_dot_env() -> Choice | None:
    """Take up an edit of `.env`, such as `workbook model` makes from another terminal."""
    with _changing:
        if _last_read and _last_read[0] == dot_env.path() and _last_read[1] != dot_env.stamp():
            return use_model()
    return None


def use_or_share_model() -> str:
    """For a command, which a notebook may have started. Says who answers."""
    return "the same as in the lesson." if os.environ.get(SHARED) else use_model().summary


def route(gateway: Gateway, choice: Choice) -> None:
    gateway.live_name, gateway.live, gateway.google = live_model(choice, _names_given)
    gateway.record = choice.settings.get("WORKBOOK_RECORD") == "1" and gateway.live is not None
    gateway.record &= choice.kind != "you"  # a recording is a model's
    replays = gateway.record or choice.replays
    gateway.recordings = Recordings(course.materials() / "data" / "recordings") if replays else None


def own_variables() -> dict[str, str | None]:
    """The environment as the learner left it, without what an earlier call put there."""
    earlier = {name: own for name, (own, ours) in _replaced.items() if os.environ.get(name) == ours}
    return {**os.environ, **earlier}


def _export(variables: dict[str, str | None]) -> None:
    own = own_variables()
    for name, value in ({name: own.get(name) for name in _replaced} | variables).items():
        _replaced[name] = (own.get(name), value)
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
