"""Runs workers on this machine, each in its own sandbox."""

import asyncio
import os
import shutil
import signal
import socket
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from subprocess import TimeoutExpired
from typing import Any

from meta_harness import runtime
from meta_harness.archive.files import remove_tree, write_folder
from meta_harness.gateway.server import VARIABLES, JobRouter
from meta_harness.records.base import Files
from meta_harness.records.resource import Resource
from meta_harness.runtime.worker import COMMAND, END, EXIT, FORK, HOME, JOB, WORK
from meta_harness.sandbox.base import Grants, Process, can_move_paths, seen_at
from meta_harness.sandbox.interpreter import interpreter_at
from meta_harness.sandbox.layout import PROGRAMS
from meta_harness.workers.channel import WorkerChannel
from meta_harness.workers.executor import NO_ACCESS, Access, Fault, Job, SandboxConfig, WorkerLost
from meta_harness.workers.harness_folder import write_harness
from meta_harness.workers.quota import OverQuota, Quota
from meta_harness.workers.supervision import ChannelClosed, Supervisor

RUNTIME = "_meta_harness_runtime"
START = f"import gc; gc.disable(); from {RUNTIME}.worker import main; gc.freeze(); gc.enable(); main()"
"""The imports make no garbage, so looking for some would only slow each worker's start."""
ENVIRONMENT = {
    # OpenMP hangs in a forked child if the parent has ever used more than one thread.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8:backslashreplace",
    "PYTHONSAFEPATH": "1",
}
FIXED_FOLDER = Path("/worker")
"""Where a worker finds its own files, if the sandbox can show them elsewhere than the host has them."""
COMMAND_SECONDS = 30
"""How long a worker may take to accept a command, or to end one of its children."""


class LocalExecutor:
    def __init__(self, sandbox_config: SandboxConfig) -> None:
        self._sandbox_config = sandbox_config
        self._library = Path(tempfile.mkdtemp(prefix="library-", dir=sandbox_config.scratch))
        """Holds what a harness can import from us: the runtime, and the sweep's own copy of the blocks."""
        shutil.copytree(runtime.__path__[0], self._library / RUNTIME)
        write_folder(self._library / "blocks", sandbox_config.blocks)
        self.host = self
        self.cores = os.cpu_count() or 1

    @staticmethod
    def check() -> None:
        """It needs only the sandbox."""

    async def open(self, python: str | None, say: Callable[[str], None]) -> None:
        """There is nothing to connect to."""

    async def close(self) -> None:
        """Its files go with the scratch folder."""

    async def start(
        self, files: Files, hash_seed: int, access: Access = NO_ACCESS, resources: Sequence[Resource] = ()
    ) -> "LocalWorker":
        return LocalWorker(self._sandbox_config, self._library, files, hash_seed, access, resources)


class LocalWorker:
    """The host's handle on one sandboxed process that runs `runtime/worker.py`. It starts with the first job."""

    def __init__(
        self,
        sandbox_config: SandboxConfig,
        library: Path,
        files: Files,
        hash_seed: int,
        access: Access,
        resources: Sequence[Resource],
    ) -> None:
        self._sandbox = sandbox_config.sandbox
        self._limits = sandbox_config.limits
        self._home = Path(tempfile.mkdtemp(prefix="worker-", dir=sandbox_config.scratch)).resolve()
        code, scratch = self._home / "code", self._home / "scratch"
        resource_paths = write_harness(code, files, resources)
        for name in (f"learn/{WORK}", f"learn/{HOME}", "items"):
            (scratch / name).mkdir(parents=True)
        library = library.resolve()
        places = {self._home: FIXED_FOLDER, library: FIXED_FOLDER / "library"}
        moved = places if can_move_paths(self._sandbox) else {}
        own_variables = {
            "PYTHONPATH": str(seen_at(library, moved)),
            "PYTHONHASHSEED": str(hash_seed),
            "HOME": str(seen_at(scratch / "learn" / HOME, moved)),
            "TMPDIR": str(seen_at(scratch / "learn" / WORK, moved)),
        }
        hide = sandbox_config.hide
        if access.read:  # A granted folder such as /tmp may hold the files of other workers.
            hide += (sandbox_config.scratch,)
        self._grants = Grants(
            cwd=scratch / "learn" / WORK,
            read=(library, code, *access.read, *resource_paths),
            write=(scratch,),
            hide=hide,
            env={**access.env, **ENVIRONMENT, **own_variables},
            network=access.network,
            moved=moved,
        )

        self.folder = str(seen_at(code, moved))
        self.resources: Mapping[str, str] = {resource.name: str(resource.path) for resource in resources}
        self.forkable = True
        self._running: set[int] = set()
        self._exits: dict[int, asyncio.Future[int]] = {}
        self._commanding = asyncio.Lock()
        self._control, self._far_control = socket.socketpair()
        self._control.setblocking(False)
        self._channel = WorkerChannel()
        self._router = JobRouter()
        self._process: Process | None = None
        self._listening = asyncio.create_task(self._listen())
        self._items_folder = scratch / "items"
        self._quota = Quota(sandbox_config.limits, [scratch])
        self._over_quota: OverQuota | None = None
        self._measuring: asyncio.Task[None] | None = None

    def _spawn(self, first: Job) -> Process:
        """Start the process for its first job. Only a harness gets the gateway, and the user's own Python."""
        grants, python = self._grants, sys.executable
        if first.method == "harness":
            grants = replace(
                grants, env={**grants.env, **VARIABLES}, gateway_socket=self._router.gateway_socket
            )
            if first.python:
                own = interpreter_at(first.python)
                python = str(own.executable)
                env = {**grants.env, "PATH": f"{own.executable.parent}:{PROGRAMS}"}
                grants = replace(grants, read=grants.read + own.read, hide=grants.hide + own.hide, env=env)
        with self._far_control as control, self._channel.far_ends() as (channel, output):
            descriptors = (control.fileno(), channel)
            arguments = (
                *descriptors,
                self._limits.memory_mb << 20,
                self._limits.file_mb << 20,
                seen_at(grants.write[0], grants.moved),
            )
            return self._sandbox.spawn(
                [python, "-c", START, *map(str, arguments)],
                grants,
                stdout=output,
                stderr=output,
                pass_fds=descriptors,
            )

    async def run(self, job: Job) -> Any:
        if not self._process:
            self._process = self._spawn(job)
        process = self._process
        if self._over_quota:
            raise self._over_quota
        if self._measuring:
            self._measuring.cancel()
        else:
            self._quota.cover_sandbox(process.popen.pid)
        with suppress(WorkerLost):
            await self._command(JOB, 0)
        try:
            done = await Supervisor(job, self._channel, self._limits, self._router, self._quota).run()
        except ChannelClosed:
            with suppress(TimeoutExpired):
                await asyncio.to_thread(process.popen.wait, 2)
            code = process.popen.returncode or 0
            # A sandbox reports a death by signal N as status 128 + N.
            raise _exit_fault(128 - code if code > 128 else code) from None
        finally:
            self._measuring = asyncio.create_task(self._measure_between_jobs(process))
        self.forkable = done.forkable
        return done.value

    async def _measure_between_jobs(self, process: Process) -> None:
        """Kill the worker if what a job left running passes a limit. Its items then start again, each alone."""
        self._over_quota = await self._quota.until_exceeded()
        await asyncio.to_thread(process.kill)

    async def run_forked(self, job: Job) -> Any:
        number = self._number_for(job)
        self._running.add(number)
        try:
            with self._quota.part(self._items_folder / str(number)) as quota:
                return await self._run_item(job, number, quota)
        finally:
            self._running.remove(number)

    def _number_for(self, job: Job) -> int:
        """The number names the item's folder. It comes from the seed, so that it is the same in every run."""
        number = job.seed % 2**32
        while number in self._running or os.path.lexists(self._items_folder / str(number)):
            number = (number + 1) % 2**32
        return number

    async def _run_item(self, job: Job, number: int, quota: Quota) -> Any:
        channel = WorkerChannel()
        try:
            with channel.far_ends() as descriptors:
                await self._command(FORK, number, descriptors)
            try:
                done = await Supervisor(job, channel, self._limits, self._router, quota).run()
            except ChannelClosed:
                raise _exit_fault(await self._end(number)) from None
            except Exception:
                await self._end(number)
                raise
            with suppress(WorkerLost):
                await self._end(number)
            return done.value
        finally:
            channel.close()

    async def _end(self, number: int) -> int:
        """Have the worker kill an item's process, and return its exit code."""
        exited = self._exits[number] = asyncio.Future[int]()
        try:
            await self._command(END, number)
            either: set[asyncio.Future[Any]] = {exited, self._listening}
            await asyncio.wait(either, timeout=COMMAND_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._exits[number]
        if not exited.done():
            raise WorkerLost
        return exited.result()

    async def _command(self, command: bytes, number: int, descriptors: tuple[int, ...] = ()) -> None:
        async with self._commanding:
            for _ in range(COMMAND_SECONDS * 100):
                try:
                    socket.send_fds(self._control, [COMMAND.pack(command, number)], descriptors)
                    return
                except BlockingIOError:
                    await asyncio.sleep(0.01)
                except ConnectionError:
                    break
        raise WorkerLost

    async def _listen(self) -> None:
        """Read the exit codes of the items that the worker has ended."""
        loop, data = asyncio.get_running_loop(), b""
        with suppress(ConnectionError):
            while chunk := await loop.sock_recv(self._control, 4096):
                data += chunk
                whole = len(data) - len(data) % EXIT.size
                for number, code in EXIT.iter_unpack(data[:whole]):
                    if (exited := self._exits.get(number)) and not exited.done():
                        exited.set_result(code)
                data = data[whole:]

    async def close(self) -> None:
        if self._measuring:
            self._measuring.cancel()
        if self._process:
            await asyncio.shield(asyncio.to_thread(self._process.kill))
        await self._router.close()
        self._listening.cancel()
        await asyncio.wait([self._listening])
        self._control.close()
        self._far_control.close()
        self._channel.close()
        await asyncio.to_thread(remove_tree, self._home)


def _exit_fault(code: int) -> Fault:
    if code >= 0:
        return Fault("exit", f"the process exited with status {code} before it had answered")
    if code == -signal.SIGKILL:
        return Fault("memory", "the process was killed, most likely for using too much memory")
    name = signal.strsignal(-code) if -code in signal.valid_signals() else "unknown"
    return Fault("exit", f"the process died of signal {-code} ({name})")
