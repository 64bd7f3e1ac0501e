"""The host's side of the stream to one node."""

import asyncio
import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from meta_harness.records.base import Json, digest
from meta_harness.records.errors import MetaHarnessError
from meta_harness.records.events import Failed, Logged, Printed
from meta_harness.records.resource import Resource
from meta_harness.workers.cluster import frames
from meta_harness.workers.cluster.installation import difference
from meta_harness.workers.executor import Fault, GaveUp, Job, JobRequest, NodeLost, SandboxConfig, WorkerLost

SILENT_SECONDS = 24 * frames.HEARTBEAT_SECONDS
CHUNK_BYTES = 4 << 20
NOTES: dict[str, type[Logged | Printed]] = {"log": Logged, "print": Printed}
"""All that a node can put in a trace. Calls, costs and scores are the host's to write."""
REQUEST_PARSER: TypeAdapter[JobRequest] = TypeAdapter(Annotated[JobRequest, Field(discriminator="op")])


class NodeError(MetaHarnessError):
    """A node is there, but cannot do what it was asked."""

    def __init__(self, node: str, reason: str) -> None:
        super().__init__(f"Node {node}: {reason}")
        self.reason = reason


@dataclasses.dataclass
class _Order:
    job: Job | None
    ending: asyncio.Future[tuple[str, Any]] = dataclasses.field(default_factory=asyncio.Future)
    answering: list[asyncio.Task[None]] = dataclasses.field(default_factory=list)
    errors: list[Exception] = dataclasses.field(default_factory=list)
    """What went wrong on the host, in answering or recording."""

    def end(self, how: str, content: Any = None) -> None:
        if not self.ending.done():
            self.ending.set_result((how, content))


class NodeLink:
    def __init__(
        self, name: str, cores: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self.name = name
        self.cores = cores
        self.jobs = self.workers = 0
        self.numbers = itertools.count(1)
        self._writer = writer
        self._orders: dict[int, _Order] = {}
        self._resources: dict[str, asyncio.Task[list[Resource]]] = {}
        self._why_gone = "it stopped answering"
        self.listening = asyncio.create_task(self._listen(reader))

    @property
    def lost(self) -> bool:
        return self._writer.is_closing()

    @contextmanager
    def working(self) -> Iterator[None]:
        self.jobs += 1
        try:
            yield
        finally:
            self.jobs -= 1

    async def open(
        self, sandbox_config: SandboxConfig, python: str | None, installed: Mapping[str, str]
    ) -> None:
        """Raises NodeError if the node is unfit."""
        try:
            if different := difference(installed, await self.order("describe", python)):
                raise NodeError(self.name, different)
            await self.order(
                "open", type(sandbox_config.sandbox), _fields_without(sandbox_config, "sandbox", "scratch")
            )
        except NodeLost:
            raise NodeError(self.name, self._why_gone) from None

    async def provide(self, resources: Sequence[Resource]) -> list[Resource]:
        """Sends a task's resources once. The paths that come back are relative to the node's scratch folder."""
        key = digest([(resource.name, resource.hash) for resource in resources])
        if key not in self._resources:
            self._resources[key] = asyncio.create_task(self._send_resources(resources, key))
        return await asyncio.shield(self._resources[key])

    async def _send_resources(self, resources: Sequence[Resource], key: str) -> list[Resource]:
        """Lay the resources out as in a sweep, so that a folder of them takes one grant."""
        sent = [dataclasses.replace(r, path=Path(key, "resources", r.name)) for r in resources]
        for resource, there in zip(resources, sent, strict=True):
            with resource.path.open("rb") as file:
                for _ in range(resource.path.stat().st_size // CHUNK_BYTES + 1):
                    await self.order("store", there, await asyncio.to_thread(file.read, CHUNK_BYTES))
        await self.order("verify", sent)
        return sent

    async def run(self, worker: int, job: Job, *, forked: bool) -> tuple[Any, bool]:
        """Return the job's value, and whether the worker is safe to fork."""
        fields = _fields_without(job, "answer", "note", "again")
        value, forkable = await self.order("run", worker, forked, fields, job=job)
        return value, forkable

    async def order(self, op: str, *arguments: object, job: Job | None = None) -> Any:
        """Have the node run the method of `NodeService` that `op` names, and return its result."""
        number = next(self.numbers)
        order = self._orders[number] = _Order(job)
        if self.lost:
            order.end("lost")
        try:
            self._send(op, number, *arguments)
            how, content = await order.ending
            # Even if the node is gone, a paid call or a tool's action is seen through and recorded.
            await asyncio.gather(*order.answering)
        except asyncio.CancelledError:
            self._send("cancel", number)
            raise
        finally:
            del self._orders[number]
            for task in order.answering:
                task.cancel()
        if how == "done":
            return content
        raise self._failure(how, content, order)

    def _failure(self, how: str, content: Any, order: _Order) -> Exception:
        if how == "fault":
            failed = Failed.model_validate(content)
            return Fault(failed.kind, failed.reason, failed.traceback)
        if order.errors:
            return order.errors[0]
        if how == "lost":
            return NodeLost("the node that ran it was lost")
        if how == "gave_up":
            return GaveUp()
        return WorkerLost() if how == "worker_lost" else NodeError(self.name, str(content))

    def _send(self, op: str, number: int, *arguments: object) -> None:
        if not self.lost:
            self._writer.write(frames.order(op, number, *arguments))

    async def _listen(self, reader: asyncio.StreamReader) -> None:
        try:
            while True:
                async with asyncio.timeout(SILENT_SECONDS):
                    op, number, content = await frames.read_report(reader)
                if op == "gone":
                    self._why_gone = str(content)
                elif (order := self._orders.get(number)) and not order.ending.done():
                    self._receive(order, op, number, content)
                    await asyncio.sleep(0)  # A request is traced before whatever followed it.
        except (EOFError, OSError, ValueError, RecursionError):
            pass
        finally:
            self._writer.transport.abort()
            for order in self._orders.values():
                order.end("lost")

    def _receive(self, order: _Order, op: str, number: int, content: Any) -> None:
        if op == "ask" and order.job:
            order.answering.append(asyncio.create_task(self._answer(order, order.job, *content)))
        elif op == "note" and order.job:
            try:
                order.job.note(NOTES[content["event"]].model_validate(content))
            except Exception as error:
                order.errors.append(error)
                order.end("unanswered")
                self._send("cancel", number)
        else:
            order.end(op, content)

    async def _answer(self, order: _Order, job: Job, request_id: int, fields: Json) -> None:
        try:
            reply = await job.answer(REQUEST_PARSER.validate_python(fields))
        except Exception as error:
            order.errors.append(error)
            reply = None
        self._send("answer", request_id, reply)

    async def close(self) -> None:
        self._writer.transport.abort()
        await asyncio.gather(self.listening, *self._resources.values(), return_exceptions=True)


def _fields_without(record: SandboxConfig | Job, *names: str) -> Json:
    return {name: value for name, value in vars(record).items() if name not in names}
