"""The one address that sandboxed code can connect to, and the host's end of those connections.

Nothing listens there. When a process connects to ADDRESS, its keeper swaps the socket for one end of a
socket pair and sends the other end here. So no other program on the machine can come in by the door, and
the sandbox never holds a socket that could be pointed elsewhere.
"""

import socket
import sys
from array import array
from typing import NamedTuple

from meta_harness.sandbox.keeper.connections import ADDRESS, MOST_ANCESTORS

URL = f"http://{ADDRESS[0]}:{ADDRESS[1]}"


class Visit(NamedTuple):
    connection: socket.socket
    lineage: tuple[int, ...]
    """The process that connected, then its ancestors, by this machine's ids. The keeper vouches for them."""


class GatewaySocket:
    """Grant it to any number of commands. Only Linux has one: elsewhere, connecting fails as ever."""

    def __init__(self) -> None:
        kind = socket.SOCK_SEQPACKET if sys.platform == "linux" else socket.SOCK_DGRAM
        self._near, self.far = socket.socketpair(socket.AF_UNIX, kind)
        self._near.setblocking(False)

    def fileno(self) -> int:
        """Readable when a visit is waiting."""
        return self._near.fileno()

    def accept(self) -> Visit | None:
        try:
            lineage, descriptors, _, _ = socket.recv_fds(self._near, 4 * MOST_ANCESTORS, 1)
        except BlockingIOError:
            return None
        if not descriptors:  # The host has run out of them, and the visitor sees the connection close.
            return None
        connection = socket.socket(fileno=descriptors[0])
        connection.set_inheritable(False)
        return Visit(connection, tuple(array("i", lineage)))

    def close(self) -> None:
        self._near.close()
        self.far.close()
