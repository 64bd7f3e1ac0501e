"""`Provider`, the protocol that each kind of model implements, and helpers for those that do."""

import importlib
import json
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

from meta_harness.records.calls import RateLimit, Reply, Request, Usage
from meta_harness.records.errors import Rejected
from meta_harness.records.settings import ModelSettings


class Provider(Protocol):
    """Makes single attempts at a model. Retries, the budget and the trace are not its concern."""

    def __init__(self, settings: ModelSettings) -> None:
        """Must be quick and make no call. Raises InputError if a key or a package is missing."""

    def warm_up(self) -> None:
        """Begin any slow import or loading, without waiting for it. Calls will follow soon."""

    async def complete(self, request: Request, seed: int) -> Reply:
        """Make one attempt; `max_tokens` is always set. Raises Transient, Rejected or ProviderDown."""

    async def close(self) -> None: ...


@dataclass(frozen=True)
class Bill:
    """What the provider counted for an attempt that gave no usable reply."""

    usage: Usage
    stated_usd: float | None = None


class Transient(Exception):
    """The attempt failed, but another may succeed."""

    def __init__(
        self,
        message: str,
        *,
        billed: bool = False,
        bill: Bill | None = None,
        overloaded: bool = False,
        retry_after: float = 0,
    ) -> None:
        super().__init__(message)
        self.billed = billed
        """The provider may have done the work, so the attempt is charged in full unless there is a `bill`."""
        self.bill = bill
        self.overloaded = overloaded
        """The provider has too many requests, so fewer should be sent at once."""
        self.retry_after = retry_after


class RateLimited(Transient):
    """The account is over one of its rate limits. All its calls wait, and that uses up no retries."""

    def __init__(
        self,
        message: str,
        *,
        bill: Bill | None = None,
        retry_after: float = 0,
        limits: tuple[RateLimit, ...] = (),
    ) -> None:
        super().__init__(message, bill=bill, retry_after=retry_after)
        self.limits = limits


class BilledRejection(Rejected):
    """The provider refused a request after it had done work that it charges for."""

    def __init__(self, message: str, bill: Bill | None, *, too_long: bool = False) -> None:
        super().__init__(message, too_long=too_long)
        self.bill = bill


def import_in_background(module: str) -> None:
    if module not in sys.modules:
        threading.Thread(target=importlib.import_module, args=[module], daemon=True).start()


def cut_at_stop(text: str, stop: tuple[str, ...]) -> str:
    """Drop the first stop sequence and what follows it, for providers that do not."""
    positions = [text.index(sequence) for sequence in stop if sequence and sequence in text]
    return text[: min(positions, default=len(text))]


def stopped(reply: Reply, stop: tuple[str, ...]) -> Reply:
    """Return the reply as it would be if the provider had applied every stop sequence."""
    text = cut_at_stop(reply.text, stop)
    if text == reply.text:
        return reply
    return reply.model_copy(update={"text": text, "stop_reason": "stop_sequence"})


def tool_arguments(text: str | dict[str, Any] | None) -> dict[str, Any]:
    """Parse a tool call's arguments. Any that are not a JSON object are passed on as text, for the tool to refuse."""
    if isinstance(text, dict):  # Some servers have parsed them already.
        return text
    with suppress(ValueError):
        if isinstance(arguments := json.loads(text or "{}", parse_constant=str), dict):
            return arguments
    return {"unparsed": text}


def stated_cost(usage: dict[str, Any]) -> float | None:
    """Read the dollars that a router states. With the user's own key, the model's maker charges on top."""
    upstream = (usage.get("cost_details") or {}).get("upstream_inference_cost") if usage.get("is_byok") else 0
    amounts = [usage.get("cost"), upstream]
    if all(isinstance(amount, int | float) and amount >= 0 for amount in amounts):
        return round(float(usage["cost"] + upstream), 12)
    return None
