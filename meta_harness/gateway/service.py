"""Answers one scope's HTTP requests, each by a call on the one path."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from pydantic import ValidationError

from meta_harness.gateway import chat, embeddings, messages, responses
from meta_harness.gateway.connection import KEPT_HEADERS
from meta_harness.gateway.screening import (
    VOLATILE,
    Json,
    Mismatch,
    Refusal,
    own_parts,
    tool_options,
    without_cache_marks,
)
from meta_harness.models.clients import ModelClient
from meta_harness.models.recorder import CallRecorder
from meta_harness.records.base import digest, to_json
from meta_harness.records.calls import Reply, Request, Wire, WireFormat
from meta_harness.records.errors import InputError, Rejected
from meta_harness.records.events import CallFailed
from meta_harness.records.settings import ModelSettings

FORMATS: dict[WireFormat, Any] = {
    "messages": messages,
    "chat": chat,
    "responses": responses,
    "embeddings": embeddings,
}
CALLS: dict[str, WireFormat] = {
    "/messages": "messages",
    "/chat/completions": "chat",
    "/responses": "responses",
    "/embeddings": "embeddings",
}
COUNTS = ("/messages/count_tokens", "/responses/input_tokens")
SPOKEN = {"anthropic": ("messages",), "openai": ("chat", "responses", "embeddings")}
"""Any other kind of model has no wire format, and takes the readable form of a plain request in any."""
NAMES = {"messages": "Anthropic's Messages", "chat": "Chat Completions", "responses": "Responses"}
LENGTHS = ("max_completion_tokens", "max_output_tokens", "max_tokens")
UNSAFE = re.compile(r"[^\w.,=-]", re.ASCII)
LEAST_THINKING = 1024


class Gateway:
    def __init__(
        self,
        recorder: CallRecorder,
        model: ModelClient,
        *,
        policy: Literal["harness", "proposer"],
        embedding: ModelClient | None = None,
        starting: bool = False,
    ) -> None:
        """`starting` says that the client is a starting harness, which the sweep must be able to serve."""
        self._starting = starting
        self.refusals: list[str] = []
        self._recorder = recorder
        self._model = model
        self._policy = policy
        self._embedding = embedding

    async def answer(self, message: Json) -> Json:
        """From `method`, `path`, `headers` and `body` to `status`, `type` and `body`.

        Raises what `CallRecorder.call` raises, except Rejected.
        """
        try:
            return await self._route(message)
        except ValidationError:
            return error(400, "The request is nested too deeply.")
        except Refusal as refusal:
            self.refusals.append(str(refusal))
            self._recorder.note(CallFailed(call="", error=f"The gateway refused a request. {refusal}"))
            self._recorder.oddities["refused_by_the_gateway"] += 1
            if self._starting and isinstance(refusal, Mismatch):
                raise InputError(
                    f"A starting harness cannot be scored with these settings. {refusal}"
                ) from None
            return error(refusal.status, str(refusal))
        except Rejected as rejection:
            self.refusals.append(str(rejection))
            return error(400, str(rejection), "context_length_exceeded" if rejection.too_long else None)

    async def ask(self, client: ModelClient, request: Request) -> Reply:
        """Every call passes here, so a subclass can add limits of its own."""
        return await self._recorder.call(client, request)

    async def _route(self, message: Json) -> Json:
        method, path = message.get("method"), str(message.get("path")).partition("?")[0].rstrip("/")
        while path.startswith("/v1"):
            path = path.removeprefix("/v1")
        if method == "POST" and path in CALLS:
            return await self._call(CALLS[path], message)
        if method == "POST" and path in COUNTS:
            # An estimate costs nothing, and is the same in a replay.
            tokens = len(str(message.get("body"))) // 4 + 1
            return _json({"object": "response.input_tokens", "input_tokens": tokens})
        if method == "GET" and path.startswith("/models"):
            return _json(_listing(self._model.settings.name, whole=path == "/models"))
        if method == "HEAD":  # Some clients warm up a connection.
            return _json({})
        raise Refusal(f"{method} {path[:200]} is not served: only {', '.join(CALLS)} are, under /v1.", 404)

    async def _call(self, kind: WireFormat, message: Json) -> Json:
        client, form = self._client_for(kind), FORMATS[kind]
        with _well_formed():
            asked = json.loads(message["body"], parse_constant=str)
            to_json(asked)  # A number such as 1e999 could not be written to the trace.
            self._check_name(asked.get("model"), client.settings.name)
            given = message.get("headers", {})
            headers = {name: UNSAFE.sub("", given[name]) for name in KEPT_HEADERS if name in given}
            request = self._request(kind, form.screen(asked), headers, client.settings)
        reply = await self.ask(client, request)
        with _well_formed():
            whole = form.write(reply, {**asked, "model": client.settings.name})
            if not asked.get("stream") or kind == "embeddings":
                return _json(whole)
            events = "".join(map(_event, form.stream(whole, asked)))
        return {"status": 200, "type": "text/event-stream", "body": events}

    def _client_for(self, kind: WireFormat) -> ModelClient:
        if kind == "embeddings":
            if not self._embedding:
                raise Mismatch("This sweep has no embedding model. Start it with embedding.name=MODEL.")
            return self._embedding
        model = self._model.settings
        if kind not in SPOKEN.get(model.kind, FORMATS):
            other = "anthropic" if kind == "messages" else "openai"
            setting = "model" if self._policy == "harness" else "proposer.model"
            raise Mismatch(
                f"This client speaks {NAMES[kind]}, which the provider of the frozen model ({model.kind}, "
                f"{model.name}) does not. Use the {model.kind} SDK, or start the sweep with {setting}={other}."
            )
        return self._model

    def _check_name(self, named: object, frozen: str) -> None:
        if self._policy == "proposer" and named != frozen:
            raise Refusal(f"The model {named!r} is refused: the proposer's model is {frozen!r}.")

    def _request(
        self, kind: WireFormat, body: Json, headers: dict[str, str], model: ModelSettings
    ) -> Request:
        lengths = [body.pop(name) for name in LENGTHS if name in body]
        most, temperature = next(iter(lengths), None), body.pop("temperature", None)
        if self._policy == "proposer":
            most = min(most or model.max_tokens, model.max_tokens)
            if body.get("thinking", {}).get("budget_tokens", 0) >= most:
                body["thinking"]["budget_tokens"] = max(LEAST_THINKING, most // 2)
        form = FORMATS[kind]
        decisive = without_cache_marks({name: body[name] for name in body if name not in VOLATILE})
        options = {name: value for name, value in decisive.items() if name not in form.READ}
        if of_tools := tool_options([*decisive.get("tools", ()), *decisive.get("functions", ())]):
            options["tools"] = of_tools
        # At the top, `input` is the conversation and not a tool's arguments.
        ordered = own_parts([decisive[name] for name in sorted(decisive)])
        wire = Wire(
            format=kind, hash=digest([decisive, *ordered])[:24], options=options, headers=headers, body=body
        )
        given = {"max_tokens": most, "temperature": temperature, "wire": wire}
        request = Request.model_validate({**dict(form.read(decisive)), **given})
        if model.kind not in SPOKEN:
            _require_plain(request, options, model)
        return request


def _require_plain(request: Request, options: Json, model: ModelSettings) -> None:
    shaped = options.keys() & {"response_format", "output_format", "output_config", "text", "logprobs"}
    if shaped or options.get("n", 1) > 1 or any(message.blocks for message in request.messages):
        raise Refusal(f"model={model.kind} takes plain text and gives one plain answer; this asks for more.")


@contextmanager
def _well_formed() -> Iterator[None]:
    try:
        yield
    except ValidationError as invalid:
        first = invalid.errors()[0]
        raise Refusal(
            f"The request is malformed: {'.'.join(map(str, first['loc']))}: {first['msg']}."
        ) from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as fault:
        raise Refusal(f"The request is malformed ({type(fault).__name__}: {str(fault)[:200]}).") from None


def _listing(name: str, *, whole: bool) -> Json:
    """With the fields of both providers."""
    entry: Json = {"id": name, "object": "model", "created": 0, "owned_by": "gateway", "type": "model"}
    entry |= {"display_name": name, "created_at": "1970-01-01T00:00:00Z"}
    listing = {"object": "list", "data": [entry], "has_more": False, "first_id": name, "last_id": name}
    return listing if whole else entry


def _event(event: Json | str) -> str:
    if isinstance(event, str):
        return f"data: {event}\n\n"
    return f"event: {event.get('type')}\n" * ("type" in event) + f"data: {json.dumps(event)}\n\n"


def _json(body: Json, status: int = 200) -> Json:
    return {"status": status, "type": "application/json", "body": to_json(body).decode()}


def error(status: int, message: str, code: str | None = None) -> Json:
    """In a shape that both providers' clients read."""
    kind = "not_found_error" if status == 404 else "invalid_request_error"
    return _json({"type": "error", "error": {"type": kind, "message": message, "code": code}}, status)
