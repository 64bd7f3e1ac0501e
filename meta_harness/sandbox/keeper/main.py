"""A keeper's life: start the command, wait, end whatever is left, and pass the status on."""

import marshal
import os
import resource
import select
import signal
import socket
import sys
from contextlib import suppress
from typing import NoReturn

from . import family, kernel, walls
from .plan import Plan
from .referee import Referee

_LINUX = sys.platform == "linux"
_STOP = {signal.SIGTERM, signal.SIGINT}
_WAKE = {signal.SIGCHLD, signal.SIGHUP}


def main(plan_fd: str, host: str, *passed_fds: str) -> NoReturn:
    with open(int(plan_fd), "rb") as file:
        plan = Plan(*marshal.load(file))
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
        status = _wait(child, int(host), signals, Referee(listeners[0], plan) if listeners else None)
    finally:
        family.end_all(child)
    _exit_like(status)


def _catch_signals() -> int:
    """A descriptor that yields the number of each signal received."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in _STOP | _WAKE:
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    return reader


def _become_command(plan: Plan, keeper: socket.socket) -> NoReturn:
    try:
        os.setsid()
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and that is inherited.
            signal.signal(number, signal.SIG_DFL)
        if _LINUX:
            kernel.prctl(kernel.PR_SET_PDEATHSIG, signal.SIGKILL)
        options = [word for option, data in plan.option_files for word in (option, _nameless_file(data))]
        if plan.nono_path:
            walls.raise_walls(plan)
        if plan.seccomp:
            socket.send_fds(keeper, [b"."], [kernel.install_filter(plan.seccomp)])
        elif plan.door_filter:
            with suppress(OSError):
                socket.send_fds(keeper, [b"."], [kernel.install_filter(plan.door_filter)])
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


def _wait(child: int, host: int, signals: int, referee: Referee | None) -> int:
    """The command's return code, or that of a killed one when it is time to stop."""
    events = select.poll()
    events.register(signals, select.POLLIN)
    if referee:
        events.register(referee.listener, select.POLLIN)
    # The death signal only wakes us: it also comes when just the host's starting thread has ended.
    while os.getppid() == host:
        for fd, event in events.poll(None if _LINUX else 200):
            if fd == signals:
                if _STOP.intersection(os.read(signals, 4096)):
                    return family.reap().get(child, -signal.SIGKILL)
            elif referee and event & select.POLLIN:
                referee.answer()
            else:
                events.unregister(fd)
        if (status := family.reap().get(child)) is not None:
            return status
    return -signal.SIGKILL


def _exit_like(status: int) -> NoReturn:
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if status != -signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)
