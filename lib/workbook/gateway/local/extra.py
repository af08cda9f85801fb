"""The optional packages that the local model needs."""

import importlib
import os
import shutil
import subprocess
import sys
from importlib import metadata
from importlib.util import find_spec

from packaging.requirements import Requirement

from workbook.base.versions import DISTRIBUTION
from workbook.errors import WorkbookError


def is_installed() -> bool:
    return all(map(find_spec, ("xllamacpp", "gguf", "huggingface_hub")))


def require() -> None:
    if not is_installed():
        raise WorkbookError(
            "The local model's packages are missing. In a terminal, run: workbook model local"
        )


def install() -> None:
    pins = map(Requirement, metadata.requires(DISTRIBUTION) or [])
    wanted = [f"{pin.name}{pin.specifier}" for pin in pins if '"local"' in str(pin.marker)]
    uv = os.environ.get("UV") or shutil.which("uv")  # an environment that uv made has no pip
    pip = [sys.executable, "-m", "pip", "install"]
    print(f"Installing {', '.join(wanted)}.", flush=True)
    done = subprocess.run(
        [*([uv, "pip", "install", "--python", sys.executable] if uv else pip), *wanted],
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        last = "\n".join(done.stderr.strip().splitlines()[-5:])
        raise WorkbookError(f"The local model's packages could not be installed:\n{last}")
    importlib.invalidate_caches()
