"""Find a container engine, and build the terminal server's image with it.

WORKBOOK_ENGINE          docker, podman or none; unset, whichever answers
WORKBOOK_BUILD_OPTIONS   more options for `build`, such as --build-arg BASE=another-image
"""

import os
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import Field

from workbook.base import course
from workbook.base.settings import Settings

ENGINES = ("docker", "podman")
IMAGE = "workbook-terminal"
IMAGE_USER = 10001
BUILD_SECONDS = 900


class EngineSettings(Settings):
    WORKBOOK_ENGINE: Literal["docker", "podman", "none", ""] = Field(
        "", description="docker, podman or none"
    )
    WORKBOOK_BUILD_OPTIONS: str = ""


def engine() -> str | None:
    """`docker` or `podman`, whichever answers. An installed client with no engine does not."""
    chosen = EngineSettings.read().WORKBOOK_ENGINE
    for name in ENGINES:
        if chosen in (name, ""):
            with suppress(OSError, subprocess.SubprocessError):
                subprocess.run([name, "info"], capture_output=True, timeout=30, check=True)
                return name
    return None


def build(engine: str | None) -> str | None:
    """Build the image and return its name. Where that cannot be done, say why and return None."""
    instead = "The server will run as an ordinary process instead, with its embedded bash."
    if not engine:
        print(f"No container engine answers. {instead}")
        return None
    options = shlex.split(EngineSettings.read().WORKBOOK_BUILD_OPTIONS)
    command = [engine, "build", "--tag", IMAGE, "--file", "servers/deploy/Dockerfile", *options]
    print("$", *command, "servers", flush=True)
    with course.log_file("build").open("wb") as log:
        try:
            subprocess.run(
                [*command, "servers"],
                cwd=course.root(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                timeout=BUILD_SECONDS,
                check=True,
            )
        except subprocess.SubprocessError as error:
            late = isinstance(error, subprocess.TimeoutExpired)
            ending = f"took over {BUILD_SECONDS} s" if late else "failed"
            print(f"{course.log_tail('build', 8)}\nThe build {ending}. {instead}")
            return None
    print(f"Built {IMAGE}.")
    return IMAGE


def user_options(engine: str, folder: Path) -> list[str]:
    """Options for `run` with which the container may write to your folder, and is not root."""
    if sys.platform == "win32":
        return []
    if os.getuid() == 0:  # to run as you would be to run as root, so the folder changes hands
        os.chown(folder, IMAGE_USER, -1)
        return []
    as_you = [f"--user={os.getuid()}:{os.getgid()}"]
    return [*as_you, "--userns=keep-id"] if engine == "podman" else as_you


def engine_settings() -> dict[str, str]:
    """The variables that lead the command to its engine. A stdio client would drop them."""
    prefixes = ("DOCKER_", "CONTAINER_", "CONTAINERS_", "XDG_", "DBUS_")
    return {name: value for name, value in os.environ.items() if name.startswith(prefixes)}
