"""`Throttle`, which limits how many calls to one model are in flight."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from meta_harness.models.base import Transient


class Throttle:
    """Limits the calls in flight. The limit is halved when the provider is overloaded, and grows with success."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._allowed = float(most)
        self._in_flight = 0
        self._halvings = 0
        self._queue: deque[asyncio.Future[None]] = deque()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        await self._acquire()
        halvings = self._halvings
        try:
            yield
        except Transient as failure:
            # Calls that were sent before the last halving say nothing about the limit since then.
            if failure.overloaded and halvings == self._halvings:
                self._allowed = max(1.0, self._allowed / 2)
                self._halvings += 1
            raise
        else:
            self._allowed = min(self._most, self._allowed + 1 / self._allowed)
        finally:
            self._release()

    async def _acquire(self) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._queue.append(turn)
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self._release()
            raise

    def _release(self) -> None:
        self._in_flight -= 1
        self._admit()

    def _admit(self) -> None:
        while self._queue and self._in_flight < int(self._allowed):
            if not (turn := self._queue.popleft()).cancelled():
                self._in_flight += 1
                turn.set_result(None)
