"""The two ways by which a sandboxed process speaks to the host."""

import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class WorkerChannel:
    """A process's channel and its output pipe. Whatever arrives here came from that process."""

    def __init__(self) -> None:
        self.channel, self._far_channel = socket.socketpair()
        self.output, self._far_output = os.pipe()
        self.channel.setblocking(False)
        os.set_blocking(self.output, False)
        if sys.platform == "linux":
            self.channel.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)

    @contextmanager
    def far_ends(self) -> Iterator[tuple[int, int]]:
        """Hand these over inside the block. Our copies are then closed, so the process's end shows as EOF."""
        try:
            yield self._far_channel.fileno(), self._far_output
        finally:
            self._close_far_ends()

    def _close_far_ends(self) -> None:
        if self._far_channel.fileno() >= 0:
            self._far_channel.close()
            os.close(self._far_output)

    def close(self) -> None:
        self._close_far_ends()
        if self.channel.fileno() >= 0:
            self.channel.close()
            os.close(self.output)
