"""The host's end of a sandboxed process's socket and output pipe, and the parser of what the socket brings."""

import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Annotated

from pydantic import Field, TypeAdapter

from meta_harness.runtime.messages import WorkerNotice, WorkerRequest


def parse_message(fields: object) -> WorkerRequest | WorkerNotice:
    """Raises ValueError unless `fields` is one of the messages in `runtime/messages.py`."""
    return _parser().validate_python(fields)


@cache
def _parser() -> TypeAdapter[WorkerRequest | WorkerNotice]:
    return TypeAdapter(Annotated[WorkerRequest | WorkerNotice, Field(discriminator="op")])


class WorkerChannel:
    """Each process has a channel of its own, so the host knows which process a message came from."""

    def __init__(self) -> None:
        self.socket, self._far_socket = socket.socketpair()
        self.output, self._far_output = os.pipe()
        self.socket.setblocking(False)
        os.set_blocking(self.output, False)
        if sys.platform == "linux":
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)

    @contextmanager
    def far_ends(self) -> Iterator[tuple[int, int]]:
        """Yield the process's socket and output descriptors, then close ours, so that its end shows as EOF."""
        try:
            yield self._far_socket.fileno(), self._far_output
        finally:
            self._close_far_ends()

    def _close_far_ends(self) -> None:
        if self._far_socket.fileno() >= 0:
            self._far_socket.close()
            os.close(self._far_output)

    def close(self) -> None:
        self._close_far_ends()
        if self.socket.fileno() >= 0:
            self.socket.close()
            os.close(self.output)
