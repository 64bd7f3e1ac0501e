"""`CallRecorder`, which every model call goes through: it is named, recorded, and reused if it is known."""

import asyncio
import bisect
import json
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from meta_harness.archive.repeats import ComparableRequest, RequestShortener
from meta_harness.archive.reply_cache import Outcome, is_reusable
from meta_harness.archive.trace import TraceWriter
from meta_harness.models.clients import NO_PREFIX, CountedPrefix, ModelCall, ModelClient
from meta_harness.records.base import digest, to_json
from meta_harness.records.calls import Block, Reply, Request, Spend, Usage
from meta_harness.records.errors import Rejected
from meta_harness.records.events import CallFailed, Event, Logged, ModelSwapped, Replied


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
    keep_image: Callable[[str, bytes], None] = lambda image_hash, data: None
    """Stores an image that a trace has the tag of. A replay keeps none."""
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
    request: ComparableRequest
    usage: Usage


def derive_seed(sweep_seed: int, item: str, trial: int) -> int:
    """Return the random seed of one item or learning step in one trial."""
    return int(digest([sweep_seed, item, trial])[:8], 16)


class CallRecorder:
    """Records the calls and events of one item, learning step or proposer's iteration, in one trial.

    A call's key begins with the model's identity. The rest is a hash of `namespace` (the task's `run_hash`, or None
    outside a task), the item, the trial, the branch, the request, and how often that request has been made before.
    The candidate is no part of it, so candidates share replies.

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
        self.used_by_model: dict[str, Spend] = {}
        self.has_used_gateway = False
        self.oddities = Counter[str]()
        self.logs: list[Logged] = []
        self._calls = calls
        self._trace = trace
        self._namespace = namespace
        self._occurrences = Counter[str]()
        self._also_sent: set[str] = set()
        self._swaps: set[str] = set()
        self._blocks_by_model: list[tuple[str, tuple[Block, ...]]] = []
        self._shorteners: dict[str, RequestShortener] = {}
        """By branch."""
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
        if is_reusable(event):
            self._calls.replies.remember(event.call, self._trace.path, offset)

    async def call(self, client: ModelClient, request: Request, branch: str = "") -> Reply:
        """Return the recorded reply to a request, or else have the client send it.

        Raises Rejected if the request is at fault, and Outage, ProviderDown or CapReached if it is not.
        """
        new = ComparableRequest(request)
        key = self._next_key(client, new, branch)
        conversation = _conversation(request, branch)
        async with self._calls.lock(key):
            if outcome := self._recall(key):
                if not self.quiet:
                    self._write_request(key, new, branch)
                    self.write(outcome)
            else:
                self._write_request(key, new, branch)
                prefix = self._counted_prefix(new, conversation)
                outcome = await client.send(ModelCall(key, request, self.write, prefix))
        if isinstance(outcome, CallFailed):
            raise Rejected(outcome.error, too_long=outcome.too_long)
        reply = outcome.reply
        self._latest_by_conversation[conversation] = _EarlierCall(new, reply.usage)
        self.used += outcome.cost
        self.has_used_gateway |= bool(request.wire)
        name = client.settings.name
        self.used_by_model[name] = self.used_by_model.get(name, Spend()) + outcome.cost
        if reply.blocks:
            self._blocks_by_model.append((request.model, reply.blocks))
        self.oddities.update(reply.oddities)
        return reply

    def note_swap(self, named: str, answered_by: str) -> None:
        if named != answered_by and named not in self._swaps:
            self._swaps.add(named)
            self.note(ModelSwapped(named=named, answered_by=answered_by))

    def without_foreign_blocks(self, request: Request) -> Request:
        """Drop the thinking of another model from a conversation, since only its author accepts it back."""
        if not (foreign := [blocks for model, blocks in self._blocks_by_model if model != request.model]):
            return request
        messages = (
            m.model_copy(update={"blocks": ()}) if m.blocks in foreign else m for m in request.messages
        )
        return request.model_copy(update={"messages": tuple(messages)})

    def counted_prefix(self, request: Request, branch: str = "") -> CountedPrefix:
        """Return the part of a request that the provider has counted, if it continues a conversation."""
        return self._counted_prefix(ComparableRequest(request), _conversation(request, branch))

    def _counted_prefix(self, new: ComparableRequest, conversation: object) -> CountedPrefix:
        earlier = self._latest_by_conversation.get(conversation)
        if not earlier:
            return NO_PREFIX
        shared = new.shared_with(earlier.request)
        continues_earlier = shared > 0 and shared == len(earlier.request.messages)
        return CountedPrefix(shared, earlier.usage.tokens) if continues_earlier else NO_PREFIX

    def _next_key(self, client: ModelClient, new: ComparableRequest, branch: str) -> str:
        place = (self._namespace, self.item, self.trial)
        request_hash = digest([place, branch, new.fields, *_in_written_order(new.request)])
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

    def _write_request(self, key: str, new: ComparableRequest, branch: str) -> None:
        """Write a request without what this recorder has written already."""
        for image_hash, data in new.request.images.items():
            self._calls.keep_image(image_hash, data)
        also_sent = tuple(text for text in _unlisted_text(new.request) if text not in self._also_sent)
        self._also_sent.update(also_sent)
        shortener = self._shorteners.setdefault(branch, RequestShortener(branch))
        self.write(shortener.event_for(key, new).model_copy(update={"also_sent": also_sent}))


def _in_written_order(request: Request) -> list[str]:
    """Return schemas and arguments as text. A hash ignores the order of properties, but models do not."""
    schemas = [tool.parameters for tool in request.tools]
    arguments = [call.arguments for message in request.messages for call in message.tool_calls]
    return [to_json(part).decode() for part in schemas + arguments]


def _conversation(request: Request, branch: str) -> object:
    """Name a request's conversation. Gateway clients have no branches, so theirs differ by how they open."""
    if request.wire:
        return branch, request.model, digest([request.system, request.tools, request.messages[:1]])
    return branch, request.model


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
