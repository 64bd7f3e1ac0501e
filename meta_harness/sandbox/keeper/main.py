"""The keeper's main program: it starts the command, waits, ends whatever is left, and passes the status on."""

import marshal
import os
import resource
import select
import signal
import socket
import sys
from contextlib import suppress
from typing import NoReturn

from . import confinement, descendants, kernel
from .plan import KeeperPlan
from .syscall_handler import SyscallHandler

_LINUX = sys.platform == "linux"
_STOP = {signal.SIGTERM, signal.SIGINT}
_WAKE = {signal.SIGCHLD, signal.SIGHUP}


def main(plan_fd: str, host: str, *passed_fds: str) -> NoReturn:
    with open(int(plan_fd), "rb") as file:
        plan = KeeperPlan(*marshal.load(file))
    if plan.gateway_socket is not None:
        os.set_inheritable(plan.gateway_socket, False)
    signals = _catch_signals()
    if _LINUX:
        kernel.prctl(kernel.PR_SET_CHILD_SUBREAPER, 1)
        kernel.prctl(kernel.PR_SET_PDEATHSIG, signal.SIGHUP)
    ours, theirs = socket.socketpair()
    child = os.fork()
    if child == 0:
        _become_command(plan, theirs)
    try:
        theirs.close()
        _release([int(fd) for fd in passed_fds])
        if plan.seccomp:
            kernel.drop_capabilities()  # The keeper acts for the command, so it must be able to do no more.
        _, listeners, _, _ = socket.recv_fds(ours, 1, 1)
        status = _wait(child, int(host), signals, SyscallHandler(listeners[0], plan) if listeners else None)
    finally:
        descendants.end_all(child)
    _exit_with(status)


def _catch_signals() -> int:
    """Return a descriptor that yields the number of each signal received."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in _STOP | _WAKE:
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    return reader


def _become_command(plan: KeeperPlan, keeper: socket.socket) -> NoReturn:
    try:
        os.setsid()
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and that is inherited.
            signal.signal(number, signal.SIG_DFL)
        if _LINUX:
            kernel.prctl(kernel.PR_SET_PDEATHSIG, signal.SIGKILL)
        options = [word for option, data in plan.option_files for word in (option, _nameless_file(data))]
        if plan.nono_path:
            confinement.confine(plan)
        if plan.seccomp:
            socket.send_fds(keeper, [b"."], [kernel.install_filter(plan.seccomp)])
        elif plan.optional_filter:
            with suppress(OSError):
                socket.send_fds(keeper, [b"."], [kernel.install_filter(plan.optional_filter)])
        os.execvpe(plan.argv[0], [plan.argv[0], *options, *plan.argv[1:]], plan.env)
    except BaseException as error:
        os.write(2, f"cannot start {plan.argv[0]}: {error}\n".encode(errors="replace"))
    finally:
        os._exit(127)


def _nameless_file(data: bytes) -> str:
    fd = os.memfd_create("option", 0)
    os.pwrite(fd, data, 0)
    return str(fd)


def _release(passed_fds: list[int]) -> None:
    """Let go of the command's descriptors, so that the host sees at once when the command closes one."""
    null = os.open(os.devnull, os.O_RDWR)
    for fd in (0, 1, *passed_fds):
        os.dup2(null, fd)


def _wait(child: int, host: int, signals: int, handler: SyscallHandler | None) -> int:
    """Answer the command's system calls until it ends or must be stopped, and return its return code."""
    events = select.poll()
    events.register(signals, select.POLLIN)
    if handler:
        events.register(handler.listener, select.POLLIN)
    # The death signal only wakes us: it also comes when just the host's starting thread has ended.
    while os.getppid() == host:
        for fd, event in events.poll(None if _LINUX else 200):
            if fd == signals:
                if _STOP.intersection(os.read(signals, 4096)):
                    return descendants.reap().get(child, -signal.SIGKILL)
            elif handler and event & select.POLLIN:
                handler.answer()
            else:
                events.unregister(fd)
        if (status := descendants.reap().get(child)) is not None:
            return status
    return -signal.SIGKILL


def _exit_with(status: int) -> NoReturn:
    """End as the command did: with its exit code, or by its signal if `status` is negative."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if status != -signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)
