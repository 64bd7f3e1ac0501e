"""The one address that sandboxed code can connect to, and the host's end of those connections.

Nothing listens there. When a process connects to ADDRESS, its keeper swaps the socket for one end of a socket
pair and sends the other end here. So no other program on the machine can reach the gateway, and the sandbox
never holds a socket that could be pointed elsewhere.
"""

import socket
import sys
from array import array
from typing import NamedTuple

from meta_harness.sandbox.keeper import connections

ADDRESS = connections.ADDRESS
URL = f"http://{ADDRESS[0]}:{ADDRESS[1]}"


class GatewayConnection(NamedTuple):
    connection: socket.socket
    lineage: tuple[int, ...]
    """The process that connected, then its ancestors, by this machine's ids. The keeper vouches for them."""


class GatewaySocket:
    """It can be granted to any number of commands. It works only on Linux: elsewhere, connecting fails."""

    def __init__(self) -> None:
        kind = socket.SOCK_SEQPACKET if sys.platform == "linux" else socket.SOCK_DGRAM
        self._near, self.far = socket.socketpair(socket.AF_UNIX, kind)
        self._near.setblocking(False)

    def fileno(self) -> int:
        """This descriptor is readable when a connection is waiting."""
        return self._near.fileno()

    def accept(self) -> GatewayConnection | None:
        try:
            lineage, descriptors, _, _ = socket.recv_fds(self._near, 4 * connections.MOST_ANCESTORS, 1)
        except BlockingIOError:
            return None
        if not descriptors:  # The host has run out of them, and the client sees the connection close.
            return None
        connection = socket.socket(fileno=descriptors[0])
        connection.set_inheritable(False)
        return GatewayConnection(connection, tuple(array("i", lineage)))

    def close(self) -> None:
        self._near.close()
        self.far.close()
