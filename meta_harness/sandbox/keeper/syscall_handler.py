"""Decides the system calls that the filter refers to the keeper."""

import ctypes
import errno
import fcntl
import os
import struct
from contextlib import suppress
from functools import partial

from . import attributes, connections, descendants, procfs
from .plan import GuardPlan, KeeperPlan

_RECEIVE, _SEND, _ADD_FD, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40182103, 0x40082104
_IS_WAITING = 0x40082102
_REQUEST = struct.Struct("=QIIiIQ6Q")
_RESPONSE = struct.Struct("=QqiI")
_NEW_FD = struct.Struct("=QIIII")
_LET_IT_RUN = _WAKE_ON_SAME_CORE = _AT_THIS_NUMBER = 1
_SA_RESTART = 0x10000000
_HANDLER_AND_FLAGS = struct.Struct("QQ")
_DEFAULT_OR_IGNORED = (0, 1)


class SyscallHandler:
    def __init__(self, listener: int, plan: KeeperPlan) -> None:
        self.listener = listener
        self._names = plan.call_names or {}
        self._plan = plan
        self._guard = None
        if plan.guard:
            from .guard import Guard  # Only a verifier's keeper takes the time to load it.

            self._guard = Guard(GuardPlan(*plan.guard))
        with suppress(OSError):  # Quicker answers, since Linux 6.6.
            fcntl.ioctl(listener, _SET_FLAGS, _WAKE_ON_SAME_CORE)

    def answer(self) -> None:
        """Answer one waiting call."""
        with suppress(FileNotFoundError, InterruptedError):  # The caller was killed or interrupted meanwhile.
            request = bytearray(_REQUEST.size)
            fcntl.ioctl(self.listener, _RECEIVE, request)
            call_id, caller, _, number, _, _, *arguments = _REQUEST.unpack(request)
            try:
                result = self._decide(self._names[number], call_id, caller, arguments)
            except OSError as error:
                self._respond(call_id, error=error.errno or errno.EPERM)
            except (ValueError, OverflowError):
                self._respond(call_id, error=errno.EINVAL)
            else:
                self._respond(call_id, value=result or 0, flags=_LET_IT_RUN if result is None else 0)

    def _respond(self, call_id: int, *, value: int = 0, error: int = 0, flags: int = 0) -> None:
        while True:
            with suppress(InterruptedError):  # Left unanswered, the caller would wait for ever.
                fcntl.ioctl(self.listener, _SEND, _RESPONSE.pack(call_id, value, -error, flags))
                return

    def _decide(self, name: str, call_id: int, caller: int, arguments: list[int]) -> int | None:
        """Return the call's result, or None if the kernel may run it. An OSError becomes the caller's."""
        if name == "rt_sigaction":
            _add_restart_flag(caller, arguments[1])
            return None
        if self._guard and self._guard.inspects(name):
            if (content := self._guard.inspect(name, caller, arguments)) is not None:
                return self._give_content(call_id, content)
            if not self._is_referred_without_guard(name):
                return None
        return self._confine(name, call_id, caller, arguments)

    def _confine(self, name: str, call_id: int, caller: int, arguments: list[int]) -> int | None:
        if name in procfs.CALLS:
            entry = procfs.own_entry(name, caller, arguments)
            return self._open_for(call_id, entry) if entry else None  # Any other file is up to Landlock.
        if name in attributes.CALLS:
            attributes.change(name, caller, arguments, self._plan)
            return 0
        if name == "socket":
            return connections.placeholder_socket(arguments[1], partial(self._install, call_id))
        if name == "connect":
            return self._connect(call_id, caller, arguments)
        if name == "getpeername":
            return self._name_peer(call_id, caller, arguments)
        # The rest name a process first. That is in a register, so it cannot change after the check.
        if not _targets_descendant(name, ctypes.c_int(arguments[0]).value):
            raise OSError(errno.EPERM, name)
        return None

    def _is_referred_without_guard(self, name: str) -> bool:
        """Whether the call would have come to the keeper without a guard too."""
        if name in procfs.CALLS:
            return bool(self._plan.nono_path)
        return name in attributes.CALLS and bool(self._plan.seccomp)

    def _give_content(self, call_id: int, content: bytes) -> int:
        with open(os.memfd_create("content"), "r+b", buffering=0) as file:
            os.pwrite(file.fileno(), content, 0)
            return self._install(call_id, file.fileno(), os.O_CLOEXEC, None)

    def _open_for(self, call_id: int, path: str) -> int:
        with open(path, "rb", buffering=0) as file:
            return self._install(call_id, file.fileno(), os.O_CLOEXEC, None)

    def _connect(self, call_id: int, caller: int, arguments: list[int]) -> int | None:
        if self._plan.gateway_socket is not None and connections.is_to_gateway(caller, arguments):
            number = ctypes.c_int(arguments[0]).value
            connections.connect(caller, number, self._plan.gateway_socket, partial(self._install, call_id))
            return 0
        if not self._plan.network:
            raise OSError(errno.EACCES, "connect")
        return None

    def _name_peer(self, call_id: int, caller: int, arguments: list[int]) -> int | None:
        if not connections.is_connection(caller, ctypes.c_int(arguments[0]).value):
            return None
        require_waiting = partial(fcntl.ioctl, self.listener, _IS_WAITING, struct.pack("=Q", call_id))
        connections.name_peer(caller, arguments, require_waiting)
        return 0

    def _install(self, call_id: int, ours: int, flags: int, number: int | None) -> int:
        how = 0 if number is None else _AT_THIS_NUMBER
        request = bytearray(_NEW_FD.pack(call_id, how, ours, number or 0, flags))
        while True:
            with suppress(InterruptedError):
                return int(fcntl.ioctl(self.listener, _ADD_FD, request))


def _targets_descendant(name: str, target: int) -> bool:
    if target > 0:
        return descendants.includes(target)
    if name != "kill" or target == -1:
        return False
    return target == 0 or descendants.includes_group(-target)


def _add_restart_flag(caller: int, action: int) -> None:
    """Add SA_RESTART to the SIGCHLD handler at address `action`, which the caller is about to set.

    A signal interrupts a call that waits for the keeper, so `stat` could fail with EINTR, which no program expects.
    The shell `dash` would then find a file missing whenever a background job ended.
    """
    with suppress(OSError, struct.error), open(f"/proc/{caller}/mem", "r+b", buffering=0) as memory:
        handler, flags = _HANDLER_AND_FLAGS.unpack(os.pread(memory.fileno(), _HANDLER_AND_FLAGS.size, action))
        if handler not in _DEFAULT_OR_IGNORED and not flags & _SA_RESTART:
            os.pwrite(memory.fileno(), _HANDLER_AND_FLAGS.pack(handler, flags | _SA_RESTART), action)
