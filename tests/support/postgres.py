"""A real PostgreSQL of the test's own, on loopback, in a temporary folder."""

import os
import secrets
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from workbook.processes import ports


class Postgres:
    def __init__(self, programs, folder):
        self.programs, self.folder = programs, folder
        self.user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        self.port = ports.claim()
        self.password = secrets.token_hex()

    def run(self, program, *args):
        environment = {"PGPASSWORD": self.password, "PGDATA": str(self.folder / "data")}
        done = subprocess.run(
            [self.programs / program, *args],
            user=self.user,
            cwd=self.folder,
            env=environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr

    def control(self, action):
        options = f"-h 127.0.0.1 -p {self.port} -k ''"
        self.run("pg_ctl", action, "-l", "log", "-t", "200", "-m", "fast", "-o", options)

    def new_database(self):
        name = f"test_{secrets.token_hex(4)}"
        self.run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "agents", name)
        return f"postgresql://agents:{self.password}@127.0.0.1:{self.port}/{name}"


@contextmanager
def running_postgres():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        pytest.skip("needs Debian's postgresql")
    with TemporaryDirectory() as folder:
        server = Postgres(found[-1].parent, Path(folder))
        (server.folder / "password").write_text(server.password)
        if server.user:
            shutil.chown(folder, server.user)
        server.run(
            "initdb", "-U", "agents", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "-N"
        )
        server.control("start")
        try:
            yield server
        finally:
            server.control("stop")
