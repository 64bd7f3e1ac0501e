"""Reads a sandboxed process through /proc, and lets each process read its own entries there, and nobody else's.

A Landlock rule needs a folder that exists, and a process's folder does not until it is forked. Libraries
depend on these entries: scikit-learn fails without /proc/self/maps.
"""

import ctypes
import os
import re

AT_FDCWD = -100
_PATH_ARGUMENT = {"open": 0, "openat": 1}
_OWN_ENTRY = re.compile(rb"/proc/self/(maps|stat|statm|status|cgroup|limits|task/\d+/children)\0")
_LONGEST = 64
_PATH_MAX = 4096

CALLS = frozenset(_PATH_ARGUMENT)


def own_entry(name: str, caller: int, arguments: list[int]) -> str | None:
    """The keeper's name for the file being opened, if it is one of the caller's own entries."""
    try:
        match = _OWN_ENTRY.match(memory(caller, arguments[_PATH_ARGUMENT[name]], _LONGEST))
    except (OSError, OverflowError):
        return None
    return f"/proc/{caller}/{match[1].decode()}" if match else None


def descriptor_link(caller: int, descriptor: int) -> str:
    """Return the link in /proc to a descriptor that a call names. AT_FDCWD stands for the working folder."""
    number = ctypes.c_int(descriptor).value
    return f"/proc/{caller}/cwd" if number == AT_FDCWD else f"/proc/{caller}/fd/{number}"


def text_at(caller: int, address: int) -> str:
    """The path or argument at this address of a process's memory."""
    return os.fsdecode(memory(caller, address, _PATH_MAX).partition(b"\0")[0])


def memory(caller: int, address: int, size: int) -> bytes:
    """Up to `size` bytes of a process's memory: fewer if its mapping ends first."""
    fd = os.open(f"/proc/{caller}/mem", os.O_RDONLY)
    try:
        return os.pread(fd, size, address)
    finally:
        os.close(fd)
