"""The program on each node: a local executor that takes its orders from the socket on its standard input.

When that socket closes, for whatever reason, it ends its workers and removes its files.
"""

import asyncio
import itertools
import resource
import signal
import socket
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from meta_harness.archive.files import inside, remove_tree
from meta_harness.records.base import Files, Json
from meta_harness.records.errors import MetaHarnessError
from meta_harness.records.events import Event
from meta_harness.records.resource import Resource
from meta_harness.sandbox.base import Sandbox
from meta_harness.workers.cluster import frames
from meta_harness.workers.cluster.installation import installed
from meta_harness.workers.executor import (
    Fault,
    GaveUp,
    Job,
    JobAnswer,
    JobRequest,
    SandboxConfig,
    Worker,
    WorkerLost,
)
from meta_harness.workers.local import LocalExecutor
from meta_harness.workers.program import run_in

LINGER_SECONDS = 1.0
"""A machine that is shut down kills its processes one by one. Only a node that outlives a failure by this
long reports it, so that its own end is not blamed on the harness."""
DESCRIPTORS = 65536


class Unanswered(Exception):
    """The host could not answer a request, and has kept the reason."""


class NodeService:
    """Carries out the host's orders. Each method up to `serve` is one, and takes the order's number first."""

    def __init__(self, writer: asyncio.StreamWriter, scratch: Path) -> None:
        self._writer = writer
        self._scratch = scratch
        self._workers: dict[int, Worker] = {}
        self._orders: dict[int, asyncio.Task[None]] = {}
        self._answers: dict[int, asyncio.Future[JobAnswer | None]] = {}
        self._numbers = itertools.count()

    async def describe(self, number: int, python: str | None) -> dict[str, str]:
        return await asyncio.to_thread(installed, python)

    async def open(self, number: int, kind: Callable[[], Sandbox], fields: Json) -> None:
        sandbox = kind()
        if problem := sandbox.problem():
            raise MetaHarnessError(problem)
        self._executor = LocalExecutor(SandboxConfig(sandbox=sandbox, scratch=self._scratch, **fields))

    async def store(self, number: int, sent: Resource, chunk: bytes) -> None:
        path = self._here(sent).path
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(chunk)

    async def verify(self, number: int, resources: Sequence[Resource]) -> None:
        for sent in resources:
            if not await asyncio.to_thread(self._here(sent).intact):
                raise MetaHarnessError(
                    f"the resource {sent.name} does not have the hash that the sweep froze"
                )

    def _here(self, sent: Resource) -> Resource:
        return replace(sent, path=inside(self._scratch, sent.path.as_posix()))

    async def start(
        self, number: int, worker_number: int, files: Files, hash_seed: int, resources: Sequence[Resource]
    ) -> None:
        here = [self._here(sent) for sent in resources]
        self._workers[worker_number] = await self._executor.start(files, hash_seed, resources=here)

    async def run(self, number: int, worker_number: int, forked: bool, fields: Json) -> tuple[Any, bool]:
        async def answer(request: JobRequest) -> JobAnswer:
            request_id = next(self._numbers)
            self._answers[request_id] = asyncio.Future()
            try:
                self._report("ask", number, (request_id, vars(request)))
                reply = await self._answers[request_id]
            finally:
                del self._answers[request_id]
            if reply is None:
                raise Unanswered
            return reply

        def note(event: Event) -> None:
            self._report("note", number, event.model_dump())

        if not (worker := self._workers.get(worker_number)):
            raise WorkerLost
        job = Job(**fields, answer=answer, note=note)
        try:
            value = await (worker.run_forked(job) if forked else run_in(worker, job))
        except (Fault, WorkerLost, MetaHarnessError):
            await asyncio.sleep(LINGER_SECONDS)
            raise
        return value, worker.forkable

    async def close(self, number: int, worker_number: int) -> None:
        if worker := self._workers.pop(worker_number, None):
            await worker.close()

    async def serve(self, reader: asyncio.StreamReader) -> None:
        heartbeat = asyncio.create_task(self._send_heartbeats())
        try:
            while True:
                op, number, arguments = await frames.read_order(reader)
                if op == "answer":
                    if (answer := self._answers.get(number)) and not answer.done():
                        answer.set_result(*arguments)
                elif op == "cancel":
                    if task := self._orders.get(number):
                        task.cancel()
                else:
                    self._orders[number] = asyncio.create_task(self._carry_out(op, number, arguments))
        finally:
            # First, so that nothing which the ending does to a job is reported.
            self._writer.transport.abort()
            tasks = [heartbeat, *self._orders.values()]
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await asyncio.gather(*(worker.close() for worker in self._workers.values()))

    async def _carry_out(self, op: str, number: int, arguments: Sequence[Any]) -> None:
        try:
            self._report("done", number, await getattr(self, op)(number, *arguments))
        except Fault as fault:
            self._report("fault", number, fault.event.model_dump())
        except WorkerLost:
            self._report("worker_lost", number)
        except GaveUp:
            self._report("gave_up", number)
        except Unanswered:
            self._report("unanswered", number)
        except Exception as error:
            self._report("error", number, str(error) or type(error).__name__)
        finally:
            del self._orders[number]

    async def _send_heartbeats(self) -> None:
        while True:
            self._report("heartbeat", 0)
            await asyncio.sleep(frames.HEARTBEAT_SECONDS)

    def _report(self, op: str, number: int, content: object = None) -> None:
        if not self._writer.is_closing():
            self._writer.write(frames.report(op, number, content))


async def serve(stream: socket.socket, scratch: Path) -> None:
    reader, writer = await asyncio.open_connection(sock=stream)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, writer.transport.abort)
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        await NodeService(writer, scratch).serve(reader)


def main() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(DESCRIPTORS, hard)), hard))
    scratch = Path(tempfile.mkdtemp(prefix="meta-harness-node-")).resolve()
    try:
        asyncio.run(serve(socket.socket(fileno=0), scratch))
    finally:
        remove_tree(scratch)


if __name__ == "__main__":
    main()
