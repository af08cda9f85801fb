"""The released course, from git's history, and a learner who has it."""

import io
import os
import subprocess
import sys
import zipfile

import pytest

from lessons import RELEASE
from workbook.base import course


def unpack(folder):
    command = ["git", "-C", course.root(), "archive", "--format=zip", RELEASE]
    archive = subprocess.run(command, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs a clone that has commit {RELEASE}")
    zipfile.ZipFile(io.BytesIO(archive.stdout)).extractall(folder)
    return folder


def python(source, *args, **variables):
    """Run Python on the released package."""
    env = os.environ | {"PYTHONPATH": str(source / "lib"), **variables}
    subprocess.run([sys.executable, *map(str, args)], env=env, cwd=source, check=True)
