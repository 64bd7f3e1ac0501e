"""The provider `openai`: OpenAI itself, and any server that speaks its formats."""

import re
from collections.abc import Set
from functools import cached_property
from typing import TYPE_CHECKING

from meta_harness.models import openai_formats
from meta_harness.models.base import cut_at_stop, import_in_background
from meta_harness.models.endpoint import HOMES, endpoint
from meta_harness.models.hosted import classifying_errors, gateway_body, strict_json
from meta_harness.records.base import Json
from meta_harness.records.calls import Reply, Request, Wire, WireFormat
from meta_harness.records.errors import ProviderDown, Rejected
from meta_harness.records.settings import ModelSettings

if TYPE_CHECKING:
    import openai

UNSUPPORTED = re.compile(r"unsupported (?:parameter|value):?\W+(temperature|top_p|stop|max_tokens)\b", re.I)
PATHS = {"chat": "/chat/completions", "responses": "/responses", "embeddings": "/embeddings"}
BODY_BUILDERS = {"chat": openai_formats.chat_body, "responses": openai_formats.responses_body}
REPLY_READERS = {
    "chat": openai_formats.chat_reply,
    "responses": openai_formats.responses_reply,
    "embeddings": openai_formats.embeddings_reply,
}
NO_SUCH_PATH = re.compile(r"HTTP 40[45]:")
NO_SUCH_ITEM = re.compile(r"HTTP 404:.*\bitem\b.*", re.I)
"""The request refers to something that was never stored."""
ECHOED = ("instructions", "tools")
"""A response repeats these, and a trace need not."""


class OpenAI:
    """Uses Responses at OpenAI itself, where tools with reasoning need it, and Chat Completions elsewhere."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._endpoint = endpoint(settings)
        is_openai = self._endpoint.url.rstrip("/") == HOMES["openai"]
        self._format: WireFormat = settings.api or ("responses" if is_openai else "chat")
        self._unsupported: set[str] = set()
        """The parameters that the model has said it does not take."""

    def warm_up(self) -> None:
        import_in_background("openai")

    @cached_property
    def _client(self) -> "openai.AsyncOpenAI":
        import openai

        return openai.AsyncOpenAI(
            api_key=self._endpoint.key,
            base_url=self._endpoint.url,
            max_retries=0,
            timeout=self._settings.timeout,
        )

    async def complete(self, request: Request, seed: int) -> Reply:
        """If the model names a parameter that it does not take, send the request again without it."""
        omitted = frozenset(self._unsupported)
        try:
            response = await self._send(self._body(request, omitted), request.wire)
        except Rejected as rejection:
            named = UNSUPPORTED.search(str(rejection))
            if not named or named[1] in omitted:
                raise
            self._unsupported.add(named[1])
            return await self.complete(request, seed)
        return self._reply(request, response, omitted)

    def _format_of(self, wire: Wire | None) -> WireFormat:
        return wire.format if wire else self._format

    def _body(self, request: Request, omitted: Set[str]) -> Json:
        if request.wire:
            body = gateway_body(request, request.wire, self._settings)
        else:
            fields = BODY_BUILDERS[self._format](request, self._settings)
            body = {name: value for name, value in fields.items() if value not in (None, [])}
        if "max_tokens" in omitted and "max_tokens" in body:
            body["max_completion_tokens"] = request.max_tokens
        body = {name: value for name, value in body.items() if name not in omitted}
        return body if request.wire else {**body, **self._settings.extra}

    async def _send(self, body: Json, wire: Wire | None) -> Json:
        """Post a body, and return the provider's response. `wire` is given if a gateway client wrote it."""
        import openai

        path, headers = PATHS[self._format_of(wire)], wire.headers if wire else {}
        try:
            with classifying_errors(openai.APIError, self._endpoint):
                response = await self._client.post(
                    path, body=body, cast_to=object, options={"headers": headers}
                )
        except ProviderDown as down:
            # One gateway client's mistake must not stop the sweep. The meter checks that our own format works.
            if wire and (missing := NO_SUCH_ITEM.search(str(down))):
                raise Rejected(missing[0]) from None
            if wire and wire.format not in (self._format, "embeddings") and NO_SUCH_PATH.search(str(down)):
                raise Rejected(f"The provider of {self._settings.name} does not serve {path}.") from None
            raise
        return strict_json(response)

    def _reply(self, request: Request, response: Json, omitted: Set[str]) -> Reply:
        reply = REPLY_READERS[self._format_of(request.wire)](response)
        ignored = ("temperature",) if "temperature" in omitted and request.temperature is not None else ()
        if request.wire:
            dropped = sorted(omitted & request.wire.body.keys())
            kept = {name: value for name, value in response.items() if name not in ECHOED}
            return reply.model_copy(update={"ignored": (*ignored, *dropped), "wire": reply.wire or kept})
        text = cut_at_stop(reply.text, request.stop)
        stop_reason = reply.stop_reason if text == reply.text else "stop_sequence"
        return reply.model_copy(update={"text": text, "stop_reason": stop_reason, "ignored": ignored})

    async def close(self) -> None:
        if "_client" in self.__dict__:
            await self._client.close()
