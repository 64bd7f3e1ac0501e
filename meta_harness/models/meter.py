"""`MeteredClient`, the only way to a provider.

Each attempt waits for a free slot and for its turn at the account's pace, reserves its highest possible cost in
the ledger, is written to the trace, is sent, and is then settled at its real cost.
"""

import asyncio
import json
import random
import re
from contextlib import suppress
from dataclasses import replace

from meta_harness.models.base import Bill, BilledRejection, Provider, RateLimited, Transient
from meta_harness.models.clients import NO_PREFIX, CountedPrefix, ModelCall, WriteEvent
from meta_harness.models.image_files import blank_image
from meta_harness.models.images import (
    attached,
    images_in,
    ready_to_send,
    takes_images,
    typical_tokens,
)
from meta_harness.models.ledger import Ledger
from meta_harness.models.pace import Account, Throttle
from meta_harness.models.prices import Prices
from meta_harness.models.reservation import most_usage
from meta_harness.records.calls import Message, Reply, Request, Role, Spend, Usage, Wire
from meta_harness.records.errors import Outage, ProviderDown, Rejected
from meta_harness.records.events import CallFailed, Replied, Sent
from meta_harness.records.settings import ModelSettings
from meta_harness.runtime.images import hash_of, tag_of

FIRST_PAUSE, LONGEST_PAUSE, LONGEST_RETRY_AFTER = 0.5, 30.0, 120.0
PROBE = Request(messages=(Message(role="user", content="Say OK."),))
EMBEDDING_PROBE = PROBE.model_copy(update={"wire": Wire(format="embeddings", hash="", body={"input": "OK"})})
LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class ModelRefused(BilledRejection):
    """The proposer's model answered with a refusal. Unlike a harness's, that is no result, so it is not reused."""


class MeteredClient:
    """The `ModelClient` that reaches a provider. It keeps to the budget, and retries failures that may pass."""

    def __init__(
        self,
        provider: Provider,
        settings: ModelSettings,
        role: Role,
        ledger: Ledger,
        record_probe: WriteEvent,
        account: Account | None = None,
    ) -> None:
        """Clients that are given the same `account` share its pace."""
        self.settings = settings
        self.identity = settings.identity
        self.prices = Prices(settings)
        self.warm_up = provider.warm_up
        self._provider = provider
        self._role = role
        self._ledger = ledger
        self._record_probe = record_probe
        self._throttle = Throttle(settings.concurrency)
        self._account = account or Account(settings.kind)
        self._attempts_begun = 0
        self._latest_success = 0
        """Attempts are numbered as they begin. This is the highest number that has succeeded."""
        self._has_taken_images = False
        self._probe = PROBE
        self._probing = asyncio.Lock()
        self._down = asyncio.Event()
        self._why_down = ""

    async def send(self, call: ModelCall) -> Replied:
        """Raises Rejected if the request is at fault, and Outage, ProviderDown or CapReached if it is not."""
        call = replace(call, request=self._with_defaults(call.request))
        if call.request.images:
            call = await self._with_images_ready(call)
        begun_before = self._attempts_begun
        reservation = self.at_most(call.request, call.prefix)
        if call.request.wire and call.request.wire.format == "embeddings":
            self._probe = EMBEDDING_PROBE  # An embedding model answers nothing else.
        retries, rejected_before = 0, False
        while True:
            try:
                return await self._attempt(call, reservation)
            except Rejected as rejection:
                # A request that is called too long is itself at fault if the model has answered others.
                is_too_long = rejection.too_long and self._latest_success > 0
                if rejected_before or is_too_long or isinstance(rejection, ModelRefused):
                    _record_rejection(call, rejection)
                    raise
                # A refusal becomes a score, so first rule out a bad setting, a bad key and a passing fault.
                problem = f"{self.settings.name} refuses even a plain request: {rejection}"
                await self._require_working(self._attempts_begun, problem)
                if call.request.needs_images:
                    await self._require_taking_images(rejection)
                rejected_before = True
            except Transient as failure:
                if retries == self.settings.retries:
                    problem = f"{self.settings.name} failed {retries + 1} times running: {failure}"
                    await self._require_working(begun_before, problem)
                    raise Outage(problem) from None
                backoff = min(FIRST_PAUSE * 2**retries, LONGEST_PAUSE) * random.uniform(0.75, 1.25)
                await self._pause(max(backoff, min(failure.retry_after, LONGEST_RETRY_AFTER)))
                retries += 1

    def at_most(self, request: Request, prefix: CountedPrefix = NO_PREFIX) -> Spend:
        """Return the most that a request can cost."""
        most = most_usage(request, prefix, self.settings)
        return self.prices.at_most(most.input_tokens, most.output_tokens)

    def _with_defaults(self, request: Request) -> Request:
        """Fill in the model's length and temperature, and replace what UTF-8 cannot carry."""
        fields = {
            **request.model_dump(),
            "max_tokens": request.max_tokens or self.settings.max_tokens,
            "temperature": self.settings.temperature if request.temperature is None else request.temperature,
        }
        if request.wire:
            fields["wire"] = dict(request.wire)  # `model_dump` leaves out the body.
        text = json.dumps(fields, ensure_ascii=False)
        whole = Request.model_validate_json(LONE_SURROGATE.sub("\ufffd", text))
        return whole.model_copy(update={"images": request.images, "needs_images": request.needs_images})

    async def _with_images_ready(self, call: ModelCall) -> ModelCall:
        """A gateway client's images are sent as it gave them."""
        try:
            if not takes_images(self.settings, self._provider):
                failure = ProviderDown if call.request.needs_images else Rejected
                raise failure(f"The model {self.settings.name} takes no images.")
            if call.request.wire:
                return call
            request = await asyncio.to_thread(ready_to_send, call.request)
        except Rejected as rejection:
            _record_rejection(call, rejection)
            raise
        # Images that have moved to a message of their own shift the messages that were counted before.
        is_shifted = len(request.messages) != len(call.request.messages)
        return replace(call, request=request, prefix=NO_PREFIX if is_shifted else call.prefix)

    async def _attempt(self, call: ModelCall, reservation: Spend) -> Replied:
        """Send a request until the account's rate limits let it through."""
        while True:
            with suppress(RateLimited):
                async with self._throttle.slot():
                    return await self._send_in_turn(call, reservation)

    async def _send_in_turn(self, call: ModelCall, reservation: Spend) -> Replied:
        turn = await self._account.turn(self.settings.name, self._down)
        try:
            replied = await self._send_once(call, reservation)
        except RateLimited as refusal:
            if why := self._account.refused(turn, refusal):
                self._go_down(why)
                raise ProviderDown(why) from None
            raise
        self._account.answered(turn, replied.reply.rate_limits)
        return replied

    async def _send_once(self, call: ModelCall, reservation: Spend) -> Replied:
        await self._ledger.reserve(self._role, reservation)
        cost = Spend()
        try:
            if self._down.is_set():
                raise ProviderDown(self._why_down)
            call.record(Sent(call=call.key, role=self._role, reserved=reservation))
            self._attempts_begun += 1
            number = self._attempts_begun
            cost = reservation  # This is the charge if the attempt is cancelled on its way.
            try:
                reply = await self._complete(call)
            except (Transient, Rejected, ProviderDown) as failure:
                cost = self._cost_of_failure(failure, reservation)
                call.record(CallFailed(call=call.key, error=str(failure), cost=cost))
                if isinstance(failure, ProviderDown):
                    self._go_down(str(failure))
                raise
            cost = self._cost(Bill(reply.usage, reply.stated_usd))
            replied = Replied(call=call.key, reply=reply, cost=cost)
            call.record(replied)
            self._latest_success = max(self._latest_success, number)
            self._has_taken_images |= bool(call.request.images)
            return replied
        finally:
            self._ledger.settle(self._role, reservation, cost)

    async def _complete(self, call: ModelCall) -> Reply:
        seed = int(call.key[-8:], 16)
        reply = _with_usage(await self._provider.complete(call.request, seed), call.request)
        if self._role == "proposer" and reply.stop_reason == "refusal":
            why = reply.stop_detail or reply.text or "It gave no reason."
            message = f"{self.settings.name} answered with a refusal. {why[:500]}"
            raise ModelRefused(message, Bill(reply.usage, reply.stated_usd))
        return reply

    def _cost(self, bill: Bill) -> Spend:
        if bill.stated_usd is None:
            return self.prices.cost(bill.usage)
        return Spend(calls=1, tokens=bill.usage.tokens, usd=bill.stated_usd)

    def _cost_of_failure(self, failure: Exception, reservation: Spend) -> Spend:
        if isinstance(failure, Transient | BilledRejection) and failure.bill:
            return self._cost(failure.bill)
        return reservation if isinstance(failure, Transient) and failure.billed else Spend()

    async def _require_working(self, since: int, problem: str) -> None:
        """Raise ProviderDown unless an attempt later than number `since` has succeeded, or a probe does."""
        async with self._probing:
            if self._latest_success > since:
                return
            try:
                await self._send_probe(self._probe)
            except ModelRefused:
                return  # It has answered, so it works.
            except (Transient, Rejected):
                self._go_down(problem)
                raise ProviderDown(problem) from None

    async def _require_taking_images(self, rejection: Rejected) -> None:
        """Raise ProviderDown if the model refuses every image, so that no item is failed for that."""
        async with self._probing:
            if self._has_taken_images:
                return
            try:
                await self._send_probe(_image_probe())
            except Rejected:
                problem = f"The task has images, and {self.settings.name} takes none. Choose a vision model."
                self._go_down(f"{problem} ({rejection})")
                raise ProviderDown(self._why_down) from None
            except Transient as failure:
                raise Outage(f"{self.settings.name} refused an image, and then failed: {failure}") from None

    async def _send_probe(self, request: Request) -> None:
        probe = ModelCall(random.randbytes(12).hex(), self._with_defaults(request), self._record_probe)
        await self._attempt(probe, self.at_most(request))

    def _go_down(self, why: str) -> None:
        self._why_down = why
        self._down.set()

    async def _pause(self, seconds: float) -> None:
        """Wait before a retry. The wait ends early if another call finds that the provider is down."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._down.wait(), seconds)


def _record_rejection(call: ModelCall, rejection: Rejected) -> None:
    call.record(CallFailed(call=call.key, error=str(rejection), rejected=True, too_long=rejection.too_long))


def _image_probe() -> Request:
    image = blank_image()
    message = Message(role="user", content=f"{tag_of(hash_of(image))} Say OK.")
    return attached(Request(messages=(message,)), {hash_of(image): image}, are_needed=False)


def _with_usage(reply: Reply, request: Request) -> Reply:
    """Estimate four characters a token if the server reports no usage, so that the call does not look free."""
    if reply.usage.tokens:
        return reply
    asked = len(request.system) + sum(len(message.content) for message in request.messages)
    of_images = sum(map(typical_tokens, images_in(request)))
    usage = Usage(input_tokens=asked // 4 + 1 + of_images, output_tokens=len(reply.text) // 4 + 1)
    return reply.model_copy(update={"usage": usage, "ignored": (*reply.ignored, "usage (estimated)")})
