"""Accepts the HTTP connections of sandboxed processes, and passes each request to its handler.

A worker's requests go through a `JobRouter` to the job that made them. Any other program is served like this:

    async with serving(Gateway(recorder, client, policy="proposer")) as served:
        process = sandbox.spawn(argv, Grants(cwd, env=VARIABLES, gateway_socket=served.gateway_socket))
        try:
            await served.until(asyncio.to_thread(process.popen.wait))
        finally:
            process.kill()
"""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeVar

from meta_harness.records.base import Json, to_json
from meta_harness.sandbox.gateway_socket import URL, GatewayConnection, GatewaySocket

T = TypeVar("T")
MOST_CONNECTIONS = 256
KEY = "no-key-enters-the-sandbox"
VARIABLES = {
    "ANTHROPIC_BASE_URL": URL,
    "ANTHROPIC_API_KEY": KEY,
    "OPENAI_BASE_URL": f"{URL}/v1",
    "OPENAI_API_KEY": KEY,
    # LangChain, LlamaIndex and LiteLLM read these.
    "ANTHROPIC_API_URL": URL,
    "ANTHROPIC_API_BASE": URL,
    "OPENAI_API_BASE": f"{URL}/v1",
}
"""The environment that points the SDKs in a sandbox at the gateway."""


@dataclass(frozen=True)
class HttpRequest:
    """A gateway client's request. Only the server makes one: a worker's channel has no such message."""

    method: str
    path: str
    body: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    """Only those that are sent on to the provider."""
    op: Literal["http"] = "http"


@dataclass(frozen=True)
class HttpResponse:
    status: int
    content_type: str
    body: str


def json_response(body: Json, status: int = 200) -> HttpResponse:
    return HttpResponse(status, "application/json", to_json(body).decode())


def error_response(status: int, message: str, code: str | None = None) -> HttpResponse:
    """Return an error in a shape that both providers' SDKs can read."""
    kind = "not_found_error" if status == 404 else "invalid_request_error"
    return json_response({"type": "error", "error": {"type": kind, "message": message, "code": code}}, status)


@dataclass(frozen=True)
class Caller:
    """The sandboxed process that made a request."""

    lineage: tuple[int, ...]
    """Its process id, then those of its ancestors."""
    has_hung_up: Callable[[], bool]


RequestHandler = Callable[[HttpRequest, Caller], Awaitable[HttpResponse]]


class GatewayServer:
    """Hands each request to a handler. Until a client connects it is one idle socket, and h11 is not imported."""

    def __init__(self, handle: RequestHandler) -> None:
        self.gateway_socket = GatewaySocket()
        self._handle = handle
        self._loop = asyncio.get_running_loop()
        self._connections: dict[asyncio.Task[None], socket.socket] = {}
        self._open = True
        self._listen_if_room()

    def _listen_if_room(self) -> None:
        """Make further clients wait at the limit, so that they cannot use up the host's descriptors."""
        if not self._open:
            return
        if len(self._connections) < MOST_CONNECTIONS:
            self._loop.add_reader(self.gateway_socket.fileno(), self._accept)
        else:
            self._loop.remove_reader(self.gateway_socket.fileno())

    def _accept(self) -> None:
        if client := self.gateway_socket.accept():
            task = asyncio.create_task(self._serve(client))
            self._connections[task] = client.connection
            task.add_done_callback(self._disconnect)
            self._listen_if_room()

    def _disconnect(self, task: asyncio.Task[None]) -> None:
        self._connections.pop(task).close()
        self._listen_if_room()

    async def _serve(self, client: GatewayConnection) -> None:
        from meta_harness.gateway.connection import BadHttp, HttpConnection

        connection = HttpConnection(client.connection)
        with suppress(OSError):
            try:
                if request := await connection.read_request():
                    caller = Caller(client.lineage, connection.has_hung_up)
                    await connection.respond(await self._handle(request, caller))
            except BadHttp as error:
                await connection.respond(error_response(400, str(error)))

    async def close(self) -> None:
        if self._open:
            self._open = False
            self._loop.remove_reader(self.gateway_socket.fileno())
            self.gateway_socket.close()
        for task in self._connections:
            task.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)


class JobRouter(GatewayServer):
    """A worker's server, which passes each request to the job whose process made it.

    It goes by process ids alone. A token would prove nothing, since a fork copies it and the code can forge it.
    """

    def __init__(self) -> None:
        super().__init__(self._route)
        self.handlers: dict[int, RequestHandler] = {}
        """The jobs that are under way, by process id."""

    async def _route(self, request: HttpRequest, caller: Caller) -> HttpResponse:
        # A job says that it has started before it connects, but the host may not have read that yet.
        for _ in range(2):
            await asyncio.sleep(0)
        for pid in caller.lineage:
            if pid in self.handlers:
                return await self.handlers[pid](request, caller)
        return error_response(
            400, "This process belongs to no item or learning step under way. Start it in `solve`."
        )


class Answerer(Protocol):
    """A `Gateway`, or something that stands in front of one."""

    async def answer(self, http: HttpRequest) -> HttpResponse: ...


class ProgramServer(GatewayServer):
    """A server for one program, such as a coding assistant: the same gateway answers all of its processes.

    If a call fails through no fault of the client's, `until` raises the failure. The client is left waiting and
    is never told, so that its own retries cannot carry on.
    """

    def __init__(self, gateway: Answerer) -> None:
        super().__init__(self._answer)
        self._gateway = gateway
        self._failure: asyncio.Future[Exception] = self._loop.create_future()
        self.calls: set[asyncio.Task[HttpResponse]] = set()

    async def _answer(self, request: HttpRequest, caller: Caller) -> HttpResponse:
        if not self._failure.done():
            call = asyncio.create_task(self._gateway.answer(request))
            self.calls.add(call)
            call.add_done_callback(self.calls.discard)
            try:
                return await asyncio.shield(call)
            except Exception as failure:
                if not self._failure.done():
                    self._failure.set_result(failure)
        never = asyncio.Future[HttpResponse]()
        return await never

    async def until(self, work: Awaitable[T]) -> T:
        """Return the result of `work`, or raise what a call raised first, such as Outage or CapReached."""
        task = asyncio.ensure_future(work)
        either: set[asyncio.Future[Any]] = {task, self._failure}
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if self._failure.done():
                raise self._failure.result()
            return task.result()
        finally:
            task.cancel()


@asynccontextmanager
async def serving(gateway: Answerer) -> AsyncIterator[ProgramServer]:
    """Serve one program. Calls that are under way at the end are paid for, so they are awaited and recorded."""
    server = ProgramServer(gateway)
    try:
        yield server
    except (asyncio.CancelledError, KeyboardInterrupt):
        for call in server.calls:
            call.cancel()
        raise
    finally:
        await server.close()
        await asyncio.gather(*server.calls, return_exceptions=True)
