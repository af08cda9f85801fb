"""Which account is at the other end of a TCP connection, by Linux's sock_diag(7)."""

import errno
import os
import socket
import struct
import sys
from typing import Any

NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST = 4, 20, 1
ANY_STATE, NO_COOKIE, LISTENING = 0xFFFFFFFF, b"\xff" * 8, 10
HEADER = struct.Struct("=IHHII")
ANSWER = struct.Struct("=xB62xII")  # of inet_diag_msg: the state, the owner and the inode
NOBODY = -1
ROOT = 0  # it can read our files anyway, and port forwarders run as root


def is_stranger(connection: socket.socket, caller: Any) -> bool:
    """Whether the caller is another account, or another computer. False where nobody can tell."""
    if sys.platform == "linux" and connection.family in (socket.AF_INET, socket.AF_INET6):
        own = connection.getsockname()
        if (account := _owner(caller, own)) is not None:
            return account not in (os.geteuid(), ROOT)
        return _owner(own, caller) is not None  # some sandboxes answer about no socket at all
    return False


def _owner(near: Any, far: Any) -> int | None:
    """Of the open socket on this computer that is at `near` and connected to `far`."""
    assert sys.platform == "linux"
    hosts = [end[0].removeprefix("::ffff:").partition("%")[0] for end in (near, far)]
    family = socket.AF_INET6 if ":" in hosts[0] else socket.AF_INET
    request = (
        struct.pack("=BBxxI", family, socket.IPPROTO_TCP, ANY_STATE)
        + struct.pack("!HH16s16s4x", near[1], far[1], *(socket.inet_pton(family, h) for h in hosts))
        + NO_COOKIE
    )
    header = HEADER.pack(HEADER.size + len(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0)
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_SOCK_DIAG) as kernel:
            kernel.send(header + request)
            reply = kernel.recv(4096)
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE):  # a flood must not open the door
            return NOBODY
        return None
    if HEADER.unpack_from(reply)[1] != SOCK_DIAG_BY_FAMILY:
        return None
    state, account, inode = ANSWER.unpack_from(reply, HEADER.size)
    # A closed socket has no inode and shows as root's. With no match, a listener may be given.
    return int(account) if inode and state != LISTENING else None
