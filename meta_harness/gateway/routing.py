"""Tells which of a worker's jobs a request belongs to, by the process that it came from."""

import asyncio
from collections.abc import Awaitable, Callable

from meta_harness.gateway.server import GatewayServer
from meta_harness.records.base import Json

RequestHandler = Callable[[Json, Callable[[], bool]], Awaitable[Json]]
"""A job's way to take a request, given with a way to ask whether its client has hung up."""


class JobRouter:
    """Nothing that a client holds or sends is evidence: a fork copies it, and the code can forge it."""

    def __init__(self) -> None:
        self.by_process: dict[int, RequestHandler] = {}
        self._server = GatewayServer(self._handle)
        self.gateway_socket = self._server.gateway_socket
        self.close = self._server.close

    async def _handle(self, lineage: tuple[int, ...], message: Json, abandoned: Callable[[], bool]) -> Json:
        from meta_harness.gateway.service import error

        # A job says that it has started before it connects, but the host may not have read that yet.
        for _ in range(2):
            await asyncio.sleep(0)
        if desk := next((self.by_process[pid] for pid in lineage if pid in self.by_process), None):
            return await desk(message, abandoned)
        return error(400, "This process belongs to no item or learning step under way. Start it in `solve`.")
