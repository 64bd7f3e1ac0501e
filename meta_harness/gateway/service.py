"""`Gateway`, which answers the HTTP requests of one item or one proposer's iteration with model calls."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

from pydantic import ValidationError

from meta_harness.gateway import chat, embeddings, messages, responses
from meta_harness.gateway.history import SentHistory
from meta_harness.gateway.images import with_image_references
from meta_harness.gateway.screening import (
    VOLATILE,
    Refusal,
    SettingsMismatch,
    tool_options,
    user_defined_parts,
    without_cache_marks,
)
from meta_harness.gateway.server import HttpRequest, HttpResponse, error_response, json_response
from meta_harness.models.clients import ModelClient
from meta_harness.models.image_access import ImageAccess
from meta_harness.models.recorder import CallRecorder
from meta_harness.models.services import wire_formats
from meta_harness.records.base import Json, digest, to_json
from meta_harness.records.calls import Reply, Request, Wire, WireFormat
from meta_harness.records.errors import InputError, Rejected
from meta_harness.records.events import CallFailed
from meta_harness.records.settings import FURTHER, ModelSettings

FORMATS: dict[WireFormat, Any] = {
    "messages": messages,
    "chat": chat,
    "responses": responses,
    "embeddings": embeddings,
}
FORMAT_BY_PATH: dict[str, WireFormat] = {
    "/messages": "messages",
    "/chat/completions": "chat",
    "/responses": "responses",
    "/embeddings": "embeddings",
}
TOKEN_COUNT_PATHS = ("/messages/count_tokens", "/responses/input_tokens")
FORMAT_NAMES = {"messages": "Anthropic's Messages", "chat": "Chat Completions", "responses": "Responses"}
LENGTH_FIELDS = ("max_completion_tokens", "max_output_tokens", "max_tokens")
SHAPING_OPTIONS = {"response_format", "output_format", "output_config", "text", "logprobs"}
LEAST_THINKING_TOKENS = 1024
ChooseModel = Callable[[str, WireFormat], tuple[str, ModelClient | None]]
"""Given the name in a request, returns the value for `Request.model`, and the client if the sweep has one."""


class Gateway:
    """Answers HTTP requests through a recorder and a model client.

    Under the policy `harness`, `choose` decides which model answers the one that is named. Under `proposer`,
    another name is refused, and `max_tokens` is held to the model's settings. `starting` says that the client is a
    starting harness, which the sweep's settings must be able to serve.
    """

    def __init__(
        self,
        recorder: CallRecorder,
        model: ModelClient,
        *,
        policy: Literal["harness", "proposer"],
        choose: ChooseModel | None = None,
        starting: bool = False,
        images: ImageAccess | None = None,
        history: SentHistory | None = None,
    ) -> None:
        self.refusals: list[str] = []
        self._recorder = recorder
        self._model = model
        self._policy = policy
        self._choose = choose or (lambda name, kind: ("", None if kind == "embeddings" else model))
        self._starting = starting
        self._sent_before = history
        self._images = ImageAccess() if images is None else images

    async def answer(self, http: HttpRequest) -> HttpResponse:
        """The client's own faults come back as HTTP 400 or 404. Outage, ProviderDown and CapReached are raised."""
        try:
            return await self._route(http)
        except ValidationError:
            return error_response(400, "The request is nested too deeply.")
        except Refusal as refusal:
            self.refusals.append(str(refusal))
            self._recorder.note(CallFailed(call="", error=f"The gateway refused a request. {refusal}"))
            self._recorder.oddities["refused_by_the_gateway"] += 1
            if self._starting and isinstance(refusal, SettingsMismatch):
                raise InputError(
                    f"A starting harness cannot be scored with these settings. {refusal}"
                ) from None
            return error_response(refusal.status, str(refusal))
        except Rejected as rejection:
            self.refusals.append(str(rejection))
            code = "context_length_exceeded" if rejection.too_long else None
            return error_response(400, str(rejection), code)

    async def ask(self, client: ModelClient, request: Request) -> Reply:
        """Make the model call. A subclass can override this to add limits of its own."""
        if self._sent_before:
            request = self._sent_before.restored(request)
        return await self._recorder.call(client, request)

    async def _route(self, http: HttpRequest) -> HttpResponse:
        path = http.path.partition("?")[0].rstrip("/")
        while path.startswith("/v1"):
            path = path.removeprefix("/v1")
        if http.method == "POST" and path in FORMAT_BY_PATH:
            return await self._call_model(FORMAT_BY_PATH[path], http)
        if http.method == "POST" and path in TOKEN_COUNT_PATHS:
            # An estimate costs nothing, and is the same in a replay.
            return json_response({"object": "response.input_tokens", "input_tokens": len(http.body) // 4 + 1})
        if http.method == "GET" and path.startswith("/models"):
            return json_response(_model_listing(self._model.settings.name, whole=path == "/models"))
        if http.method == "HEAD":  # Some clients warm up a connection.
            return json_response({})
        served = ", ".join(FORMAT_BY_PATH)
        raise Refusal(f"{http.method} {path[:200]} is not served: only {served} are, under /v1.", 404)

    async def _call_model(self, kind: WireFormat, http: HttpRequest) -> HttpResponse:
        wire_format = FORMATS[kind]
        with _refusing_malformed():
            asked = json.loads(http.body, parse_constant=str)
            to_json(asked)  # A number such as 1e999 could not be written to the trace.
            named = asked.get("model")
        short_name, client = self._client_for(kind, named if isinstance(named, str) else "")
        with _refusing_malformed():
            self._check_name(named, client.settings.name)
            images = self._images.for_one_request()
            body = with_image_references(wire_format.screen(asked), kind, images)
            request = self._request(kind, body, http.headers, client.settings)
        reply = await self.ask(client, images.attach(request.model_copy(update={"model": short_name})))
        with _refusing_malformed():
            whole = wire_format.write(reply, {**asked, "model": client.settings.name})
            if not asked.get("stream") or kind == "embeddings":
                return json_response(whole)
            events = "".join(map(_server_sent_event, wire_format.stream(whole, asked)))
        return HttpResponse(200, "text/event-stream", events)

    def _client_for(self, kind: WireFormat, named: str) -> tuple[str, ModelClient]:
        short_name, client = self._choose(named, kind)
        if not client:
            raise SettingsMismatch("This sweep has no embedding model. Start it with embedding.name=MODEL.")
        model = client.settings
        # A provider with no wire format gets the readable form of a plain request in any format.
        served = wire_formats(model)
        if served and kind not in served:
            other = "anthropic" if kind == "messages" else "openai"
            setting = "proposer.model" if self._policy == "proposer" else "model"
            setting = FURTHER + short_name if short_name else setting
            raise SettingsMismatch(
                f"This client speaks {FORMAT_NAMES[kind]}, which the provider of the frozen model ({model.kind}, "
                f"{model.name}) does not. Use {FORMAT_NAMES[served[0]]}, or start the sweep "
                f"with {setting}={other}."
            )
        return short_name, client

    def _check_name(self, named: object, expected: str) -> None:
        if self._policy == "proposer" and named != expected:
            raise Refusal(f"The model {named!r} is refused: the proposer's model is {expected!r}.")

    def _request(
        self, kind: WireFormat, body: Json, headers: dict[str, str], model: ModelSettings
    ) -> Request:
        """Return the readable form of a screened body, with the body attached as its `wire`.

        The length and the temperature move from the body to the request, where the meter sees them.
        """
        lengths = [body.pop(name) for name in LENGTH_FIELDS if name in body]
        max_tokens = lengths[0] if lengths else None
        temperature = body.pop("temperature", None)
        if self._policy == "proposer":
            max_tokens = min(max_tokens or model.max_tokens, model.max_tokens)
            if body.get("thinking", {}).get("budget_tokens", 0) >= max_tokens:
                body["thinking"]["budget_tokens"] = max(LEAST_THINKING_TOKENS, max_tokens // 2)
        wire_format = FORMATS[kind]
        decisive = without_cache_marks({name: body[name] for name in body if name not in VOLATILE})
        options = {name: value for name, value in decisive.items() if name not in wire_format.READ}
        if of_tools := tool_options([*decisive.get("tools", ()), *decisive.get("functions", ())]):
            options["tools"] = of_tools
        # The top-level names are left out, because there `input` is the conversation and not a tool's arguments.
        ordered = user_defined_parts([decisive[name] for name in sorted(decisive)])
        wire = Wire(
            format=kind, hash=digest([decisive, *ordered])[:24], options=options, headers=headers, body=body
        )
        given = {"max_tokens": max_tokens, "temperature": temperature, "wire": wire}
        request = Request.model_validate({**dict(wire_format.read(decisive)), **given})
        if not wire_formats(model):
            _require_plain(request, options, model)
        return request


def _require_plain(request: Request, options: Json, model: ModelSettings) -> None:
    # Many clients repeat a tool's name beside its result, which adds nothing to the call's id.
    has_blocks = any(
        message.role != "tool" or block.keys() != {"name"}
        for message in request.messages
        for block in message.blocks
    )
    if options.keys() & SHAPING_OPTIONS or options.get("n", 1) > 1 or has_blocks:
        raise Refusal(f"model={model.kind} takes plain text and gives one plain answer; this asks for more.")


@contextmanager
def _refusing_malformed() -> Iterator[None]:
    try:
        yield
    except ValidationError as invalid:
        first = invalid.errors()[0]
        raise Refusal(
            f"The request is malformed: {'.'.join(map(str, first['loc']))}: {first['msg']}."
        ) from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as fault:
        raise Refusal(f"The request is malformed ({type(fault).__name__}: {str(fault)[:200]}).") from None


def _model_listing(name: str, *, whole: bool) -> Json:
    """Return the model's entry, or the whole list, with the fields that both providers' SDKs expect."""
    entry: Json = {"id": name, "object": "model", "created": 0, "owned_by": "gateway", "type": "model"}
    entry |= {"display_name": name, "created_at": "1970-01-01T00:00:00Z"}
    listing = {"object": "list", "data": [entry], "has_more": False, "first_id": name, "last_id": name}
    return listing if whole else entry


def _server_sent_event(event: Json | str) -> str:
    if isinstance(event, str):
        return f"data: {event}\n\n"
    data = f"data: {json.dumps(event)}\n\n"
    return f"event: {event['type']}\n{data}" if "type" in event else data
