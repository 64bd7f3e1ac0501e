"""The host's side of one job: answers its requests, records what it prints, and holds it to its limits."""

import asyncio
import codecs
import json
import os
import socket
import struct
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from meta_harness.gateway.routing import RequestHandler
from meta_harness.records.base import Json
from meta_harness.records.errors import MetaHarnessError
from meta_harness.records.events import Failed, Logged, Printed
from meta_harness.records.settings import Limits
from meta_harness.workers.channel import WorkerChannel
from meta_harness.workers.executor import Fault, Job
from meta_harness.workers.quota import Quota
from meta_harness.workers.stopwatch import Stopwatch

MOST_MESSAGE_BYTES = 32 << 20
CREDENTIALS = struct.Struct("=iII")
START_SECONDS = 120
SLOW_SECONDS = 0.5
"""A client that hangs up on a quicker reply was not driven to it by the provider."""
HARNESS_METHODS = ("harness", "learn", "solve")


class Silence(Exception):
    """The process closed its channel, or never began, without saying how the job ended."""


async def supervise(
    job: Job, port: WorkerChannel, limits: Limits, desks: dict[int, RequestHandler], quota: Quota
) -> tuple[Any, bool]:
    """The job's return value, and whether the process is still safe to fork."""
    return await _Supervisor(job, port, limits, desks, quota).run()


class _Supervisor:
    def __init__(
        self, job: Job, port: WorkerChannel, limits: Limits, desks: dict[int, RequestHandler], quota: Quota
    ) -> None:
        self._quota = quota
        self._router = desks
        self._spoiled: Exception | None = None
        self._job = job
        self._port = port
        self._limits = limits
        self._loop = asyncio.get_running_loop()
        self._over: asyncio.Future[Json | BaseException] = self._loop.create_future()
        self._requests: list[asyncio.Task[None]] = []
        self._visits: list[asyncio.Future[Json]] = []
        self._counts = Counter[str]()
        self._sending = asyncio.Lock()
        self._unread = bytearray()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._printed: list[str] = []
        self._said = ""
        self._output_bytes = 0
        self._stopped_waiting = float("-inf")
        """When the code last let a deadline of its own pass, or ended."""
        self._sender = 0
        self._started = False
        self._stopwatch = Stopwatch(getattr(limits, f"{job.limit}_seconds"), self._out_of_time)

    async def run(self) -> tuple[Any, bool]:
        job = self._job
        self._loop.add_reader(self._port.channel, self._guarded, self._read_channel)
        self._loop.add_reader(self._port.output, self._guarded, self._read_output)
        never_started = self._loop.call_later(START_SECONDS, self._require_start)
        order = asyncio.create_task(
            self._send({"method": job.method, "arguments": job.arguments, "seed": job.seed})
        )
        measuring = asyncio.create_task(self._hold_to_quota())
        try:
            ending = await self._over
            self._flush_output()
            # Calls that are under way are paid for, so their replies are awaited and recorded.
            await asyncio.gather(*self._requests)
        finally:
            self._end(Silence())
            never_started.cancel()
            for task in (order, measuring, *self._requests):
                task.cancel()
            for answered in self._visits:
                answered.cancel()
        if self._spoiled:
            raise self._spoiled
        if isinstance(ending, Silence) and not self._started and job.method in ("harness", "scorer"):
            raise MetaHarnessError(f"Python did not start in the sandbox: {self._said or 'it said nothing'}")
        if isinstance(ending, BaseException):
            raise ending
        if fault := await self._quota.fault():
            raise fault
        return ending.get("value"), ending.get("forkable") is True

    async def _hold_to_quota(self) -> None:
        fault = await self._quota.exceeded()
        self._end(fault)
        self._quota.freeze()  # Its model calls may take minutes yet, in which it must not go on.

    def _require_start(self) -> None:
        if not self._started:
            self._end(Silence())

    def _end(self, ending: Json | BaseException) -> None:
        self._loop.remove_reader(self._port.channel)
        self._loop.remove_reader(self._port.output)
        self._stopwatch.stop()
        if not self._over.done():
            self._router.pop(self._sender, None)
            self._over.set_result(ending)

    def _guarded(self, step: Callable[[], object]) -> None:
        try:
            step()
        except Exception as error:
            self._end(error)

    def _over_limit(self, kind: Any, what: str, name: str) -> Fault:
        return Fault(kind, f"{what} (limits.{name}={getattr(self._limits, name):g})")

    def _out_of_time(self) -> None:
        self._end(self._over_limit("time", "it ran out of time", f"{self._job.limit}_seconds"))

    def _count_output(self, size: int) -> None:
        self._output_bytes += size
        if self._output_bytes > self._limits.output_mb * 2**20:
            raise self._over_limit("output", "it printed, logged or returned too much", "output_mb")

    def _read_output(self) -> None:
        with suppress(BlockingIOError):
            while data := os.read(self._port.output, 1 << 16):
                self._count_output(len(data))
                self._printed.append(self._decoder.decode(data))
            self._loop.remove_reader(self._port.output)

    def _flush_output(self) -> None:
        """Output is written just before the next event, so the trace keeps the order of what happened."""
        if text := "".join(self._printed):
            self._printed.clear()
            self._said = text[-1000:].strip()
            self._job.note(Printed(text=text))

    def _read_channel(self) -> None:
        try:
            data, extras, _, _ = self._port.channel.recvmsg(1 << 16, socket.CMSG_SPACE(CREDENTIALS.size))
        except BlockingIOError:
            return
        except ConnectionError:
            data, extras = b"", []
        self._read_output()
        if not data:
            raise Silence
        if extras and not self._started:
            self._sender = CREDENTIALS.unpack(extras[0][2][: CREDENTIALS.size])[0]
        self._unread += data
        if len(self._unread) > MOST_MESSAGE_BYTES:
            raise Fault("output", f"it sent the host over {MOST_MESSAGE_BYTES >> 20} MB at once")
        if b"\n" in data:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                self._flush_output()
                self._receive(line)

    def _receive(self, line: bytearray) -> None:
        if self._over.done():
            return
        try:
            self._handle(json.loads(line, parse_constant=str), len(line))
        except (ValueError, KeyError, TypeError, RecursionError, ValidationError):
            raise Fault("output", "it wrote to the channel that `ctx` uses") from None

    def _handle(self, message: Json, size: int) -> None:
        if "id" in message:
            self._admit(message)
            self._requests.append(asyncio.create_task(self._answer(message)))
            return
        if message["op"] == "started" and not self._started:
            self._started = True
            self._stopwatch.start(self._sender)
            self._quota.process = self._quota.process or self._sender or None
            self._router[self._sender] = self._visit
            return
        if message["op"] != "log" and self._job.method in HARNESS_METHODS:
            self._stopped_waiting = self._loop.time()
        if message["op"] == "stopped_waiting":
            return
        self._count_output(size)
        if message["op"] == "log":
            self._job.note(Logged(branch=message["branch"], name=message["name"], data=message["data"]))
        elif message["op"] == "done":
            self._end(message)
        else:
            failed = Failed(
                kind=message["kind"], reason=message["reason"], traceback=message.get("traceback", "")
            )
            limit = f" (limits.memory_mb={self._limits.memory_mb})" if failed.kind == "memory" else ""
            raise Fault(failed.kind, failed.reason + limit, failed.traceback)

    def _admit(self, message: Json) -> None:
        calls = "learn_calls" if self._job.limit == "learn" else "item_calls"
        limit = "item_steps" if message.get("op") == "tool" else calls
        self._counts[limit] += 1
        if self._counts[limit] > getattr(self._limits, limit):
            raise self._over_limit("calls", "it made too many calls", limit)
        self._stopwatch.pause()

    async def _visit(self, message: Json, abandoned: Callable[[], bool]) -> Json:
        """A request through the gateway. If the job ends first, the connection is closed unanswered."""
        answered: asyncio.Future[Json] = self._loop.create_future()

        def begin() -> None:
            self._read_output()
            self._flush_output()
            self._admit(message)
            self._requests.append(asyncio.create_task(self._answer_visit(message, abandoned, answered)))

        self._visits.append(answered)
        self._guarded(begin)
        return await answered

    async def _answer_visit(
        self, message: Json, abandoned: Callable[[], bool], answered: asyncio.Future[Json]
    ) -> None:
        """A client can stop waiting, so an outage counts even once the job has ended."""
        try:
            answer = await self._awaited(message, abandoned)
            if not answered.done():
                answered.set_result(answer)
        except Exception as error:
            self._spoiled = self._spoiled or error
            self._end(error)
        finally:
            self._stopwatch.resume()

    async def _awaited(self, message: Json, abandoned: Callable[[], bool] = lambda: False) -> Json:
        """The answer. If it was slow and the code went on without it, the job is told so, and may start over."""
        began = self._loop.time()
        answer = await self._job.answer(message)
        slow = self._loop.time() - began > SLOW_SECONDS and message.get("op") != "tool"
        if slow and not self._spoiled and (self._stopped_waiting >= began or abandoned()):
            await self._job.answer({"op": "gave_up"})
        return answer

    async def _answer(self, message: Json) -> None:
        """An outage ends the job here. The harness never hears of it, so it cannot answer regardless."""
        began = self._loop.time()
        try:
            answer = await self._awaited(message)
        except Exception as error:
            if self._stopped_waiting >= began:
                self._spoiled = self._spoiled or error
            self._end(error)
            return
        finally:
            self._stopwatch.resume()
        sending = asyncio.create_task(self._send({**answer, "id": message["id"]}))
        self._over.add_done_callback(lambda _: sending.cancel())

    async def _send(self, message: Json) -> None:
        async with self._sending:
            with suppress(OSError):
                await self._loop.sock_sendall(self._port.channel, json.dumps(message).encode() + b"\n")
