"""The host's side of one job: it answers the job's requests, records its output, and enforces its limits."""

import asyncio
import codecs
import json
import os
import socket
import struct
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from meta_harness.gateway.server import Caller, HttpRequest, HttpResponse, JobRouter
from meta_harness.records.base import Json
from meta_harness.records.errors import MetaHarnessError
from meta_harness.records.events import Failed, FaultKind, Logged, Printed
from meta_harness.records.settings import Limits
from meta_harness.runtime.messages import (
    ImageRequest,
    JobDone,
    JobFailed,
    JobStarted,
    LogEntry,
    ModelRequest,
    StoppedWaiting,
    ToolRequest,
    UserRequest,
    WorkerNotice,
    WorkerRequest,
)
from meta_harness.workers.channel import WorkerChannel, parse_message
from meta_harness.workers.executor import Fault, GaveUp, Job, JobAnswer, JobRequest
from meta_harness.workers.quota import Quota, Stopwatch

MOST_MESSAGE_BYTES = 32 << 20
CREDENTIALS = struct.Struct("=iII")
START_SECONDS = 120
SLOW_SECONDS = 0.5
"""If code stops waiting for a reply that was quicker than this, the provider is not to blame."""


class ChannelClosed(Exception):
    """The process closed its channel, or never began, without saying how the job ended."""


class Supervisor:
    """Sends a job to a process, and attends to that process until the job ends."""

    def __init__(
        self, job: Job, channel: WorkerChannel, limits: Limits, router: JobRouter, quota: Quota
    ) -> None:
        self._job = job
        self._channel = channel
        self._limits = limits
        self._router = router
        self._quota = quota
        self._loop = asyncio.get_running_loop()
        self._stopwatch = Stopwatch(getattr(limits, f"{job.limit}_seconds"), self._out_of_time)
        self._started = False
        self._pid = 0
        self._ending: asyncio.Future[JobDone | BaseException] = self._loop.create_future()
        self._overriding_error: Exception | None = None
        """The failure of a request that the code did not wait for. It counts even if the job has answered."""
        self._stopped_waiting_at = float("-inf")
        """When the code last let a timeout of its own expire, or ended."""
        self._answering: list[asyncio.Task[None]] = []
        self._http_responses: list[asyncio.Future[HttpResponse]] = []
        self._request_counts = Counter[str]()
        self._sending = asyncio.Lock()
        self._unread = bytearray()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._printed: list[str] = []
        self._last_printed = ""
        self._output_bytes = 0

    async def run(self) -> JobDone:
        """Raises Fault, ChannelClosed, or whatever answering one of the job's requests raised."""
        job = self._job
        self._loop.add_reader(self._channel.socket, self._end_on_error, self._read_messages)
        self._loop.add_reader(self._channel.output, self._end_on_error, self._read_output)
        start_deadline = self._loop.call_later(START_SECONDS, self._require_started)
        sending = asyncio.create_task(
            self._send({"method": job.method, "arguments": job.arguments, "seed": job.seed})
        )
        measuring = asyncio.create_task(self._enforce_quota())
        try:
            ending = await self._ending
            self._flush_output()
            # Calls that are under way are paid for, so their replies are awaited and recorded.
            await asyncio.gather(*self._answering)
        finally:
            self._end(ChannelClosed())
            start_deadline.cancel()
            for task in (sending, measuring, *self._answering):
                task.cancel()
            for response in self._http_responses:
                response.cancel()
        if self._overriding_error:
            raise self._overriding_error
        if isinstance(ending, ChannelClosed) and not self._started and job.method in ("harness", "scorer"):
            raise MetaHarnessError(
                f"Python did not start in the sandbox: {self._last_printed or 'it said nothing'}"
            )
        if isinstance(ending, BaseException):
            raise ending
        if fault := await self._quota.measure():
            raise fault
        return ending

    def _end(self, ending: JobDone | BaseException) -> None:
        """End the job. Only the first ending counts."""
        self._loop.remove_reader(self._channel.socket)
        self._loop.remove_reader(self._channel.output)
        self._stopwatch.pause()
        if not self._ending.done():
            self._router.handlers.pop(self._pid, None)
            self._ending.set_result(ending)

    def _end_on_error(self, step: Callable[[], object]) -> None:
        try:
            step()
        except Exception as error:
            self._end(error)

    # Limits

    async def _enforce_quota(self) -> None:
        self._end(await self._quota.until_exceeded())
        self._quota.freeze()  # Its model calls may take minutes yet, in which it must not go on.

    def _require_started(self) -> None:
        if not self._started:
            self._end(ChannelClosed())

    def _over_limit(self, kind: FaultKind, what: str, setting: str) -> Fault:
        return Fault(kind, f"{what} (limits.{setting}={getattr(self._limits, setting):g})")

    def _out_of_time(self) -> None:
        self._end(self._over_limit("time", "it ran out of time", f"{self._job.limit}_seconds"))

    def _count_output(self, size: int) -> None:
        self._output_bytes += size
        if self._output_bytes > self._limits.output_mb * 2**20:
            raise self._over_limit("output", "it printed, logged or returned too much", "output_mb")

    def _begin_request(self, request: JobRequest) -> None:
        """Count a request against its limit, and stop the job's clock until it is answered."""
        if isinstance(request, ImageRequest):
            return  # Reading an image is the job's own work.
        if isinstance(request, ToolRequest | UserRequest):
            setting = "item_steps"
        else:
            setting = "learn_calls" if self._job.limit == "learn" else "item_calls"
        self._request_counts[setting] += 1
        if self._request_counts[setting] > getattr(self._limits, setting):
            raise self._over_limit("calls", "it made too many calls", setting)
        self._stopwatch.pause()

    # Reading from the process

    def _read_output(self) -> None:
        with suppress(BlockingIOError):
            while data := os.read(self._channel.output, 1 << 16):
                self._count_output(len(data))
                self._printed.append(self._decoder.decode(data))
            self._loop.remove_reader(self._channel.output)

    def _flush_output(self) -> None:
        """Write what was printed. This is done just before each event, so the trace keeps their order."""
        if text := "".join(self._printed):
            self._printed.clear()
            self._last_printed = text[-1000:].strip()
            self._job.note(Printed(text=text))

    def _read_messages(self) -> None:
        try:
            data, ancillary, _, _ = self._channel.socket.recvmsg(1 << 16, socket.CMSG_SPACE(CREDENTIALS.size))
        except BlockingIOError:
            return
        except ConnectionError:
            data, ancillary = b"", []
        self._read_output()
        if not data:
            raise ChannelClosed
        if ancillary and not self._started:
            _, _, credentials = ancillary[0]
            self._pid, _, _ = CREDENTIALS.unpack(credentials[: CREDENTIALS.size])
        self._unread += data
        if len(self._unread) > MOST_MESSAGE_BYTES:
            raise Fault("output", f"it sent the host over {MOST_MESSAGE_BYTES >> 20} MB at once")
        if b"\n" in data:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                self._flush_output()
                if not self._ending.done():
                    self._receive(line)

    def _receive(self, line: bytearray) -> None:
        try:
            fields = json.loads(line, parse_constant=str)
            message = parse_message(fields)
            if isinstance(message, WorkerRequest):
                request_id = fields["id"]
                self._begin_request(message)
                self._answering.append(asyncio.create_task(self._answer_on_channel(message, request_id)))
            else:
                self._take_notice(message, len(line))
        except (ValueError, KeyError, RecursionError):
            raise Fault("output", "it wrote to the channel that `ctx` uses") from None

    def _take_notice(self, notice: WorkerNotice, size: int) -> None:
        if isinstance(notice, StoppedWaiting | JobDone | JobFailed) and self._job.runs_harness:
            self._stopped_waiting_at = self._loop.time()
        if isinstance(notice, LogEntry | JobDone | JobFailed):
            self._count_output(size)
        match notice:
            case JobStarted():
                self._start()
            case LogEntry():
                self._job.note(Logged(branch=notice.branch, name=notice.name, data=notice.data))
            case JobDone():
                self._end(notice)
            case JobFailed():
                failed = Failed.model_validate({"kind": notice.kind, "reason": notice.reason})
                limit = f" (limits.memory_mb={self._limits.memory_mb})" if failed.kind == "memory" else ""
                raise Fault(failed.kind, failed.reason + limit, notice.traceback)

    def _start(self) -> None:
        if self._started:
            raise ValueError("the job has started already")
        self._started = True
        self._stopwatch.start(self._pid)
        self._quota.process = self._quota.process or self._pid or None
        self._router.handlers[self._pid] = self._receive_http

    async def _receive_http(self, request: HttpRequest, caller: Caller) -> HttpResponse:
        """Take a request from the gateway. If the job ends first, the connection is closed unanswered."""
        response: asyncio.Future[HttpResponse] = self._loop.create_future()
        self._http_responses.append(response)
        try:
            self._read_output()
            self._flush_output()
            self._begin_request(request)
            self._answering.append(asyncio.create_task(self._answer_http(request, caller, response)))
        except Exception as error:
            self._end(error)
        return await response

    # Answering

    async def _answer_on_channel(self, request: WorkerRequest, request_id: object) -> None:
        """An outage ends the job here. The harness never hears of it, so it cannot answer in spite of it."""
        began = self._loop.time()
        try:
            answer = await self._answer(request)
        except Exception as error:
            if self._stopped_waiting_at >= began:
                self._overriding_error = self._overriding_error or error
            self._end(error)
            return
        finally:
            if not isinstance(request, ImageRequest):
                self._stopwatch.resume()
        assert isinstance(answer, dict)
        sending = asyncio.create_task(self._send({**answer, "id": request_id}))
        self._ending.add_done_callback(lambda _: sending.cancel())

    async def _answer_http(
        self, request: HttpRequest, caller: Caller, response: asyncio.Future[HttpResponse]
    ) -> None:
        """An HTTP client can always stop waiting, so an outage counts even once the job has ended."""
        try:
            answer = await self._answer(request, caller.has_hung_up)
            assert isinstance(answer, HttpResponse)
            if not response.done():
                response.set_result(answer)
        except Exception as error:
            self._overriding_error = self._overriding_error or error
            self._end(error)
        finally:
            self._stopwatch.resume()

    async def _answer(
        self, request: JobRequest, has_hung_up: Callable[[], bool] = lambda: False
    ) -> JobAnswer:
        """Get the answer. Raises GaveUp if a model was slow, and a job that is scored went on without it."""
        began = self._loop.time()
        answer = await self._job.answer(request)
        if not self._job.is_scored or self._overriding_error:
            return answer
        asked_a_model = isinstance(request, ModelRequest | UserRequest | HttpRequest)
        was_slow = self._loop.time() - began > SLOW_SECONDS
        if asked_a_model and was_slow and (self._stopped_waiting_at >= began or has_hung_up()):
            raise GaveUp
        return answer

    async def _send(self, message: Json) -> None:
        async with self._sending:
            with suppress(OSError):
                await self._loop.sock_sendall(self._channel.socket, json.dumps(message).encode() + b"\n")
