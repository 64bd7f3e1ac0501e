"""The one path for a model call: name it, record it, and reuse its reply if the sweep already has it."""

import asyncio
import bisect
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from meta_harness.archive.reply_cache import Outcome, replays
from meta_harness.archive.trace import TraceWriter
from meta_harness.models.clients import ModelClient
from meta_harness.models.unlisted_text import unlisted_text
from meta_harness.records.base import digest, to_json
from meta_harness.records.calls import Message, Reply, Request, Spend, ToolSpec, Usage
from meta_harness.records.errors import Rejected
from meta_harness.records.events import Asked, CallFailed, Event, Logged, Replied


class Memory(Protocol):
    def recall(self, key: str) -> Outcome | None: ...

    def remember(self, key: str, path: Path, offset: int) -> None: ...


@dataclass
class Calls:
    """What all the scopes of a sweep share."""

    memory: Memory
    clock: Callable[[], float] = lambda: 0.0
    """Seconds that the sweep has run. A replay keeps no time."""
    _in_flight: dict[str, asyncio.Event] = field(default_factory=dict)

    @asynccontextmanager
    async def alone(self, key: str) -> AsyncIterator[None]:
        """Two candidates that ask the same thing at once must not both pay."""
        while key in self._in_flight:
            await self._in_flight[key].wait()
        self._in_flight[key] = asyncio.Event()
        try:
            yield
        finally:
            self._in_flight.pop(key).set()


@dataclass(frozen=True)
class _Earlier:
    key: str
    request: Request
    usage: Usage


class CallRecorder:
    """One item, learning step or proposer's iteration, in one trial: its calls, its events and its totals.

    `place` says which task and split this is. The candidate is no part of a call's key, and that is what
    lets candidates share replies. A `quiet` scope goes over ground that the trace already holds, and writes
    only what is new.
    """

    def __init__(
        self, calls: Calls, trace: TraceWriter, place: object, item: str, trial: int, *, quiet: bool = False
    ) -> None:
        self.item = item
        self.trial = trial
        self.quiet = quiet
        self.retry_rejected = False
        """For calls that are no part of a score: a refusal, other than for length, is then not final."""
        self.used = Spend()
        self.oddities = Counter[str]()
        self.logs: list[Logged] = []
        self._calls = calls
        self._trace = trace
        self._place = (place, item, trial)
        self._occurrences = Counter[str]()
        self._also_sent: set[str] = set()
        self._latest: dict[object, _Earlier] = {}

    def seed(self, sweep_seed: int) -> int:
        return int(digest([sweep_seed, self.item, self.trial])[:8], 16)

    def note(self, event: Event) -> None:
        if isinstance(event, Logged):
            # By branch, so that a scorer sees the same order whichever thread came first.
            bisect.insort(self.logs, event, key=lambda logged: logged.branch)
        if not self.quiet:
            self.write(event)

    def write(self, event: Event) -> None:
        stamp = {"item": self.item, "trial": self.trial, "at": round(self._calls.clock(), 3)}
        offset = self._trace.write(event.model_copy(update=stamp))
        if isinstance(event, Replied | CallFailed) and replays(event):
            self._calls.memory.remember(event.call, self._trace.path, offset)

    async def call(self, client: ModelClient, request: Request, branch: str = "") -> Reply:
        """Raises Rejected if the request is at fault, and Outage, ProviderDown or CapReached if not."""
        asked = digest([self._place, branch, request, *_as_ordered(request.tools, request.messages)])
        key = f"{client.identity[:6]}-{digest([asked, self._occurrences[asked]])[:24]}"
        self._occurrences[asked] += 1
        event, known = self._asked(key, branch, request), self.known(request, branch)
        async with self._calls.alone(key):
            outcome = self._calls.memory.recall(key)
            if isinstance(outcome, CallFailed) and self.retry_rejected and not outcome.too_long:
                outcome = None
            if outcome:
                self.note(event)
                self.note(outcome.model_copy(update={"call": key, **_REUSED[type(outcome)]}))
            else:
                self.write(event)
                outcome = await client.call(key, request, self.write, known)
        if isinstance(outcome, CallFailed):
            raise Rejected(outcome.error, too_long=outcome.too_long)
        self._latest[_conversation(request, branch)] = _Earlier(key, request, outcome.reply.usage)
        self.used += outcome.cost
        self.oddities.update(outcome.reply.oddities)
        return outcome.reply

    def _shared(self, request: Request, branch: str) -> tuple[_Earlier | None, int]:
        """The latest call of this branch, and how many leading messages the request has in common with it."""
        earlier = self._latest.get(_conversation(request, branch))
        if not earlier or (earlier.request.system, earlier.request.tools) != (request.system, request.tools):
            return None, 0
        if _as_ordered(earlier.request.tools, ()) != _as_ordered(request.tools, ()):
            return None, 0
        same = [
            ours == theirs and _as_ordered((), [ours]) == _as_ordered((), [theirs])
            for ours, theirs in zip(request.messages, earlier.request.messages, strict=False)
        ]
        return earlier, [*same, False].index(False)

    def _asked(self, key: str, branch: str, request: Request) -> Asked:
        earlier, shared = self._shared(request, branch)
        also_sent = tuple(text for text in unlisted_text(request) if text not in self._also_sent)
        self._also_sent.update(also_sent)
        asked = Asked(call=key, branch=branch, request=request, also_sent=also_sent)
        if not earlier or not shared:
            return asked
        rest = request.model_copy(update={"messages": request.messages[shared:], "system": "", "tools": ()})
        return asked.model_copy(update={"continues": earlier.key, "shared": shared, "request": rest})

    def known(self, request: Request, branch: str = "") -> tuple[int, int]:
        """When a request continues a conversation, the provider has counted its beginning already."""
        earlier, shared = self._shared(request, branch)
        return (
            (shared, earlier.usage.tokens) if earlier and shared == len(earlier.request.messages) else (0, 0)
        )


def _as_ordered(tools: Sequence[ToolSpec], messages: Sequence[Message]) -> list[str]:
    """Schemas and arguments as text. Hashes and `==` ignore the order of properties, and a model does not."""
    parts = [*(tool.parameters for tool in tools), *(c.arguments for m in messages for c in m.tool_calls)]
    return [to_json(part).decode() for part in parts]


def _conversation(request: Request, branch: str) -> object:
    """The gateway's clients name no branches, so their conversations are told apart by how they open."""
    return (branch, digest([request.system, request.tools, request.messages[:1]])) if request.wire else branch


_REUSED: dict[type[Event], dict[str, bool]] = {Replied: {"reused": True}, CallFailed: {}}
