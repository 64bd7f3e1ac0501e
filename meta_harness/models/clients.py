"""Who answers a call that has no recorded reply. Normally that is a meter."""

from dataclasses import dataclass
from typing import Protocol

from meta_harness.models.meter import MeteredClient, WriteEvent
from meta_harness.records.base import digest
from meta_harness.records.calls import Reply, Request, Spend
from meta_harness.records.events import Replied
from meta_harness.records.settings import ModelSettings


class ModelClient(Protocol):
    identity: str
    """Lines with the same identity may share replies."""

    async def call(
        self, key: str, request: Request, record: WriteEvent, known: tuple[int, int]
    ) -> Replied: ...


@dataclass(frozen=True)
class Frozen:
    """A model, and who answers for it."""

    client: ModelClient
    settings: ModelSettings


class Blank:
    """Every reply is empty. What a harness still scores, it scores without the model."""

    identity = digest("blank")

    async def call(self, key: str, request: Request, record: WriteEvent, known: tuple[int, int]) -> Replied:
        replied = Replied(call=key, reply=Reply(text=""), cost=Spend())
        record(replied)
        return replied


class Sampling:
    """The same model, never greedy: a vote among identical answers would be no control."""

    TEMPERATURE = 0.7

    def __init__(self, meter: MeteredClient) -> None:
        self.identity = digest([meter.identity, self.TEMPERATURE])
        self._meter = meter

    async def call(self, key: str, request: Request, record: WriteEvent, known: tuple[int, int]) -> Replied:
        temperature = self._meter.settings.temperature if request.temperature is None else request.temperature
        if temperature == 0:
            request = request.model_copy(update={"temperature": self.TEMPERATURE})
        return await self._meter.call(key, request, record, known)


class NotRecorded(Exception):
    """A replay made a request that the original run did not."""


class Offline:
    identity = digest("offline")

    async def call(self, key: str, request: Request, record: WriteEvent, known: tuple[int, int]) -> Replied:
        raise NotRecorded(key)
