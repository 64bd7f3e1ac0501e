"""`Ledger`, the one account for every role, which keeps a sweep within its budget."""

import asyncio
import time
from collections.abc import Callable, Mapping

from meta_harness.records.calls import Role, Spend
from meta_harness.records.errors import CapReached, TooExpensive
from meta_harness.records.settings import Budget

OUTSIZED_FACTOR = 10
USUAL_TOKENS = 5000
"""A harness's call is outsized if it reserves over `OUTSIZED_FACTOR` times both this and the largest so far."""


class Ledger:
    """A call reserves the most that it can cost before it is sent, and is settled at its real cost afterwards."""

    def __init__(
        self,
        budget: Budget,
        spent: Mapping[Role, Spend],
        elapsed: float,
        on_change: Callable[[Spend], None],
    ) -> None:
        self.budget = budget
        self.spent = dict(spent)
        self.total = sum(spent.values(), Spend())
        self.kept_back = Spend()
        """What a later stage needs, and the present one may not spend."""
        self.kept_from_proposer = Spend()
        """What the proposer has to leave on top of that, so that its drafts can be scored."""
        self.largest = Spend()
        """The largest reservation for a harness's call: that much must be free for the last one to fit."""
        self._in_flight: list[Spend] = []
        self._settled = asyncio.Event()
        self._began = time.monotonic() - elapsed
        self._on_change = on_change

    def elapsed(self) -> float:
        """Seconds that the sweep has run, over all resumes."""
        return time.monotonic() - self._began

    def broken_cap(self, more: Spend, *, kept_back: Spend | None = None) -> str | None:
        """Return the cap that spending `more` would pass, if any.

        A plan for a later stage gives its own `kept_back`, in place of what is held back and in flight now.
        """
        held = (self.kept_back, *self._in_flight) if kept_back is None else (kept_back,)
        for unit in ("usd", "tokens", "calls"):
            if (cap := getattr(self.budget, unit)) is not None and getattr(more, unit):
                claims = (self.total, more, *held)
                if sum(getattr(claim, unit) for claim in claims) > cap + 1e-12:
                    return f"budget.{unit}={cap:.10g}"
        return None

    async def reserve(self, role: Role, most: Spend) -> None:
        """Set `most` aside, or raise CapReached.

        Calls in flight usually cost less than they reserved, so a call that does not fit waits for them.
        """
        while cap := self._cap_against(role, most):
            if not self._in_flight:
                usual = max(self.largest.tokens, USUAL_TOKENS)
                outsized = role == "harness" and most.tokens > OUTSIZED_FACTOR * usual
                raise TooExpensive(cap) if outsized else CapReached(cap)
            self._settled.clear()
            await self._settled.wait()
        self._in_flight.append(most)
        if role == "harness":
            self.largest = max(self.largest, most, key=lambda spend: spend.tokens)

    def _cap_against(self, role: Role, most: Spend) -> str | None:
        if role != "proposer":
            return self.broken_cap(most)
        return self.broken_cap(most, kept_back=sum(self._in_flight, self.kept_back + self.kept_from_proposer))

    def settle(self, role: Role, reserved: Spend, cost: Spend) -> None:
        """Replace a reservation by the call's real cost."""
        self._in_flight.remove(reserved)
        self.spent[role] = self.spent.get(role, Spend()) + cost
        self.total += cost
        self._settled.set()
        self._on_change(self.total)
