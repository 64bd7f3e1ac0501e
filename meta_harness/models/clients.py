"""`ModelClient`, the clients of a sweep, and the clients that stand in for a real model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Generic, Protocol, TypeVar

from meta_harness.records.base import digest
from meta_harness.records.calls import Reply, Request, Spend
from meta_harness.records.events import Event, Replied
from meta_harness.records.settings import ModelSettings

WriteEvent = Callable[[Event], None]


@dataclass(frozen=True)
class CountedPrefix:
    """The leading messages of a request whose tokens the provider has counted in an earlier call."""

    messages: int = 0
    tokens: int = 0


NO_PREFIX = CountedPrefix()


@dataclass(frozen=True)
class ModelCall:
    """A request that has no recorded reply, on its way from the recorder to a client."""

    key: str
    """The call's key, which the trace stores as `call`."""
    request: Request
    record: WriteEvent
    """Writes an event to the caller's trace."""
    prefix: CountedPrefix = NO_PREFIX


class ModelClient(Protocol):
    """Sends a request to a model and returns its reply. `MeteredClient` is the one that reaches a provider."""

    settings: ModelSettings
    identity: str
    """A hash of what decides the replies. Clients with the same identity share recorded replies."""

    async def send(self, call: ModelCall) -> Replied:
        """Get the reply, write it to the trace with `call.record`, and return it."""


Client = TypeVar("Client", bound=ModelClient, covariant=True)


class ModelClients(Generic[Client]):
    """A sweep's clients, by the keys of `Settings.models()`, such as `model` or `proposer.model`."""

    def __init__(self, by_key: Mapping[str, Client]) -> None:
        self._by_key = by_key

    @staticmethod
    def offline(models: Mapping[str, ModelSettings]) -> "ModelClients[ModelClient]":
        """Return clients that reach no model, for work that may use only recorded replies."""
        return ModelClients({key: OfflineClient(settings) for key, settings in models.items()})

    def __getitem__(self, key: str) -> Client:
        return self._by_key[key]

    def get(self, key: str) -> Client | None:
        return self._by_key.get(key)

    def replacing(self, key: str, client: ModelClient) -> "ModelClients[ModelClient]":
        """Return a copy in which `client` answers for one key."""
        return ModelClients({**self._by_key, key: client})


class BlankClient:
    """Gives an empty reply to every request, to measure what a harness scores without the model."""

    identity = digest("blank")

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings

    async def send(self, call: ModelCall) -> Replied:
        replied = Replied(call=call.key, reply=Reply(text=""), cost=Spend())
        call.record(replied)
        return replied


class SamplingClient:
    """Raises a temperature of zero, because a majority vote among identical answers would show nothing."""

    TEMPERATURE = 0.7

    def __init__(self, client: ModelClient) -> None:
        self.settings = client.settings
        self.identity = digest([client.identity, self.TEMPERATURE])
        self._client = client

    async def send(self, call: ModelCall) -> Replied:
        request = call.request
        temperature = self.settings.temperature if request.temperature is None else request.temperature
        if temperature == 0:
            call = replace(call, request=request.model_copy(update={"temperature": self.TEMPERATURE}))
        return await self._client.send(call)


class NotRecorded(Exception):
    """A replay made a request that the original run did not."""


class OfflineClient:
    """Refuses every request. A replay uses it, so that only recorded replies can answer."""

    identity = digest("offline")

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings

    async def send(self, call: ModelCall) -> Replied:
        raise NotRecorded(call.key)
