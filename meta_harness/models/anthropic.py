"""The provider `anthropic`: Claude, through the Messages API."""

import json
from collections.abc import Mapping
from typing import Any

from meta_harness.models.anthropic_messages import (
    StreamedMessage,
    messages_bill,
    messages_body,
    messages_reply,
)
from meta_harness.models.base import Transient, stopped
from meta_harness.models.hosted import UNREADABLE, HostedProvider, gateway_body
from meta_harness.models.prompt_cache import PrefixCache
from meta_harness.records.base import Json
from meta_harness.records.calls import Reply, Request
from meta_harness.records.errors import Rejected
from meta_harness.records.settings import ModelSettings

STREAM_ABOVE = 21_333
"""A reply of more tokens than this could outlast a plain HTTP request, so it is streamed."""
SAMPLING = ("temperature", "top_p", "top_k")
"""Claude does not take these. They are left out, and the reply lists them as ignored."""
BETAS = "anthropic-beta"
NOT_ON_EVERY_CLOUD = ("context_management", "metadata", "cache_control")


class Anthropic(HostedProvider):
    sdk = "anthropic"

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self._cache = PrefixCache()

    def _connect(self, **options: Any) -> Any:
        import anthropic

        return anthropic.AsyncAnthropic(api_key=self._endpoint.key, base_url=self._endpoint.url, **options)

    async def complete(self, request: Request, seed: int) -> Reply:
        wire = request.wire
        if not wire:
            _, reply = await self._send(messages_body(request, self._settings, self._cache, seed), headers={})
            ignored: tuple[str, ...] = () if request.temperature is None else ("temperature",)
            return stopped(reply, request.stop).model_copy(update={"ignored": ignored})
        body = gateway_body(request, wire, self._settings)
        ignored = tuple(name for name in SAMPLING if name in body and name not in self._settings.extra)
        return await self._relay(body, wire.headers, ignored)

    async def _relay(self, body: Json, headers: dict[str, str], ignored: tuple[str, ...]) -> Reply:
        """Send a gateway client's body. It was written for Anthropic's own API, of which a cloud may lack parts."""
        try:
            message, reply = await self._send(_without(body, ignored), _without(headers, ignored))
        except Rejected as rejection:
            lacking = [
                name for name in NOT_ON_EVERY_CLOUD if name in body and f"{name}: Extra" in str(rejection)
            ]
            if BETAS in headers and "beta" in str(rejection):
                lacking.append(BETAS)
            if self._settings.kind == "anthropic" or set(lacking) <= set(ignored):
                raise
            return await self._relay(body, headers, tuple(dict.fromkeys([*ignored, *lacking])))
        return reply.model_copy(update={"wire": message, "ignored": ignored})

    async def _send(self, body: Json, headers: dict[str, str]) -> tuple[Json, Reply]:
        """Return the provider's message, and the reply that it holds."""
        path = "/v1/messages?beta=true" if BETAS in headers else "/v1/messages"
        send = self._post if body["max_tokens"] <= STREAM_ABOVE else self._stream
        message, received = await send(path, body, headers)
        return message, self._read(message, received, messages_reply, messages_bill)

    async def _stream(self, path: str, body: Json, headers: dict[str, str]) -> tuple[Json, Mapping[str, str]]:
        import anthropic

        streamed = StreamedMessage()
        with self._classifying_errors(streamed.bill):
            stream = await self._client.post(
                path,
                body={**body, "stream": True},
                cast_to=object,
                options={"headers": headers},
                stream=True,
                stream_cls=anthropic.AsyncStream[object],
            )
            try:
                async with stream as events:
                    async for event in events:
                        streamed.add(event)
            except UNREADABLE as error:
                raise Transient(f"the stream cannot be read: {error!r}", billed=True) from None
        if not streamed.is_whole:
            raise Transient("the stream broke off", billed=True)
        return json.loads(json.dumps(streamed.message), parse_constant=str), stream.response.headers


def _without(fields: Json, names: tuple[str, ...]) -> Json:
    return {name: value for name, value in fields.items() if name not in names}
