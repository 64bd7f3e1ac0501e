"""The only way to a provider: wait for a slot, reserve, record the intent, call, record the result."""

import asyncio
import json
import random
import re
from collections.abc import Callable
from contextlib import suppress

from meta_harness.models.base import Provider, Transient
from meta_harness.models.ledger import Ledger
from meta_harness.models.prices import Prices
from meta_harness.models.throttle import Throttle
from meta_harness.records.base import to_json
from meta_harness.records.calls import Message, Reply, Request, Role, Spend, Usage, Wire
from meta_harness.records.errors import Outage, ProviderDown, Rejected
from meta_harness.records.events import CallFailed, Event, Replied, Sent
from meta_harness.records.settings import ModelSettings

WriteEvent = Callable[[Event], None]
FIRST_PAUSE, LONGEST_PAUSE, LONGEST_RETRY_AFTER = 0.5, 30.0, 120.0
PROBE = Request(messages=(Message(role="user", content="Say OK."),))
EMBEDDING_PROBE = PROBE.model_copy(update={"wire": Wire(format="embeddings", hash="", body={"input": "OK"})})
MEDIA = ("image", "image_url", "input_image", "document", "file", "input_file")
PICTURE = 5000
"""Tokens allowed for one, besides its bytes: a large picture may be a small file."""
HALF_PAIR = re.compile("[\ud800-\udfff]")


class MeteredClient:
    def __init__(
        self, model: Provider, settings: ModelSettings, role: Role, ledger: Ledger, record_probe: WriteEvent
    ) -> None:
        self.settings = settings
        self.identity = settings.identity
        self.prices = Prices(settings)
        self.warm_up = model.warm_up
        self._model = model
        self._role = role
        self._ledger = ledger
        self._record_probe = record_probe
        self._throttle = Throttle(settings.concurrency)
        self._begun = self._latest_success = 0
        """How many attempts have begun, and the number of the latest-begun that has succeeded."""
        self._probe = PROBE
        self._probing = asyncio.Lock()
        self._down = asyncio.Event()
        self._why_down = ""

    async def call(self, key: str, request: Request, record: WriteEvent, known: tuple[int, int]) -> Replied:
        """Get a reply, retrying what may pass. `known` is how many leading messages have how many tokens."""
        request, since = self._complete(request), self._begun
        most = self.at_most(request, known)
        if request.wire and request.wire.format == "embeddings":  # Such a model answers nothing else.
            self._probe = EMBEDDING_PROBE
        attempt, refused_before = 0, False
        while True:
            try:
                return await self._attempt(key, request, most, record)
            except Rejected as rejection:
                if refused_before or (rejection.too_long and self._latest_success):
                    record(
                        CallFailed(call=key, error=str(rejection), rejected=True, too_long=rejection.too_long)
                    )
                    raise
                # A refusal becomes a score, so first rule out a bad setting, a bad key and a passing fault.
                refuses = f"{self.settings.name} refuses even a plain request: {rejection}"
                await self._require_working(self._begun, refuses)
                refused_before = True
            except Transient as failure:
                if attempt == self.settings.retries:
                    gave_up = f"{self.settings.name} failed {attempt + 1} times running: {failure}"
                    await self._require_working(since, gave_up)
                    raise Outage(gave_up) from None
                pause = min(FIRST_PAUSE * 2**attempt, LONGEST_PAUSE) * random.uniform(0.75, 1.25)
                await self._pause(max(pause, min(failure.retry_after, LONGEST_RETRY_AFTER)))
                attempt += 1

    def at_most(self, request: Request, known: tuple[int, int]) -> Spend:
        """No tokenizer makes more tokens than there are bytes. Templates add some, and more for tools."""
        messages, tokens = known
        rest = request.messages[messages:] if messages else (request,)
        size = sum(len(to_json(part.model_dump(exclude_defaults=True))) for part in rest)
        prompt = tokens + size + (1024 if request.tools else 128)
        output = request.max_tokens or self.settings.max_tokens
        if wire := request.wire:
            # The readable form leaves out fields that are sent all the same.
            unread = len(to_json(wire.body)) - _known_bytes(request, messages) - size
            prompt += max(unread, len(to_json(wire.options)))
            prompt += PICTURE * sum(_pictures(list(m.blocks)) for m in request.messages[messages:])
            output *= 0 if wire.format == "embeddings" else int(wire.body.get("n", 1))
        return self.prices.at_most(prompt, output)

    def _complete(self, request: Request) -> Request:
        """Fill in the defaults, and replace what UTF-8 cannot carry."""
        fields = {
            **request.model_dump(),
            "max_tokens": request.max_tokens or self.settings.max_tokens,
            "temperature": self.settings.temperature if request.temperature is None else request.temperature,
        }
        if request.wire:
            fields["wire"] = dict(request.wire)
        return Request.model_validate_json(HALF_PAIR.sub("\ufffd", json.dumps(fields, ensure_ascii=False)))

    async def _attempt(self, key: str, request: Request, most: Spend, record: WriteEvent) -> Replied:
        async with self._throttle.slot():
            await self._ledger.reserve(self._role, most)
            cost = Spend()
            try:
                if self._down.is_set():
                    raise ProviderDown(self._why_down)
                record(Sent(call=key, role=self._role, reserved=most))
                self._begun += 1
                cost, number = most, self._begun
                try:
                    reply = _counted(await self._model.complete(request, int(key[-8:], 16)), request)
                except (Transient, Rejected, ProviderDown) as failure:
                    cost = most if isinstance(failure, Transient) and failure.billed else Spend()
                    record(CallFailed(call=key, error=str(failure), cost=cost))
                    if isinstance(failure, ProviderDown):
                        self._go_down(str(failure))
                    raise
                cost = self.prices.cost(reply.usage)
                replied = Replied(call=key, reply=reply, cost=cost)
                record(replied)
                self._latest_success = max(self._latest_success, number)
                return replied
            finally:
                self._ledger.settle(self._role, most, cost)

    async def _require_working(self, since: int, otherwise: str) -> None:
        """Raise ProviderDown unless an attempt later than number `since` has succeeded, or a probe does."""
        async with self._probing:
            if self._latest_success > since:
                return
            probe, most = self._complete(self._probe), self.at_most(self._probe, (0, 0))
            try:
                await self._attempt(random.randbytes(12).hex(), probe, most, self._record_probe)
            except (Transient, Rejected):
                self._go_down(otherwise)
                raise ProviderDown(otherwise) from None

    def _go_down(self, why: str) -> None:
        self._why_down = why
        self._down.set()

    async def _pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._down.wait(), seconds)


def _known_bytes(request: Request, messages: int) -> int:
    """The least that a body spends on its leading messages, and on the system prompt and tools before them."""
    if not messages:
        return 0
    parts: list[object] = [request.system, *((tool.description, tool.parameters) for tool in request.tools)]
    for message in request.messages[:messages]:
        parts += [message.content, *message.blocks, *(call.arguments for call in message.tool_calls)]
    texts = (json.dumps(part, ensure_ascii=False, separators=(",", ":")) for part in parts)
    return sum(len(text.encode(errors="replace")) for text in texts)


def _pictures(part: object) -> int:
    if isinstance(part, dict):
        return (part.get("type") in MEDIA) + _pictures(list(part.values()))
    return sum(map(_pictures, part)) if isinstance(part, list) else 0


def _counted(reply: Reply, request: Request) -> Reply:
    """A server that reports no usage must not look free: estimate four characters a token, and say so."""
    if reply.usage.tokens:
        return reply
    asked = len(request.system) + sum(len(message.content) for message in request.messages)
    usage = Usage(input_tokens=asked // 4 + 1, output_tokens=len(reply.text) // 4 + 1)
    return reply.model_copy(update={"usage": usage, "ignored": (*reply.ignored, "usage (estimated)")})
