"""Run nginx on loopback and PORT, with routes.conf, in front of replicas on this machine.

nginx itself listens on a socket file that only you can open, and this program passes connections
on to it. On a port of its own, it would carry other accounts' requests in under your name.
"""

import argparse
import asyncio
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from workbook.base.settings import port_or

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
    server {{ listen {address}; include routes.conf; }}
}}
"""
DOOR = "private/nginx.sock"  # relative, because a socket's whole path may have only 100 bytes
BUFFERS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")  # by default, in system folders


def upstream(ports: list[int]) -> str:
    return " ".join(f"server 127.0.0.1:{port};" for port in ports)


async def copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while chunk := await source.read(1 << 16):
            target.write(chunk)
            await target.drain()
    target.close()


async def pass_on(requests: asyncio.StreamReader, caller: asyncio.StreamWriter) -> None:
    replies, nginx = await asyncio.open_unix_connection(DOOR)
    await asyncio.gather(copy(requests, nginx), copy(replies, caller))


async def serve(command: list[str], port: int) -> int:
    nginx = await asyncio.create_subprocess_exec(*command)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, nginx.terminate)
    try:
        while nginx.returncode is None and not os.path.exists(DOOR):
            await asyncio.sleep(0.01)
        if nginx.returncode is None:
            await asyncio.start_server(pass_on, "127.0.0.1", port)
        return await nginx.wait()
    finally:
        with suppress(ProcessLookupError):
            nginx.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where nginx may write")
    parser.add_argument("--cafe", type=int, nargs="+", required=True, metavar="PORT")
    parser.add_argument("--arithmetic", type=int, nargs="+", required=True, metavar="PORT")
    options = parser.parse_args()
    port = port_or(8080)
    has_socket_files = os.name != "nt"
    nginx = shutil.which("nginx") or sys.exit("nginx is not on PATH.")

    folder = options.folder.resolve()
    shutil.copyfile(Path(__file__).with_name("routes.conf"), folder / "routes.conf")
    settings = SETTINGS.format(
        temporary_paths=" ".join(f"{kind}_temp_path {kind};" for kind in BUFFERS),
        cafe=upstream(options.cafe),
        arithmetic=upstream(options.arithmetic),
        address=f"unix:{DOOR}" if has_socket_files else f"127.0.0.1:{port}",
    )
    (folder / "nginx.conf").write_text(settings, encoding="utf-8")

    os.chdir(folder)
    command = [nginx, "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"]
    if not has_socket_files:
        sys.exit(subprocess.call(command))
    Path(DOOR).parent.mkdir(0o700, exist_ok=True)
    Path(DOOR).unlink(missing_ok=True)  # a killed nginx leaves it
    sys.exit(asyncio.run(serve(command, port)))


if __name__ == "__main__":
    main()
