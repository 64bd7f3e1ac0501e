"""`Provider`, the protocol that each kind of model implements, and helpers for those that do."""

import importlib
import json
import sys
import threading
from contextlib import suppress
from typing import Any, Protocol

from meta_harness.records.calls import Reply, Request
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


class Transient(Exception):
    """The attempt failed, but another may succeed."""

    def __init__(
        self, message: str, *, billed: bool = False, overloaded: bool = False, retry_after: float = 0
    ) -> None:
        super().__init__(message)
        self.billed = billed
        """The provider may have done the work, so the attempt is charged in full."""
        self.overloaded = overloaded
        """The provider has too many requests, so fewer should be sent at once."""
        self.retry_after = retry_after


def import_in_background(module: str) -> None:
    if module not in sys.modules:
        threading.Thread(target=importlib.import_module, args=[module], daemon=True).start()


def cut_at_stop(text: str, stop: tuple[str, ...]) -> str:
    """Drop the first stop sequence and what follows it, for providers that do not."""
    positions = [text.index(sequence) for sequence in stop if sequence and sequence in text]
    return text[: min(positions, default=len(text))]


def tool_arguments(text: str | None) -> dict[str, Any]:
    """Parse a tool call's arguments. Any that are not a JSON object are passed on as text, for the tool to refuse."""
    with suppress(ValueError):
        if isinstance(arguments := json.loads(text or "{}", parse_constant=str), dict):
            return arguments
    return {"unparsed": text}
