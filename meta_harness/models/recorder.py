"""`CallRecorder`, which every model call goes through: it is named, recorded, and reused if it is known."""

import asyncio
import bisect
import json
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from meta_harness.archive.reply_cache import Outcome, is_reusable
from meta_harness.archive.trace import TraceWriter
from meta_harness.models.clients import NO_PREFIX, CountedPrefix, ModelCall, ModelClient
from meta_harness.records.base import digest, to_json
from meta_harness.records.calls import Message, Reply, Request, Spend, ToolSpec, Usage
from meta_harness.records.errors import Rejected
from meta_harness.records.events import Asked, CallFailed, Event, Logged, Replied


class ReplyIndex(Protocol):
    """Finds the recorded outcome of a call. A sweep uses a `ReplyCache`, and a replay a `Recording`."""

    def recall(self, key: str) -> Outcome | None: ...

    def remember(self, key: str, path: Path, offset: int) -> None: ...


@dataclass
class CallStore:
    """What all the recorders of a sweep share: the recorded replies, the clock and the calls in flight."""

    replies: ReplyIndex
    clock: Callable[[], float] = lambda: 0.0
    """Seconds that the sweep has run. A replay keeps no time."""
    _in_flight: dict[str, asyncio.Event] = field(default_factory=dict)

    @asynccontextmanager
    async def lock(self, key: str) -> AsyncIterator[None]:
        """Let one caller at a time work on a key, so that two who ask the same thing do not both pay."""
        while key in self._in_flight:
            await self._in_flight[key].wait()
        self._in_flight[key] = asyncio.Event()
        try:
            yield
        finally:
            self._in_flight.pop(key).set()


@dataclass(frozen=True)
class _EarlierCall:
    key: str
    request: Request
    usage: Usage


def derive_seed(sweep_seed: int, item: str, trial: int) -> int:
    """Return the random seed of one item or learning step in one trial."""
    return int(digest([sweep_seed, item, trial])[:8], 16)


class CallRecorder:
    """Records the calls and events of one item, learning step or proposer's iteration, in one trial.

    A call's key is a hash of `namespace` (the task's `run_hash`, or None outside a task), the item, the trial,
    the branch, the request, and how often that request has been made before. The candidate is no part of it, so
    candidates share replies.
    A `quiet` recorder repeats work that the trace already holds, and writes only the calls that are new.
    """

    def __init__(
        self,
        calls: CallStore,
        trace: TraceWriter,
        namespace: object,
        item: str,
        trial: int,
        *,
        quiet: bool = False,
    ) -> None:
        self.item = item
        self.trial = trial
        self.quiet = quiet
        self.retry_rejected = False
        """Whether to send a request again that was refused, other than for length. It stays false for scored calls."""
        self.used = Spend()
        self.oddities = Counter[str]()
        self.logs: list[Logged] = []
        self._calls = calls
        self._trace = trace
        self._namespace = namespace
        self._occurrences = Counter[str]()
        self._also_sent: set[str] = set()
        self._latest_by_conversation: dict[object, _EarlierCall] = {}

    def for_repeat(self) -> "CallRecorder":
        """Return a new, quiet recorder for doing the same work again."""
        return CallRecorder(self._calls, self._trace, self._namespace, self.item, self.trial, quiet=True)

    def seed(self, sweep_seed: int) -> int:
        return derive_seed(sweep_seed, self.item, self.trial)

    def note(self, event: Event) -> None:
        """Write an event unless this recorder is quiet. Log entries are also kept for the scorer."""
        if isinstance(event, Logged):
            # They are sorted by branch, so that a scorer sees the same order whichever thread came first.
            bisect.insort(self.logs, event, key=lambda logged: logged.branch)
        if not self.quiet:
            self.write(event)

    def write(self, event: Event) -> None:
        """Write an event to the trace, even if this recorder is quiet."""
        stamp = {"item": self.item, "trial": self.trial, "at": round(self._calls.clock(), 3)}
        offset = self._trace.write(event.model_copy(update=stamp))
        if isinstance(event, Replied | CallFailed) and is_reusable(event):
            self._calls.replies.remember(event.call, self._trace.path, offset)

    async def call(self, client: ModelClient, request: Request, branch: str = "") -> Reply:
        """Return the recorded reply to a request, or else have the client send it.

        Raises Rejected if the request is at fault, and Outage, ProviderDown or CapReached if it is not.
        """
        key = self._next_key(client, request, branch)
        asked = self._asked_event(key, branch, request)
        call = ModelCall(key, request, self.write, self.counted_prefix(request, branch))
        async with self._calls.lock(key):
            if outcome := self._recall(key):
                self.note(asked)
                self.note(outcome)
            else:
                self.write(asked)
                outcome = await client.send(call)
        if isinstance(outcome, CallFailed):
            raise Rejected(outcome.error, too_long=outcome.too_long)
        reply = outcome.reply
        self._latest_by_conversation[_conversation(request, branch)] = _EarlierCall(key, request, reply.usage)
        self.used += outcome.cost
        self.oddities.update(reply.oddities)
        return reply

    def counted_prefix(self, request: Request, branch: str = "") -> CountedPrefix:
        """Return the part of a request that the provider has counted, if it continues a conversation."""
        earlier, shared = self._shared_with_latest(request, branch)
        if earlier and shared == len(earlier.request.messages):
            return CountedPrefix(shared, earlier.usage.tokens)
        return NO_PREFIX

    def _next_key(self, client: ModelClient, request: Request, branch: str) -> str:
        place = (self._namespace, self.item, self.trial)
        request_hash = digest([place, branch, request, *_in_written_order(request.tools, request.messages)])
        occurrence = self._occurrences[request_hash]
        self._occurrences[request_hash] += 1
        return f"{client.identity[:6]}-{digest([request_hash, occurrence])[:24]}"

    def _recall(self, key: str) -> Outcome | None:
        outcome = self._calls.replies.recall(key)
        if isinstance(outcome, Replied):
            return outcome.model_copy(update={"call": key, "reused": True})
        if outcome is None or (self.retry_rejected and not outcome.too_long):
            return None
        return outcome.model_copy(update={"call": key})

    def _shared_with_latest(self, request: Request, branch: str) -> tuple[_EarlierCall | None, int]:
        """Return the conversation's latest call, and how many leading messages the request shares with it."""
        earlier = self._latest_by_conversation.get(_conversation(request, branch))
        if not earlier or (earlier.request.system, earlier.request.tools) != (request.system, request.tools):
            return None, 0
        if _in_written_order(earlier.request.tools, ()) != _in_written_order(request.tools, ()):
            return None, 0
        shared = 0
        for ours, theirs in zip(request.messages, earlier.request.messages, strict=False):
            if ours != theirs or _in_written_order((), [ours]) != _in_written_order((), [theirs]):
                break
            shared += 1
        return earlier, shared

    def _asked_event(self, key: str, branch: str, request: Request) -> Asked:
        """Return the request as the trace holds it, without what an earlier call has written already."""
        earlier, shared = self._shared_with_latest(request, branch)
        also_sent = tuple(text for text in _unlisted_text(request) if text not in self._also_sent)
        self._also_sent.update(also_sent)
        asked = Asked(call=key, branch=branch, request=request, also_sent=also_sent)
        if not earlier or not shared:
            return asked
        rest = request.model_copy(update={"messages": request.messages[shared:], "system": "", "tools": ()})
        return asked.model_copy(update={"continues": earlier.key, "shared": shared, "request": rest})


def _in_written_order(tools: Sequence[ToolSpec], messages: Sequence[Message]) -> list[str]:
    """Return schemas and arguments as text. Hashes and `==` ignore the order of properties, but models do not."""
    schemas = [tool.parameters for tool in tools]
    arguments = [call.arguments for message in messages for call in message.tool_calls]
    return [to_json(part).decode() for part in schemas + arguments]


def _conversation(request: Request, branch: str) -> object:
    """Name a request's conversation. Gateway clients have no branches, so theirs differ by how they open."""
    if request.wire:
        return branch, digest([request.system, request.tools, request.messages[:1]])
    return branch


NOT_PROMPT = frozenset(
    {"type", "role", "status", "id", "cache_control"}
    | {"metadata", "client_metadata", "user", "safety_identifier", "prompt_cache_key"}
)
"""Fields that give a request its structure or name its sender. No model reads their values."""


def _unlisted_text(request: Request) -> list[str]:
    """Return the text in a gateway request's body that its readable form, which the trace holds, leaves out."""
    if not request.wire:
        return []
    listed = set(_strings(request.model_dump(), skip=frozenset()))
    missing = [text for text in _strings(request.wire.body, skip=NOT_PROMPT) if text not in listed]
    if not missing:
        return []
    # The readable form joins a message's parts, so a part may be listed inside a longer text.
    joined = "\0".join([request.system, *(message.content for message in request.messages)])
    return [text for text in dict.fromkeys(missing) if text not in joined]


def _strings(value: object, skip: frozenset[str]) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _strings(part, skip)
    elif isinstance(value, dict):
        for name, part in value.items():
            if name not in skip:
                yield from _strings(_parsed(part) if name == "arguments" else part, skip)


def _parsed(arguments: object) -> object:
    """A tool call's arguments are JSON text in OpenAI's formats. A key that is repeated keeps every value."""
    if not isinstance(arguments, str):
        return arguments
    try:
        return json.loads(arguments, object_pairs_hook=lambda pairs: [value for _, value in pairs])
    except (ValueError, RecursionError):
        return arguments
