"""Takes the connections that come through a door, and hands each request to whoever answers for its process."""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from meta_harness.records.base import Json
from meta_harness.sandbox.gateway_socket import GatewaySocket, Visit

if TYPE_CHECKING:
    from meta_harness.gateway.service import Gateway

T = TypeVar("T")
Handle = Callable[[tuple[int, ...], Json, Callable[[], bool]], Awaitable[Json]]
"""From a process's lineage, its request, and a way to ask whether it has hung up, to the response."""
MOST_CONNECTIONS = 256


class GatewayServer:
    """Until somebody connects, this is one idle socket pair, and the HTTP code is not even imported."""

    def __init__(self, handle: Handle) -> None:
        self.gateway_socket = GatewaySocket()
        self._handle = handle
        self._loop = asyncio.get_running_loop()
        self._visits: dict[asyncio.Task[None], socket.socket] = {}
        self._open = True
        self._listen()

    def _listen(self) -> None:
        """Past the limit, clients wait at the door: the host's descriptors are not theirs to use up."""
        if self._open and len(self._visits) < MOST_CONNECTIONS:
            self._loop.add_reader(self.gateway_socket.fileno(), self._admit)
        elif self._open:
            self._loop.remove_reader(self.gateway_socket.fileno())

    def _admit(self) -> None:
        if visit := self.gateway_socket.accept():
            task = asyncio.create_task(self._serve(visit))
            self._visits[task] = visit.connection
            task.add_done_callback(self._part)
            self._listen()

    def _part(self, task: asyncio.Task[None]) -> None:
        self._visits.pop(task).close()
        self._listen()

    async def _serve(self, visit: Visit) -> None:
        from meta_harness.gateway.connection import Exchange, Unreadable
        from meta_harness.gateway.service import error

        exchange = Exchange(visit.connection)
        with suppress(OSError):
            try:
                if message := await exchange.request():
                    await exchange.respond(await self._handle(visit.lineage, message, exchange.abandoned))
            except Unreadable as why:
                await exchange.respond(error(400, str(why)))

    async def close(self) -> None:
        if self._open:
            self._open = False
            self._loop.remove_reader(self.gateway_socket.fileno())
            self.gateway_socket.close()
        for task in self._visits:
            task.cancel()
        await asyncio.gather(*self._visits, return_exceptions=True)


class Served:
    """A door behind which one gateway answers every process."""

    def __init__(self, gateway: "Gateway") -> None:
        self._gateway = gateway
        self._failure: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()
        self.calls: set[asyncio.Task[Json]] = set()
        self.server = GatewayServer(self._handle)
        self.gateway_socket = self.server.gateway_socket

    async def _handle(self, lineage: tuple[int, ...], message: Json, abandoned: Callable[[], bool]) -> Json:
        if not self._failure.done():
            call = asyncio.create_task(self._gateway.answer(message))
            self.calls.add(call)
            call.add_done_callback(self.calls.discard)
            try:
                return await asyncio.shield(call)
            except Exception as failure:
                if not self._failure.done():
                    self._failure.set_result(failure)
        return await asyncio.Future[Json]()

    async def until(self, work: Awaitable[T]) -> T:
        """The result of `work`, unless a call fails first through no fault of the client's: that is raised."""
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
async def serving(gateway: "Gateway") -> AsyncIterator[Served]:
    """Calls that are under way at the end are paid for, so their replies are awaited and recorded."""
    served, cancelled = Served(gateway), False
    try:
        yield served
    except (asyncio.CancelledError, KeyboardInterrupt):
        cancelled = True
        raise
    finally:
        await served.server.close()
        for call in served.calls if cancelled else ():
            call.cancel()
        await asyncio.gather(*served.calls, return_exceptions=True)
