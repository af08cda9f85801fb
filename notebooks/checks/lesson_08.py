import argparse
import asyncio
import hmac
import re
import secrets
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import httpx

from workbook.checking import exercise, expect, require
from workbook.processes.launching import LaunchedServer


@exercise(hint="The file can come and go while the server runs. When should you look for it?")
async def honest_health(server: LaunchedServer, menu: Path) -> None:
    def status_with(text: str | None) -> int:
        if text is None:
            menu.unlink(missing_ok=True)
        else:
            menu.write_text(text, encoding="utf-8")
        return httpx.get(f"{server.url}/health", timeout=15).status_code

    menus = {
        "with a menu": "Soup",
        "with no menu": None,
        "once the menu is back": "Stew",
        "with a menu that exists but is empty": "",
        "once the menu has gone again": None,
    }
    # Judged afterwards, because a server logs an answer's exception only after it has sent the 500.
    statuses = {when: await asyncio.to_thread(status_with, text) for when, text in menus.items()}
    for when, text in menus.items():
        expect(f"{when}, the status is wrong", statuses[when], 503 if text is None else 200)


@contextmanager
def _safe_comparisons() -> Iterator[list[bool]]:
    """What each call of compare_digest returns, under any name that a notebook gave it."""
    real, outcomes = hmac.compare_digest, []

    def watched(a: Any, b: Any) -> bool:
        outcomes.append(same := real(a, b))
        return same

    with ExitStack() as patches:
        for module in (hmac, secrets, sys.modules["__main__"]):
            for name in [name for name, value in vars(module).items() if value is real]:
                patches.enter_context(patch.object(module, name, watched))
        yield outcomes


@exercise(hint="A header has two parts, each with its own rule. A caller can send anything at all.")
async def token_check(admits: Any) -> None:
    for token in ("tq3Zr8-Lw0_vNx5k", "Bearer-of_news.7Q2x"):
        guess = f"Bearer {token[:-1]}!"
        good = [f"{word} {token}" for word in ("Bearer", "bearer", "BEARER")]
        bad = [
            *(f"Bearer {near}" for near in (f"{token}x", token[:-1], token.lower(), f"{token} x")),
            *(f"{start}{token}" for start in ("Basic ", "Digest ", "Bearers ", "Bearer", "")),
            *(guess, f"Bearer  {token}", "Bearer ", "Bearer", "", None),
            *("Bearer clé", f"Bearer {token}é"),
        ]
        for header in (*good, *bad):
            admitted = bool(admits(header, token))
            expect(f"admits({header!r}, {token!r}) is wrong", admitted, header in good)

        # A difference of nanoseconds cannot be measured here, so see what turns a guess down.
        with _safe_comparisons() as outcomes:
            admits(guess, token)
        wanted = "a wrong token is turned down by compare_digest"
        require("its timing could leak the token", False in outcomes, wanted, "by something else")


@exercise(hint="The command that the script printed has none of these faults. Compare the two.")
async def reviewed_deployment(deploy_options: Any) -> None:
    for host in ("notes-4815162342.europe-west1.run.app", "notes.example"):
        options = list(deploy_options(host))
        given = _read_options(options)
        variables, secret = _pairs(given.env_vars), _pairs(given.secrets).get("MCP_TOKEN", "")

        private = given.allow_unauthenticated is False and "--allow-unauthenticated" not in options
        require("the service could be public", private, "an option that makes it private", options)
        hidden = "MCP_TOKEN" not in variables and "correct-horse" not in " ".join(options)
        require("the token is on show", hidden, "no token among the plain settings", options)
        stored = re.fullmatch(r"(projects/[^/]+/secrets/)?notes-token:(latest|\d+)", secret)
        wanted = "MCP_TOKEN comes from a version of the stored secret"
        require("the server would get no token", stored, wanted, options)
        known = host in variables.get("ALLOWED_HOSTS", "").split()
        require("requests would get a 421", known, f"the server knows that it is {host}", variables)
        expect("Cloud Run could not connect: HOST is wrong", variables.get("HOST"), "0.0.0.0")
        expect("the limit on the number of copies has changed", given.max_instances, "1")


def _read_options(options: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(exit_on_error=False, allow_abbrev=False)
    parser.add_argument("--allow-unauthenticated", action=argparse.BooleanOptionalAction)
    parser.add_argument("--max-instances")
    parser.add_argument("--set-env-vars", "--update-env-vars", dest="env_vars", action="append")
    parser.add_argument("--set-secrets", "--update-secrets", dest="secrets", action="append")
    return parser.parse_known_args(options)[0]


def _pairs(lists: list[str] | None) -> dict[str, str]:
    return dict(re.findall(r"([^,=]+)=([^,]*)", ",".join(lists or [])))
