"""These checks read what an engine would be given, so they need none."""

import argparse
import re
from typing import Any, NoReturn

from workbook.checking import NotYet, exercise, expect, require


class _RunCommand(argparse.ArgumentParser):
    """The part of `docker run` that the lesson teaches, in each of its spellings."""

    def __init__(self) -> None:
        super().__init__(add_help=False, allow_abbrev=False)
        for switch in ("-i --interactive", "-t --tty", "--rm", "--init", "--read-only"):
            self.add_argument(*switch.split(), action="store_true")
        for repeated in ("-v --volume", "-e --env", "--mount", "--cap-drop", "--security-opt"):
            self.add_argument(*repeated.split(), action="append", default=[])
        for single in ("--network --net", "-u --user", "--userns", "-m --memory", "--pids-limit"):
            self.add_argument(*single.split())
        self.add_argument("image")
        self.add_argument("for_the_server", nargs=argparse.REMAINDER)

    def error(self, message: str) -> NoReturn:
        hint = "Give each word a string of its own, and keep to the options that the lesson shows."
        raise NotYet("the check cannot read these options", "options of `run`", message, hint)


def _read(args: list[str], image: str) -> argparse.Namespace:
    run = _RunCommand().parse_args(args)
    hint = 'Give each word a string of its own: "--env", "NAME", and not "--env NAME".'
    expect("the engine would take the wrong word for the image", run.image, image, hint)
    require("the server would get no input", run.interactive, "--interactive", args)
    require("a terminal would garble the messages", not run.tty, "no --tty", args)
    return run


def _mounts(run: argparse.Namespace) -> list[tuple[str, str, str]]:
    mounts = []
    for volume in run.volume:
        folder, path, flags = [*volume.split(":"), "", ""][:3]
        mounts.append((folder, path, "read-only" if "ro" in flags.split(",") else "writable"))
    for mount in run.mount:
        fields = {key: value for key, _, value in (f.partition("=") for f in mount.split(","))}
        read_only = fields.get("readonly", fields.get("ro")) in ("", "true", "1")
        folder = fields.get("source") or fields.get("src", "")
        path = fields.get("target") or fields.get("dst") or fields.get("destination", "")
        mounts.append((folder, path, "read-only" if read_only else "writable"))
    return mounts


@exercise(hint="Copy server.py after the pip step, and put USER 10001 after that step too.")
async def repaired_dockerfile(text: str) -> None:
    steps = [line.strip() for line in text.replace("\\\n", " ").splitlines() if line.strip()]

    def positions(pattern: str) -> list[int]:
        return [index for index, step in enumerate(steps) if re.match(pattern, step, re.I)]

    def first(pattern: str, wanted: str) -> int:
        require("a step is missing", positions(pattern), wanted, steps)
        return positions(pattern)[0]

    base = first(r"FROM\s", "FROM")
    require("the base image does not come first", base == first(r"(?!#|ARG)", ""), "FROM", steps)
    first(r"(ENTRYPOINT|CMD)\s.*server\.py", "an ENTRYPOINT that starts server.py")
    install = first(r"RUN\s.*pip install", "RUN pip install")
    pins = first(r"COPY\s.*requirements\.txt", "COPY requirements.txt")
    code = first(r"COPY\s+(--\S+\s+)*(.*\.py\s|\./?\s)", "COPY server.py")
    require("pip would not find its file", pins < install, "requirements.txt before pip", steps)
    require("an edit to server.py would run pip again", install < code, "pip first", steps)

    def is_root(before: int) -> bool:
        users = [steps[index].split()[1] for index in positions(r"USER\s") if index < before]
        return not users or users[-1].partition(":")[0] in ("root", "0")

    require("the server would run as root", not is_root(len(steps)), "USER, not root", steps)
    require("pip could not write to Python's folder", is_root(install), "USER after pip", steps)
    user = steps[positions(r"USER\s")[-1]].split()[1].partition(":")[0]
    exists = user.isdecimal() or user == "nobody" or positions(r"RUN\s.*(useradd|adduser)")
    require("the image has no such account", exists, "a number, or a step with useradd", user)


@exercise(hint="End the volume with :ro, and add --network=none.")
async def read_only_reviewer(reviewer_options: Any) -> None:
    project = "/home/ada/analytical engine"
    run = _read([*reviewer_options(project), "reviewer"], "reviewer")
    expect("the mounts are wrong", _mounts(run), [(project, "/workspace", "read-only")])
    expect("the container could send the code away", run.network, "none")


@exercise(hint='Add "--env" and the name for each setting, and give the entry "env": settings.')
async def settings_reach_the_server(entry_for: Any) -> None:
    for settings in ({"WEATHER_KEY": "k-7f3a9c", "UNITS": "metric"}, {}):
        entry = entry_for("weather", dict(settings))
        expect("the engine's subcommand is wrong", entry["args"][:1], ["run"])
        run = _read(entry["args"][1:], "weather")
        shown = [arg for arg in entry["args"] if any(value in arg for value in settings.values())]
        require("a value is in the arguments, for anyone to read", not shown, "names only", shown)
        received = {name: entry.get("env", {}).get(name) for name in run.env}
        expect("the server would not get its settings", received, settings)
