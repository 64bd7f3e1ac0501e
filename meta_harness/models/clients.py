"""`ModelClient`, the clients of a sweep, and the clients that stand in for a real model."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Protocol, TypeVar

from meta_harness.records.base import digest
from meta_harness.records.calls import Reply, Request, Spend, WireFormat
from meta_harness.records.events import Event, Replied
from meta_harness.records.settings import FURTHER, ModelSettings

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


@dataclass(frozen=True)
class NamedModel:
    """The model that a harness's request through a provider's SDK names."""

    name: str
    format: WireFormat
    by_starting_harness: bool


class ModelClient(Protocol):
    """Sends a request to a model and returns its reply. `MeteredClient` is the one that reaches a provider."""

    settings: ModelSettings
    identity: str
    """A hash of what decides the replies. Clients with the same identity share recorded replies."""

    async def send(self, call: ModelCall) -> Replied:
        """Get the reply, write it to the trace with `call.record`, and return it."""


Client = TypeVar("Client", bound=ModelClient, covariant=True)


StandIn = Callable[[ModelClient], ModelClient]
"""Makes the client that answers in place of a real one."""


class ModelClients(Generic[Client]):
    """A sweep's clients, by the keys of `Settings.all_models()`, such as `model` or `proposer.model`.

    The mapping may gain a model later, and the copies that are made here then have it too.
    """

    def __init__(self, by_key: Mapping[str, Client], named: Mapping[str, str] | None = None) -> None:
        """`named` is the sweep's `Manifest.named_models`."""
        self._by_key = by_key
        self._named = named
        self._stand_in: Callable[[str, Any], Any] = lambda key, client: client
        self.route_new_name: Callable[[NamedModel], str | None] = lambda named: None
        """Decides which model answers a name that is not known yet, if any does, and returns its key."""

    @staticmethod
    def offline(
        models: Mapping[str, ModelSettings], named: Mapping[str, str] | None = None
    ) -> "ModelClients[ModelClient]":
        """Return clients that reach no model, for work that may use only recorded replies."""
        return ModelClients({key: OfflineClient(settings) for key, settings in models.items()}, named)

    def __getitem__(self, key: str) -> Client:
        client: Client = self._stand_in(key, self._by_key[key])
        return client

    def get(self, key: str) -> Client | None:
        return self[key] if key in self._by_key else None

    def harness_keys(self) -> list[str]:
        """Return the keys of the models that answer a harness's prompts, the main one first."""
        return ["model", *(key for key in self._by_key if key.startswith(FURTHER))]

    def key_for(self, name: str) -> str | None:
        """Return the key of the model that `ctx.model` asks for, by its short name or its full one."""
        if not name:
            return "model"
        if FURTHER + name in self._by_key:
            return FURTHER + name
        return self._key_with(name, self.harness_keys())

    def key_for_sdk(self, named: NamedModel) -> str | None:
        """Return the key of the model that answers a request through a provider's SDK.

        A short name is not accepted by itself, since such code would not work outside the sweep.
        """
        keys = ["embedding"] if named.format == "embeddings" else self.harness_keys()
        if self._named is None or not named.name or keys[0] not in self._by_key:
            return keys[0]
        known = self._key_with(named.name, keys) or self._named.get(named.name) or self.route_new_name(named)
        if known not in self._by_key:
            return None
        # Code may give one name both for its prompts and for its embeddings.
        is_right_kind = (known == "embedding") == (named.format == "embeddings")
        return known if is_right_kind else keys[0]

    def _key_with(self, name: str, keys: Sequence[str]) -> str | None:
        return next((key for key in keys if self._by_key[key].settings.name == name), None)

    def replacing(self, key: str, client: ModelClient) -> "ModelClients[ModelClient]":
        """Return a copy in which `client` answers for one key."""
        return self._copy(lambda asked, own: client if asked == key else own)

    def standing_in(self, stand_in: StandIn) -> "ModelClients[ModelClient]":
        """Return a copy in which each model that answers a harness's prompts has a stand-in."""
        return self._copy(lambda key, own: stand_in(own) if key in self.harness_keys() else own)

    def _copy(self, stand_in: Callable[[str, Any], Any]) -> "ModelClients[ModelClient]":
        other: ModelClients[ModelClient] = copy.copy(self)
        other._stand_in = stand_in
        return other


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
        self.identity = sampling_identity(client.identity)
        self._client = client

    async def send(self, call: ModelCall) -> Replied:
        request = call.request
        temperature = self.settings.temperature if request.temperature is None else request.temperature
        if temperature == 0:
            call = replace(call, request=request.model_copy(update={"temperature": self.TEMPERATURE}))
        return await self._client.send(call)


def sampling_identity(identity: str) -> str:
    return digest([identity, SamplingClient.TEMPERATURE])


class NotRecorded(Exception):
    """A replay made a request that the original run did not."""


class OfflineClient:
    """Refuses every request. A replay uses it, so that only recorded replies can answer."""

    identity = digest("offline")

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings

    async def send(self, call: ModelCall) -> Replied:
        raise NotRecorded(call.key)
