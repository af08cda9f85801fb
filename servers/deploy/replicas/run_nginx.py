"""Run nginx on loopback and PORT, with routes.conf, in front of replicas on this machine."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

SETTINGS = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    {temporary_paths}
    upstream cafe {{ {cafe} }}
    upstream arithmetic {{ {arithmetic} }}
    server {{ listen 127.0.0.1:{port}; include routes.conf; }}
}}
"""
BUFFERS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")  # by default, in system folders


def upstream(ports: list[int]) -> str:
    return " ".join(f"server 127.0.0.1:{port};" for port in ports)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where nginx may write")
    parser.add_argument("--cafe", type=int, nargs="+", required=True, metavar="PORT")
    parser.add_argument("--arithmetic", type=int, nargs="+", required=True, metavar="PORT")
    options = parser.parse_args()
    nginx = shutil.which("nginx") or sys.exit("nginx is not on PATH.")

    folder = options.folder.resolve()
    shutil.copyfile(Path(__file__).with_name("routes.conf"), folder / "routes.conf")
    settings = SETTINGS.format(
        temporary_paths=" ".join(f"{kind}_temp_path {kind};" for kind in BUFFERS),
        cafe=upstream(options.cafe),
        arithmetic=upstream(options.arithmetic),
        port=int(os.environ.get("PORT", "8080")),
    )
    (folder / "nginx.conf").write_text(settings, encoding="utf-8")

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # `call` then ends nginx
    sys.exit(subprocess.call([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]))


if __name__ == "__main__":
    main()
