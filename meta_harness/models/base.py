"""What a model back end has to offer."""

import importlib
import json
import sys
import threading
from contextlib import suppress
from typing import Any, Protocol

from meta_harness.records.calls import Reply, Request
from meta_harness.records.settings import ModelSettings


class Provider(Protocol):
    def __init__(self, settings: ModelSettings) -> None:
        """Quick, and makes no call. Raises InputError if a key or a package is missing."""

    def warm_up(self) -> None:
        """Calls are coming: begin any slow import or loading, without waiting for it."""

    async def complete(self, request: Request, seed: int) -> Reply:
        """One attempt, with `max_tokens` filled in. Raises Transient, Rejected or ProviderDown."""

    async def close(self) -> None: ...


class Transient(Exception):
    """The attempt failed, and another may not."""

    def __init__(
        self, message: str, *, billed: bool = False, crowded: bool = False, retry_after: float = 0
    ) -> None:
        super().__init__(message)
        self.billed = billed
        """The provider may have done the work, so the attempt is charged in full."""
        self.crowded = crowded
        self.retry_after = retry_after


def import_in_background(module: str) -> None:
    if module not in sys.modules:
        threading.Thread(target=importlib.import_module, args=[module], daemon=True).start()


def cut_at_stop(text: str, stop: tuple[str, ...]) -> str:
    """For back ends that do not drop a stop sequence and what follows it."""
    return text[: min((text.index(s) for s in stop if s and s in text), default=len(text))]


def tool_arguments(text: str | None) -> dict[str, Any]:
    """Arguments that are not a JSON object go to the tool as they are, so that it can say so."""
    with suppress(ValueError):
        if isinstance(arguments := json.loads(text or "{}", parse_constant=str), dict):
            return arguments
    return {"unparsed": text}
