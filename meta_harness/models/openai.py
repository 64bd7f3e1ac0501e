"""The providers `openai` and `gemini`: OpenAI itself, and any server that speaks its formats."""

import re
from collections.abc import Set
from typing import Any
from urllib.parse import urlsplit

from meta_harness.models.base import stopped
from meta_harness.models.failures import NotFound
from meta_harness.models.hosted import HostedProvider, gateway_body, with_cache_marks
from meta_harness.models.openai_chat import chat_bill, chat_body, chat_reply, without_think_tags
from meta_harness.models.openai_embeddings import embeddings_reply
from meta_harness.models.openai_responses import responses_bill, responses_body, responses_reply
from meta_harness.models.prompt_cache import PrefixCache, add_breakpoints, takes_breakpoints
from meta_harness.models.truncation import require_whole_prompt
from meta_harness.records.base import Json
from meta_harness.records.calls import Reply, Request, WireFormat
from meta_harness.records.errors import Rejected
from meta_harness.records.settings import ModelSettings

PATHS = {"chat": "/chat/completions", "responses": "/responses", "embeddings": "/embeddings"}
BODY_BUILDERS = {"chat": chat_body, "responses": responses_body}
REPLY_READERS = {"chat": chat_reply, "responses": responses_reply, "embeddings": embeddings_reply}
BILL_READERS = {"chat": chat_bill, "responses": responses_bill, "embeddings": chat_bill}
HOSTS_WITH_RESPONSES = re.compile(r"(^|\.)(api\.openai\.com|azure\.com|azure\.us|azure-api\.net)$")
UNSUPPORTED = re.compile(r"unsupported (?:parameter|value):?\W+(temperature|top_p|stop|max_tokens)\b", re.I)
CACHE_FIELD = re.compile(r"prompt_cache_(?:options|breakpoint|retention|key)")
"""These only save money, so whatever a server has against one, the request goes without it."""
WRONG_API = {
    "chat": re.compile(r"v1/responses|responses (api|endpoint)|operationnotsupported", re.I),
    "responses": re.compile(r"operationnotsupported|model (is )?not supported|HTTP 40[45]:", re.I),
}
NO_SUCH_PATH = re.compile(r"HTTP 40[45]:")
NO_SUCH_ITEM = re.compile(r"HTTP 404:.*\bitem\b", re.I)
"""The request refers to something that was never stored."""
ECHOED = ("instructions", "tools")
"""A response repeats these, and a trace need not."""


class OpenAI(HostedProvider):
    """Uses Responses at OpenAI and Azure, where tools with reasoning need it, and Chat Completions elsewhere.

    If the server says that the model needs the other API, that is used from then on, unless `api` is set.
    """

    sdk = "openai"

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self._host = urlsplit(self._endpoint.url).hostname or ""
        self._has_responses = settings.kind == "azure" or bool(HOSTS_WITH_RESPONSES.search(self._host))
        self._format: WireFormat = settings.api or ("responses" if self._has_responses else "chat")
        self._unsupported: set[str] = set()
        """The parameters that the model has said it does not take."""
        self._takes_breakpoints = takes_breakpoints(settings.name)
        self._cache = PrefixCache()

    def _connect(self, **options: Any) -> Any:
        import openai

        return openai.AsyncOpenAI(api_key=self._endpoint.key, base_url=self._endpoint.url, **options)

    async def complete(self, request: Request, seed: int) -> Reply:
        if request.wire:
            return await self._relay(request, request.wire.format, seed)
        first = self._format
        try:
            return await self._complete_in(first, request, seed)
        except (Rejected, NotFound) as failure:
            if self._settings.api or not WRONG_API[first].search(str(failure)):
                raise
            other: WireFormat = "responses" if first == "chat" else "chat"
            try:
                reply = await self._complete_in(other, request, seed)
            except NotFound:
                raise failure from None
            self._format = other
            return reply

    async def _relay(self, request: Request, api: WireFormat, seed: int) -> Reply:
        """One gateway client's mistake must not stop the sweep. The meter checks that our own format works."""
        try:
            return await self._complete_in(api, request, seed)
        except NotFound as missing:
            if NO_SUCH_ITEM.search(missing.summary):
                raise Rejected(missing.summary) from None
            if api not in (self._format, "embeddings") and NO_SUCH_PATH.search(missing.summary):
                raise Rejected(
                    f"The provider of {self._settings.name} does not serve {PATHS[api]}."
                ) from None
            raise

    async def _complete_in(self, api: WireFormat, request: Request, seed: int) -> Reply:
        """If the model names a parameter that it does not take, send the request again without it."""
        omitted = frozenset(self._unsupported)
        body = self._body(api, request, seed, omitted)
        try:
            response, headers = await self._post(
                PATHS[api], body, request.wire.headers if request.wire else {}
            )
        except Rejected as rejection:
            named = {*UNSUPPORTED.findall(str(rejection)), *CACHE_FIELD.findall(str(rejection))}
            if named <= omitted:
                raise
            self._unsupported |= named
            return await self._complete_in(api, request, seed)
        reply = self._read(response, headers, REPLY_READERS[api], BILL_READERS[api])
        # The makers' own APIs refuse a prompt that is too long, and embeddings are counted otherwise.
        if not self._has_responses and self._settings.kind == "openai" and api != "embeddings":
            require_whole_prompt(request, reply)
        # A deployment can have any name, but a model that charges for writing to the cache takes breakpoints.
        self._takes_breakpoints |= self._has_responses and reply.usage.cache_write_tokens > 0
        return self._finished(reply, request, response, omitted)

    def _body(self, api: WireFormat, request: Request, seed: int, omitted: Set[str]) -> Json:
        can_mark = not omitted & {"prompt_cache_options", "prompt_cache_breakpoint"}
        if request.wire:
            body = gateway_body(request, request.wire, self._settings)
            if not can_mark:
                body = with_cache_marks(body, lambda mark: None)
        else:
            fields = BODY_BUILDERS[api](request, self._settings)
            body = {name: value for name, value in fields.items() if value not in (None, [])}
            if self._takes_breakpoints and can_mark and request.messages:
                add_breakpoints(body, self._cache, seed)
        if "max_tokens" in omitted and "max_tokens" in body:
            body["max_completion_tokens"] = request.max_tokens
        body = {name: value for name, value in body.items() if name not in omitted}
        return body if request.wire else {**body, **self._settings.extra}

    def _finished(self, reply: Reply, request: Request, response: Json, omitted: Set[str]) -> Reply:
        # DeepSeek accepts a temperature while it thinks, and does not use it.
        thinks_at_deepseek = self._host == "api.deepseek.com" and bool(reply.blocks)
        is_ignored = request.temperature is not None and ("temperature" in omitted or thinks_at_deepseek)
        ignored = ("temperature",) if is_ignored else ()
        if request.wire:
            dropped = sorted(omitted & request.wire.body.keys())
            kept = {name: value for name, value in response.items() if name not in ECHOED}
            return reply.model_copy(update={"ignored": (*ignored, *dropped), "wire": reply.wire or kept})
        reply = stopped(without_think_tags(reply, request), request.stop)
        return reply.model_copy(update={"ignored": ignored})
