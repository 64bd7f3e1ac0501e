"""The process that loads untrusted code, lets it learn, and then forks once for each item.

The host sends fixed-size commands on a control socket. JOB runs one method here, over this process's own
channel. FORK brings the channel and output pipe of a new child, which runs one method and stops. END kills
a child and reports its exit code.
"""

import contextlib
import gc
import os
import resource
import shutil
import socket
import struct
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from . import children
from .confine import confine_writes
from .context import enter_branch
from .messages import (
    HostChannel,
    JobDone,
    JobFailed,
    JobStarted,
    Json,
    StoppedWaiting,
    WorkerNotice,
    WorkerRequest,
)
from .programs import PROGRAMS, WrongAnswer
from .seeding import seed_everything

COMMAND = struct.Struct("=cI")
EXIT = struct.Struct("=Ii")
JOB, FORK, END = b"J", b"F", b"E"
WORK, HOME = "work", "home"
"""The two folders of the learning process, and of each item."""
COPY_UP_TO = 1 << 20


class WorkerProcess:
    def __init__(self, control: int, channel: int, scratch: str) -> None:
        self._control = socket.socket(fileno=control)
        self._control.set_inheritable(False)
        self._channel = HostChannel(channel)
        self._scratch = scratch
        self._program: Any = None
        self._working: int | None = None
        """The process that is in the middle of a job."""
        self._items: dict[int, int] = {}
        """The process of each running item, by the item's number."""
        self._started_by_learning: set[int] = set()

    # The harness keeps this object as its host, so after a fork its calls go down the item's own channel.
    def ask(self, request: WorkerRequest) -> Json:
        return self._channel.ask(request)

    def tell(self, notice: WorkerNotice) -> None:
        self._channel.tell(notice)

    def _stopped_waiting(self) -> None:
        if self._working == os.getpid():
            self.tell(StoppedWaiting())

    def serve(self) -> None:
        _watch_timeouts(self._stopped_waiting)
        children.adopt_orphans()
        os.register_at_fork(after_in_child=lambda: self._channel.close())
        while True:
            data, descriptors, _, _ = socket.recv_fds(self._control, COMMAND.size, 2)
            if not data:
                return
            command, number = COMMAND.unpack(data)
            if command == JOB:
                self._do_job()
                self._started_by_learning = children.children().difference(self._items.values())
                gc.freeze()  # Or each child's first collection copies every page that learning filled.
            elif command == FORK:
                self._fork(number, *descriptors)
            else:
                self._end(number)

    def _fork(self, number: int, channel: int, output: int) -> None:
        pid = os.fork()
        if pid:
            self._items[number] = pid
            os.close(channel)
            os.close(output)
            return
        try:
            os.setsid()
            self._control.close()
            os.dup2(output, 1)
            os.dup2(output, 2)
            os.close(output)
            self._channel = HostChannel(channel)
            self._move_into(self._folder(number))
            children.adopt_orphans()
            self._do_job(is_forked=True)
        finally:
            os._exit(0)

    def _folder(self, number: int) -> str:
        return os.path.join(self._scratch, "items", str(number))

    def _move_into(self, folder: str) -> None:
        """Give an item its own working folder and home, with copies of what learning wrote. Large files are linked."""

        def copy_or_link(source: str, target: str) -> None:
            if os.path.getsize(source) <= COPY_UP_TO:
                shutil.copy(source, target)
            else:
                os.symlink(source, target)

        learned = os.path.join(self._scratch, "learn")
        os.mkdir(folder)
        for name in (WORK, HOME):
            source, target = os.path.join(learned, name), os.path.join(folder, name)
            if os.path.isdir(source) and os.listdir(source):
                shutil.copytree(source, target, symlinks=True, copy_function=copy_or_link)
            else:
                os.mkdir(target)
        os.chdir(os.path.join(folder, WORK))
        os.environ["TMPDIR"] = tempfile.tempdir = os.path.join(folder, WORK)
        os.environ["HOME"] = os.path.join(folder, HOME)
        confine_writes(folder)

    def _end(self, number: int) -> None:
        code = children.end(self._items.pop(number))
        children.end_all_but({*self._items.values(), *self._started_by_learning})
        folder = self._folder(number)
        try:  # Most items write nothing, and this is quicker.
            for path in (os.path.join(folder, WORK), os.path.join(folder, HOME), folder):
                os.rmdir(path)
        except OSError:
            shutil.rmtree(folder, ignore_errors=True)
        self._control.sendall(EXIT.pack(number, code))

    def _do_job(self, *, is_forked: bool = False) -> None:
        job = self._channel.receive()
        pid = os.getpid()
        self.tell(JobStarted())
        self._working = pid
        seed_everything(job["seed"])
        enter_branch()
        value, failure = None, None
        try:
            value = self._call(job["method"], job["arguments"])
        except BaseException as error:
            failure = _describe(error)
        self._working = None
        if os.getpid() != pid:
            os._exit(0)  # A copy that the code forked has come back here too.
        if is_forked and not failure:
            children.end_multiprocessing_helpers()
            if children.any_running():
                failure = JobFailed("processes", "it left a child process running")
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        self.tell(failure or JobDone(value, _forkable()))

    def _call(self, method: str, arguments: Json) -> Any:
        if method in PROGRAMS:
            self._program = PROGRAMS[method](self, **arguments)
            return self._program.learns
        return getattr(self._program, method)(**arguments)


def _forkable() -> bool:
    """A fork copies only one thread, so it is unsafe if there are others. tqdm's idle monitor is harmless."""
    threads = [thread for thread in threading.enumerate() if type(thread).__name__ != "TMonitor"]
    return sys.platform == "linux" and len(threads) == 1


def _describe(error: BaseException) -> JobFailed:
    if isinstance(error, WrongAnswer):
        return JobFailed("answer", str(error))
    report = traceback.TracebackException.from_exception(error)
    here = os.path.dirname(__file__)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith((here, "<frozen"))]
    text = "".join(report.format())
    # A trace is shared and replayed elsewhere, so it names files without this machine's folders.
    for folder in sorted(filter(None, sys.path), key=len, reverse=True):
        text = text.replace(f'File "{folder}{os.sep}', 'File "')
    if isinstance(error, MemoryError):
        return JobFailed("memory", "it ran out of memory", text)
    reason = list(report.format_exception_only())[-1].strip()
    return JobFailed("exception", reason, text)


def _watch_timeouts(report: Callable[[], None]) -> None:
    """Call `report` whenever code stops waiting for one of its own threads, which the host cannot see.

    This covers the timeouts of `concurrent.futures`, and asyncio's on a thread, which cancel its future.
    """
    wait, cancel = threading.Condition.wait, Future.cancel

    def watched_wait(condition: threading.Condition, timeout: float | None = None) -> bool:
        notified = wait(condition, timeout)
        if not notified and _is_waiting_for_future():
            report()
        return notified

    def watched_cancel(future: Future[Any]) -> bool:
        if future.running():
            report()
        return cancel(future)

    threading.Condition.wait = watched_wait  # type: ignore[method-assign, assignment]
    Future.cancel = watched_cancel  # type: ignore[method-assign, assignment]


def _is_waiting_for_future() -> bool:
    """Tell a future's timeout from other waits that time out, which are mostly those of threads that poll."""
    waiter = sys._getframe(2)
    return any(f and f.f_globals.get("__name__") == Future.__module__ for f in (waiter, waiter.f_back))


def main() -> None:
    control, channel, memory, file_size = map(int, sys.argv[1:5])
    for limit, most in (
        (resource.RLIMIT_DATA, memory),
        (resource.RLIMIT_FSIZE, file_size),
        (resource.RLIMIT_CORE, 0),
    ):
        with contextlib.suppress(ValueError):  # The user's own limit is lower already.
            resource.setrlimit(limit, (most, most))
    if sys.platform == "linux":
        # A process that the host wakes would otherwise take the host's core, and hold up every other call.
        with contextlib.suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    WorkerProcess(control, channel, sys.argv[5]).serve()
    os._exit(0)
