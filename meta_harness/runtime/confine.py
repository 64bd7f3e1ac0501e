"""Keeps one item's process from changing what another item sees."""

import ctypes
import os
import struct
import sys

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PATH_BENEATH = 1
_PR_SET_NO_NEW_PRIVS = 38

_WRITE_FILE = 1 << 1
_MAKE_AND_REMOVE = 0x1FF0
_MOVE = 1 << 13  # Since version 2 of Landlock.
_TRUNCATE = 1 << 14  # Since version 3.
_SCOPE_SIGNALS = 1 << 1  # Since version 6.

_libc = ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(a) if isinstance(a, int) else a for a in arguments]
    result: int = getattr(_libc, function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _landlock_version() -> int:
    try:
        return _call("syscall", _CREATE_RULESET, None, 0, 1) if sys.platform == "linux" else 0
    except OSError:
        return 0


# Asked once, before any fork, so that an item does not pay for it.
_VERSION = _landlock_version()


def confine_writes(folder: str) -> None:
    """From now on, write only beneath `folder` and signal only this process's own descendants.

    Call it straight after a fork: it binds the calling thread and what that thread starts. Descriptors that
    are already open keep working. Does nothing without Landlock, and leaves signals alone before Linux 6.12.
    """
    if not _VERSION:
        return
    on_files = _WRITE_FILE | (_TRUNCATE if _VERSION >= 3 else 0)
    on_folders = on_files | _MAKE_AND_REMOVE | (_MOVE if _VERSION >= 2 else 0)
    handled = struct.pack("=QQQ", on_folders, 0, _SCOPE_SIGNALS if _VERSION >= 6 else 0)
    ruleset = _call("syscall", _CREATE_RULESET, handled, len(handled), 0)
    try:
        _allow(ruleset, folder, on_folders)
        _allow(ruleset, os.devnull, on_files)
        _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        _call("syscall", _RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int) -> None:
    fd = os.open(path, os.O_PATH)
    try:
        _call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, fd), 0)
    finally:
        os.close(fd)
