"""The Linux calls that the standard library does not offer."""

import ctypes
import os
import struct
import sys

LANDLOCK_CREATE_RULESET, LANDLOCK_ADD_RULE, LANDLOCK_RESTRICT_SELF = 444, 445, 446
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 1, 36, 38
_PR_CAPBSET_DROP = 24
_CAPABILITY_VERSION = 0x20080522
_SECCOMP = {"x86_64": 317, "aarch64": 277}
_SET_MODE_FILTER, _NEW_LISTENER = 1, 8

_libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: int | bytes | None) -> int:
    """Call the C library, and raise OSError as the standard library would."""
    words = [ctypes.c_long(a) if isinstance(a, int) else a for a in arguments]
    result: int = getattr(_libc, function)(*words)
    if result < 0:
        errno = ctypes.get_errno()
        raise OSError(errno, os.strerror(errno))
    return result


def prctl(option: int, value: int) -> None:
    call("prctl", option, value, 0, 0, 0)


def landlock_version() -> int:
    """The version of Landlock's interface, or 0 where there is none."""
    try:
        return call("syscall", LANDLOCK_CREATE_RULESET, None, 0, 1) if sys.platform == "linux" else 0
    except OSError:
        return 0


def drop_capabilities() -> None:
    """Drop all capabilities for good. Without the ban on new privileges, root would regain them at exec."""
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    for capability in range(64):
        try:
            prctl(_PR_CAPBSET_DROP, capability)
        except OSError:  # Past the last one, or not root.
            break
    call("capset", struct.pack("=Ii", _CAPABILITY_VERSION, 0), bytes(24))


def install_filter(program: bytes) -> int:
    """Put this process under a seccomp filter. Returns the descriptor on which referred calls arrive."""
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    buffer = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(buffer))
    try:
        return call("syscall", _SECCOMP[os.uname().machine], _SET_MODE_FILTER, _NEW_LISTENER, header)
    except OSError as error:
        raise OSError(f"the kernel refused a seccomp filter with a listener ({error.strerror})") from None
