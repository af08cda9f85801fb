"""Claimed ports for Jupyter's kernels, which die at start if a neighbour takes one of theirs."""

from jupyter_client.connect import LocalPortCache

from workbook.processes import ports


class ClaimedPorts(LocalPortCache):
    def find_available_port(self, ip: str) -> int:
        return ports.claim()

    def return_port(self, port: int) -> None:
        ports.release(port)


def claim_for_kernels() -> None:
    """Call before this process starts its first kernel: Jupyter keeps one port cache."""
    ClaimedPorts.instance()
