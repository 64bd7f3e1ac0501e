"""Decides when a call may be sent.

An `Account` keeps all its calls within its rate limits, which are learned from headers and from refusals. A
`Throttle` limits how many calls to one model are in flight.

Calls go at once while the provider has room for them, because an even pace would waste the burst that it allows.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from meta_harness.models.base import RateLimited, Transient
from meta_harness.records.calls import RateLimit

FIRST_WAIT, LONGEST_WAIT = 0.5, 4.0
"""The seconds to wait after a refusal that states no wait. They double while refusals go on."""
WIDEST_GAP, GAP_FACTOR = 0.25, 0.75
"""After a wait, calls start this many seconds apart and then ever closer, so that few meet the next refusal."""
PATIENCE = 300.0
"""An account that lets no call through for this many seconds counts as down."""
NOTICE_AFTER = 1.0
MINUTE = 60.0


@dataclass(frozen=True)
class Turn:
    """Says which pace let a call go, and when. Each pace numbers its calls from 1."""

    model: str
    pace: "Pace"
    number: int
    at: float


@dataclass(frozen=True)
class _StatedLimit:
    """The limit on requests, as the provider stated it in its response to the call of `turn`."""

    turn: Turn
    requests: RateLimit


def _now() -> float:
    return asyncio.get_running_loop().time()


class Pace:
    """Says when the next call may be sent, under one set of limits."""

    def __init__(self) -> None:
        self.queue = asyncio.Lock()
        self.reason = ""
        """Why calls have to wait, in the provider's terms."""
        self._sent = 0
        self._not_before = 0.0
        self._gap = 0.0
        self._stated: _StatedLimit | None = None
        """The newest statement of the limit."""
        self._sent_at_refusal = 0
        self._refused_since: float | None = None
        self._wait = FIRST_WAIT

    def delay(self) -> float:
        """Return the seconds until the next call may go. A stated limit is taken to refill evenly."""
        ready = self._not_before
        if self._stated:
            turn, stated = self._stated.turn, self._stated.requests
            missing = self._sent - turn.number + 1 - stated.remaining
            refill = (stated.limit - stated.remaining) / stated.reset if stated.reset else 0
            ready = max(ready, turn.at + missing / max(refill, stated.limit / MINUTE))
        return ready - _now()

    def take(self, model: str) -> Turn:
        self._sent += 1
        self._not_before = _now() + self._gap
        self._gap = self._gap * GAP_FACTOR if self._gap > 0.001 else 0
        return Turn(model, self, self._sent, _now())

    def learn(self, turn: Turn, limits: tuple[RateLimit, ...]) -> None:
        turn = turn if turn.pace is self else Turn(turn.model, self, self._sent, turn.at)
        for stated in limits:
            is_newest = not self._stated or turn.number >= self._stated.turn.number
            if stated.unit == "requests" and is_newest:
                self._stated = _StatedLimit(turn, stated)
        if scarcest := min(limits, key=lambda stated: stated.remaining / stated.limit, default=None):
            period = " a minute" if scarcest.reset <= MINUTE + 2 else ""
            self.reason = f"{scarcest.limit:,.0f} {scarcest.unit}{period}"

    def answered(self) -> None:
        self._refused_since = None
        self._wait = FIRST_WAIT

    def refused(self, turn: Turn, refusal: RateLimited) -> float:
        """Make every call wait. Return the seconds from the first refusal in a row to the end of that wait."""
        now = _now()
        # A call that was sent before the last refusal came back says nothing about the time since then.
        is_new_refusal = turn.pace is not self or turn.number > self._sent_at_refusal
        if self._refused_since is None:
            self._refused_since = now
            # With no wait stated, the limit may be on the calls in flight. Later refusals have few in flight.
            refusal.overloaded = is_new_refusal and not refusal.retry_after
        wait = refusal.retry_after or (self._wait if is_new_refusal else 0)
        if is_new_refusal:
            self._sent_at_refusal = self._sent
            self._wait = min(2 * self._wait, LONGEST_WAIT)
            self._gap = min(WIDEST_GAP, wait / 2)
        self._not_before = max(self._not_before, now + wait)
        return self._not_before - self._refused_since


class Account:
    """The calls that use one key at one address. They share a pace, whatever their role.

    Models for which the provider states different limits are limited apart, so each such set has its own pace.
    """

    def __init__(self, name: str, say: Callable[[str], None] = lambda text: None) -> None:
        self._name = name
        self._say = say
        self._first = Pace()
        self._by_limits: dict[object, Pace] = {}
        self._by_model: dict[str, Pace] = {}
        self._latest_refusal = ""
        self._waited = 0.0

    async def turn(self, model: str, give_up: asyncio.Event) -> Turn:
        """Wait until a call may be sent, or until `give_up` is set."""
        pace = self._by_model.get(model, self._first)
        async with pace.queue:
            while (delay := pace.delay()) > 0 and not give_up.is_set():
                # A reply that arrives meanwhile may show that there is room sooner.
                step = min(delay, NOTICE_AFTER)
                self._count_wait(step, pace)
                with suppress(TimeoutError):
                    await asyncio.wait_for(give_up.wait(), step)
            return pace.take(model)

    def answered(self, turn: Turn, limits: tuple[RateLimit, ...]) -> None:
        turn.pace.answered()
        self._learn(turn, limits).answered()

    def refused(self, turn: Turn, refusal: RateLimited) -> str | None:
        """Slow down after a refusal. If waiting is of no use, return why."""
        self._latest_refusal = str(refusal)
        pace = self._learn(turn, refusal.limits)
        seconds = pace.refused(turn, refusal)
        if seconds <= PATIENCE:
            return None
        return (
            f"The rate limit at {self._name} lets no call to {turn.model} through for {seconds / MINUTE:.0f} "
            f"minutes or more. Go on later, or have the limit raised. {refusal}"
        )

    def _learn(self, turn: Turn, limits: tuple[RateLimit, ...]) -> Pace:
        """Note the limits that a response stated, and return the pace that its model now has."""
        if limits and turn.model not in self._by_model:
            sizes = tuple((stated.unit, stated.limit) for stated in limits)
            new = Pace() if self._by_limits else self._first
            self._by_model[turn.model] = self._by_limits.setdefault(sizes, new)
        pace = self._by_model.get(turn.model, self._first)
        pace.learn(turn, limits)
        return pace

    def _count_wait(self, seconds: float, pace: Pace) -> None:
        """Say once why the work is slow."""
        if self._waited < NOTICE_AFTER <= self._waited + seconds:
            limit = f" of {pace.reason}." if pace.reason else f". {self._latest_refusal}"
            self._say(f"Calls to {self._name} are waiting for this account's rate limit{limit}")
        self._waited += seconds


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
