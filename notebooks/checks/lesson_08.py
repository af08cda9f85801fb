import argparse
import inspect
import re
from pathlib import Path
from typing import Any

import httpx

from workbook.checking import exercise, expect, require
from workbook.processes import Server


@exercise(hint="Inside health, return a response with status_code=503 unless MENU.exists().")
async def honest_health(server: Server, menu: Path) -> None:
    async with httpx.AsyncClient(base_url=server.url, timeout=15) as http:
        menu.write_text("Soup", encoding="utf-8")
        expect("with a menu, the status is wrong", (await http.get("/health")).status_code, 200)
        menu.unlink()
        expect("with no menu, the status is wrong", (await http.get("/health")).status_code, 503)


@exercise(hint='Split (header or "") at the first space, and compare the encoded parts.')
async def token_check(admits: Any) -> None:
    token = "tq3Zr8-Lw0_vNx5k"
    for header, wanted in {
        f"Bearer {token}": True,
        f"bearer {token}": True,
        f"Bearer {token}x": False,
        f"Bearer {token[:-1]}": False,
        f"Bearer {token.lower()}": False,
        f"Basic {token}": False,
        token: False,
        "Bearer ": False,
        "": False,
        None: False,
        "Bearer clé": False,
    }.items():
        expect(f"admits({header!r}, {token!r}) is wrong", bool(admits(header, token)), wanted)
    # A difference of nanoseconds cannot be measured here, so look at what the function calls.
    names = inspect.unwrap(admits).__code__.co_names
    require("its timing could leak the token", "compare_digest" in names, "compare_digest", names)


@exercise(hint="Use --no-allow-unauthenticated, ALLOWED_HOSTS and --set-secrets, as above.")
async def reviewed_deployment(deploy_options: Any) -> None:
    host = "notes-4815162342.europe-west1.run.app"
    options = deploy_options(host)
    private = "--no-allow-unauthenticated" in options and "--allow-unauthenticated" not in options
    require("the service would be public", private, "--no-allow-unauthenticated", options)

    def pairs(kind: str) -> dict[str, str]:
        parser = argparse.ArgumentParser(exit_on_error=False)
        parser.add_argument(f"--set-{kind}", f"--update-{kind}", dest="lists", action="append")
        listed = ",".join(parser.parse_known_args(options)[0].lists or [])
        return dict(re.findall(r"([^,=]+)=([^,]*)", listed))

    variables, secret = pairs("env-vars"), pairs("secrets").get("MCP_TOKEN", "")
    require("the token is on show", "MCP_TOKEN" not in variables, "no MCP_TOKEN here", variables)
    stored = re.fullmatch(r"notes-token:(latest|\d+)", secret)
    require("the server would get no token", stored, "MCP_TOKEN=notes-token:latest", secret)
    expect("requests would get a 421: ALLOWED_HOSTS is wrong", variables.get("ALLOWED_HOSTS"), host)
    expect("Cloud Run could not connect: HOST is wrong", variables.get("HOST"), "0.0.0.0")
