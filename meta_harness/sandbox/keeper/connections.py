"""Makes a connection to the one granted address on the command's behalf.

A confined command's `connect` never runs, so it gains nothing by changing the address after the check.
"""

import errno
import os
import socket
import struct
from array import array
from collections.abc import Callable
from contextlib import suppress

from . import descendants
from .procfs import memory

ADDRESS = ("127.0.0.1", 18787)
MOST_ANCESTORS = 256
_SOCKADDR = struct.pack("=H", socket.AF_INET) + struct.pack("!H", ADDRESS[1]) + socket.inet_aton(ADDRESS[0])
_REMEMBERED = 10_000
_made: dict[int, None] = {}
"""The inodes of the latest connections, oldest first."""

Install = Callable[[int, int, int | None], int]
"""Gives the caller a descriptor of ours, with these flags, under this number or a new one."""


def placeholder_socket(flags: int, install: Install) -> int:
    """Answer `socket` with one that leads nowhere. It has been connected once, so it never can again."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.setblocking(not flags & os.O_NONBLOCK)
        return install(theirs.fileno(), flags & os.O_CLOEXEC, None)


def is_to_gateway(caller: int, arguments: list[int]) -> bool:
    return memory(caller, arguments[1], len(_SOCKADDR)) == _SOCKADDR


def connect(caller: int, number: int, gateway_socket: int, install: Install) -> None:
    try:
        with open(f"/proc/{caller}/fdinfo/{number}") as facts:
            flags = next(int(line.split()[1], 8) for line in facts if line.startswith("flags:"))
    except FileNotFoundError:
        raise OSError(errno.EBADF, "no such descriptor") from None
    lineage = array("i", descendants.lineage(caller)[:MOST_ANCESTORS]).tobytes()
    ours, theirs = socket.socketpair()
    with ours, theirs, socket.socket(fileno=os.dup(gateway_socket)) as host:
        theirs.setblocking(not flags & os.O_NONBLOCK)
        try:
            socket.send_fds(host, [lineage], [ours.fileno()])
        except OSError:
            raise OSError(errno.ECONNREFUSED, "the gateway is closed") from None
        install(theirs.fileno(), flags & os.O_CLOEXEC, number)
        _made[os.fstat(theirs.fileno()).st_ino] = None
    if len(_made) > _REMEMBERED:
        del _made[next(iter(_made))]


def is_connection(caller: int, number: int) -> bool:
    with suppress(OSError):
        return os.stat(f"/proc/{caller}/fd/{number}").st_ino in _made
    return False


def name_peer(caller: int, arguments: list[int], require_waiting: Callable[[], object]) -> None:
    """Answer `getpeername` with the gateway's address, since asynchronous clients fail on a peer without a port."""
    address, size = _SOCKADDR.ljust(16, b"\0"), int.from_bytes(memory(caller, arguments[2], 4), "little")
    with open(f"/proc/{caller}/mem", "r+b", buffering=0) as theirs:
        require_waiting()  # Or the id may have passed to another process by now.
        os.pwrite(theirs.fileno(), address[:size], arguments[1])
        os.pwrite(theirs.fileno(), struct.pack("=I", len(address)), arguments[2])
