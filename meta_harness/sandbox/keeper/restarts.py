"""Keeps a child's exit from failing its parent's call while that call waits for the keeper.

A signal interrupts the wait, so `stat` could fail with EINTR, which no program expects of it. The shell `dash`
would then find a file missing whenever a background job ended. With SA_RESTART the kernel repeats the call.
"""

import os
import struct
from contextlib import suppress

CALL = "rt_sigaction"
_SA_RESTART = 0x10000000
_HANDLER_AND_FLAGS = struct.Struct("QQ")
_DEFAULT_OR_IGNORED = (0, 1)


def add_restart_flag(caller: int, action: int) -> None:
    """`action` is the address of what the caller is about to set for SIGCHLD, or 0 if it only asks."""
    with suppress(OSError, struct.error), open(f"/proc/{caller}/mem", "r+b", buffering=0) as memory:
        handler, flags = _HANDLER_AND_FLAGS.unpack(os.pread(memory.fileno(), _HANDLER_AND_FLAGS.size, action))
        if handler not in _DEFAULT_OR_IGNORED and not flags & _SA_RESTART:
            os.pwrite(memory.fileno(), _HANDLER_AND_FLAGS.pack(handler, flags | _SA_RESTART), action)
