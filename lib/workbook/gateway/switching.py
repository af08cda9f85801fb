"""Choose a model in one step: get what it needs, prove it, and keep it in `.env`."""

import getpass
import os
import sys
import time
from contextlib import closing

from workbook.base import proxies
from workbook.base.secrets import known_secrets
from workbook.errors import WorkbookError
from workbook.gateway import choice, dot_env
from workbook.gateway.conversation import GatewayError
from workbook.gateway.local import extra
from workbook.gateway.options import KEYS, Choice, KeyNeeded, choice_in
from workbook.gateway.server import Gateway

KEY_TRIES = 3
# With a tool, because every lesson offers some, and not every model takes them.
PROOF = {
    "contents": [{"role": "user", "parts": [{"text": "Say hello."}]}],
    "tools": [{"functionDeclarations": [{"name": "roll_die", "description": "Roll a die."}]}],
}


def switch(name: str, replay: bool | None = None) -> Choice:
    """Nothing changes unless the model has answered."""
    changes = {"WORKBOOK_MODEL": name.strip() or "(nothing)"}
    if replay is not None or "WORKBOOK_REPLAY" in choice.settings():
        changes["WORKBOOK_REPLAY"] = "" if replay is None else str(int(replay))
    for tries_left in reversed(range(KEY_TRIES + 1)):
        try:
            _prove(choice_in({k: v for k, v in (choice.settings() | changes).items() if v}))
            break
        except KeyNeeded as need:
            if not tries_left:
                raise
            variable = KEYS[need.kind].variables[0]
            if any(each in choice.settings() | changes for each in KEYS[need.kind].variables):
                print(str(need).splitlines()[0])
            changes[variable] = _ask_for_key(need.kind)
            known_secrets.remember(changes)

    dot_env.save(changes)
    for variable, value in changes.items():
        if choice.own_variables().get(variable) not in (None, "", value):
            os.environ[variable] = value
            print(
                f"{variable} is also set in your environment, and wins over .env. Unset it there."
            )
    return choice.use_model()


def _prove(chosen: Choice) -> None:
    if chosen.kind in ("replay", "you"):
        return
    if chosen.kind == "local" and not extra.is_installed():
        extra.install()
    os.environ.update(proxies.variables(os.environ))
    with closing(Gateway()) as gateway:
        choice.route(gateway, chosen)
        gateway.recordings, gateway.tell = None, choice.shared_gateway().tell
        print(f"Asking {gateway.live_name} to say hello.", flush=True)
        started = time.perf_counter()
        try:
            list(gateway.replies(f"/v1beta/models/{chosen.gemini_name}:generateContent", PROOF))
        except GatewayError as error:
            if error.status == 401 and chosen.kind in KEYS:
                raise KeyNeeded(chosen.kind, str(error)) from None
            if error.status != 429:
                raise WorkbookError(f"{error}\nThe model is unchanged.") from None
            print(error)  # the key is good, and worth keeping
        else:
            print(f"It answered in {time.perf_counter() - started:.1f} s.")


def _ask_for_key(kind: str) -> str:
    print(f"Get a key at {KEYS[kind].page}. It is kept in .env, and nowhere else.", flush=True)
    piped = "ipykernel" not in sys.modules and not sys.stdin.isatty()
    try:
        typed = sys.stdin.readline() if piped else getpass.getpass("Paste the key (it is hidden): ")
    except EOFError, NotImplementedError:  # a notebook that is run with nobody at it
        typed = ""
    if not (key := typed.strip().rpartition("_API_KEY=")[2].strip("\"'")):
        raise WorkbookError("No key was given, so the model is unchanged.")
    return key
