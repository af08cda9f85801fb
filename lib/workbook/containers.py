"""Find a container engine."""

import subprocess
from contextlib import suppress


def engine() -> str | None:
    """`docker` or `podman`, whichever answers. An installed client with no engine does not."""
    for name in ("docker", "podman"):
        with suppress(OSError, subprocess.SubprocessError):
            subprocess.run([name, "info"], capture_output=True, timeout=10, check=True)
            return name
    return None
