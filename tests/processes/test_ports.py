import socket
import subprocess
import sys

import pytest

from support.kernels import lesson_kernel
from workbook import WorkbookError, launch
from workbook.processes import ports

NEIGHBOUR = """
import sys
from workbook.processes import ports
ports.RANGE = range(int(sys.argv[1]), int(sys.argv[1]) + 1)
print(ports.claim())
"""


def a_neighbour_can_claim(port):
    command = [sys.executable, "-c", NEIGHBOUR, str(port)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.strip() == str(port) or "No loopback port" in done.stderr, done.stderr
    return done.returncode == 0


def test_a_port_is_ours_from_claim_to_release_though_nothing_listens():
    port = ports.claim()
    assert not ports.listening(port)
    assert not a_neighbour_can_claim(port)
    ports.release(port)
    assert a_neighbour_can_claim(port)


def test_a_port_that_another_program_serves_is_passed_over(monkeypatch):
    port = ports.claim()
    monkeypatch.setattr(ports, "RANGE", range(port, port + 1))
    with socket.create_server((ports.LOOPBACK, port)):
        ports.release(port)
        with pytest.raises(WorkbookError, match="No loopback port"):
            ports.claim()


async def test_no_neighbour_takes_over_the_address_of_a_stopped_server(lesson):
    server = await launch("servers/a2a_agents/time_by_hand.py")
    await server.stop()
    assert server.port in ports.RANGE
    assert not a_neighbour_can_claim(server.port)


def test_a_kernel_gets_claimed_ports_and_gives_them_back():
    with lesson_kernel() as kernel:
        used = set(kernel.manager.ports)
        assert len(used) == 5 and used <= ports._marks.keys()
    assert not used & ports._marks.keys()
