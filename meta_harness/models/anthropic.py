"""The provider `anthropic`: Claude, through the Messages API."""

import hashlib
import json
import re
from collections import OrderedDict
from collections.abc import AsyncIterable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from meta_harness.models.base import Transient, import_in_background, tool_arguments
from meta_harness.models.endpoint import endpoint
from meta_harness.models.hosted import classifying_errors, gateway_body, strict_json
from meta_harness.records.base import Json
from meta_harness.records.calls import THINKING, Message, Reply, Request, ToolCall, Usage
from meta_harness.records.settings import ModelSettings

if TYPE_CHECKING:
    import anthropic

STREAM_ABOVE = 21_333
"""A reply of more tokens than this could outlast a plain HTTP request, so it is streamed."""
SAMPLING = ("temperature", "top_p", "top_k")
"""Claude does not take these. They are left out, and the reply lists them as ignored."""
SENT_BACK = {
    "text": ("text",),
    "thinking": ("thinking", "signature"),
    "redacted_thinking": ("data",),
    "tool_use": ("id", "name", "input"),
}
"""The blocks that a harness may send back, with their fields. Any other could make the provider fetch a URL."""


class Anthropic:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._endpoint = endpoint(settings)
        self._cache = PrefixCache()

    def warm_up(self) -> None:
        import_in_background("anthropic")

    @cached_property
    def _client(self) -> "anthropic.AsyncAnthropic":
        import anthropic

        return anthropic.AsyncAnthropic(
            api_key=self._endpoint.key,
            base_url=self._endpoint.url,
            max_retries=0,
            timeout=self._settings.timeout,
        )

    async def complete(self, request: Request, seed: int) -> Reply:
        wire = request.wire
        if not wire:
            message = await self._send(self._body(request), headers={})
            return _reply(message, ignored=() if request.temperature is None else ("temperature",))
        body = gateway_body(request, wire, self._settings)
        ignored = tuple(name for name in SAMPLING if name in body and name not in self._settings.extra)
        message = await self._send({name: body[name] for name in body if name not in ignored}, wire.headers)
        return _reply(message, ignored).model_copy(update={"wire": message})

    async def _send(self, body: Json, headers: dict[str, str]) -> Json:
        """Post a body, and return the provider's message."""
        import anthropic

        path = "/v1/messages?beta=true" if "anthropic-beta" in headers else "/v1/messages"
        post = partial(self._client.post, path, cast_to=object, options={"headers": headers})
        with classifying_errors(anthropic.APIError, self._endpoint):
            if body["max_tokens"] <= STREAM_ABOVE:
                return strict_json(await post(body=body))
            stream: Any = await post(
                body={**body, "stream": True}, stream=True, stream_cls=anthropic.AsyncStream[object]
            )
            async with stream as events:
                return strict_json(await _message_from_stream(events))

    def _body(self, request: Request) -> Json:
        """Translate one of our own requests."""
        system = text_blocks(request.system)
        messages: list[Json] = []
        for message in request.messages:
            role = "assistant" if message.role == "assistant" else "user"
            if not messages or messages[-1]["role"] != role:
                messages.append({"role": role, "content": []})
            messages[-1]["content"] += _content_blocks(message)
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
        blocks = [*tools, *system, *(block for message in messages for block in message["content"])]
        self._cache.mark(blocks, will_continue=bool(tools))
        if tools and system and len(json.dumps([tools, system])) >= SHORTEST_CACHED:
            # An agent's next conversation begins with the same tools and system prompt. All of this request is
            # written to the cache anyway, so a fourth mark costs nothing.
            system[-1]["cache_control"] = {"type": "ephemeral"}
        effort = self._settings.effort
        optional = {
            "system": _text_if_plain(system),
            "tools": tools,
            "stop_sequences": list(request.stop),
            "output_config": effort and {"effort": effort},
        }
        return {
            "model": self._settings.name,
            "max_tokens": request.max_tokens,
            "messages": [{**message, "content": _text_if_plain(message["content"])} for message in messages],
            **{name: value for name, value in optional.items() if value},
            **self._settings.extra,
        }

    async def close(self) -> None:
        if "_client" in self.__dict__:
            await self._client.close()


def _content_blocks(message: Message) -> list[Json]:
    if message.role == "tool":
        return [{"type": "tool_result", "tool_use_id": message.tool_call_id, "content": message.content}]
    blocks: list[Json] = [
        {name: block.get(name) for name in ("type", *SENT_BACK[str(block["type"])])}
        for block in message.blocks
        if message.role == "assistant" and str(block.get("type")) in SENT_BACK
    ]
    uses = [
        {"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in message.tool_calls
    ]
    # The provider's own blocks go back as they came, unless they say something else than the trace shows.
    text = "".join(str(block["text"]) for block in blocks if block["type"] == "text")
    if blocks and text == message.content and [b for b in blocks if b["type"] == "tool_use"] == uses:
        return blocks
    thinking = [block for block in blocks if block["type"] in THINKING]
    return thinking + text_blocks(message.content) + uses


def _text_if_plain(blocks: list[Json]) -> Any:
    is_plain = len(blocks) == 1 and blocks[0].keys() == {"type", "text"}
    return blocks[0]["text"] if is_plain else blocks


async def _message_from_stream(events: AsyncIterable[Any]) -> Json:
    """Return the message that a Messages stream adds up to, with every field that the provider sent."""
    message: Json = {}
    arguments: dict[int, str] = {}
    async for event in events:
        if event["type"] == "message_start":
            message = {**event["message"], "content": []}
        elif event["type"] == "content_block_start":
            message["content"].append(event["content_block"])
        elif event["type"] == "content_block_delta" and "partial_json" in event["delta"]:
            arguments[event["index"]] = arguments.get(event["index"], "") + event["delta"]["partial_json"]
        elif event["type"] == "content_block_delta":
            _extend(message["content"][event["index"]], event["delta"])
        elif event["type"] == "message_delta":
            counted = {name: count for name, count in (event.get("usage") or {}).items() if count is not None}
            rest = {name: value for name, value in event.items() if name not in ("type", "delta")}
            message |= {**rest, **event["delta"], "usage": {**message.get("usage", {}), **counted}}
        elif event["type"] == "message_stop":
            for index, text in arguments.items():
                message["content"][index]["input"] = tool_arguments(text)
            return message
    raise Transient("the stream broke off", billed=True)


def _extend(block: Json, delta: Json) -> None:
    for name, value in delta.items():
        if name == "citation":
            block["citations"] = [*(block.get("citations") or ()), value]
        elif name != "type" and isinstance(value, str):
            block[name] = (block.get(name) or "") + value


def _reply(message: Json, ignored: tuple[str, ...]) -> Reply:
    if not isinstance(blocks := message.get("content"), list) or not message.get("usage"):
        raise Transient(f"the reply is not a message: {str(message)[:200]}", billed=True)
    plain, output, read, written = (
        message["usage"].get(f"{kind}_tokens") or 0
        for kind in ("input", "output", "cache_read_input", "cache_creation_input")
    )
    return Reply(
        text="".join(block["text"] for block in blocks if block["type"] == "text"),
        stop_reason=message.get("stop_reason") or "end_turn",
        usage=Usage(
            input_tokens=plain + read + written,
            output_tokens=output,
            cache_read_tokens=read,
            cache_write_tokens=written,
        ),
        tool_calls=tuple(
            ToolCall(id=block["id"], name=block["name"], arguments=block["input"])
            for block in blocks
            if block["type"] == "tool_use"
        ),
        blocks=() if [block["type"] for block in blocks] == ["text"] else tuple(blocks),
        ignored=ignored,
    )


TEXT_PIECE = re.compile(r".{2000,}?\S[^\S\n]*\n(?=.*?\S)|.+", re.DOTALL)
"""At least 2,000 characters up to the end of a line, or else all that is left."""
SHORTEST_CACHED = 2000
"""In characters. The provider does not cache a shorter prefix."""
PREFIXES_REMEMBERED = 50_000


def text_blocks(text: str) -> list[Json]:
    """Cut long text into blocks, by a rule that looks at that text alone.

    The prompt cache works on whole blocks, and a harness often sends its examples and its question as one string.
    """
    return [{"type": "text", "text": piece} for piece in TEXT_PIECE.findall(text)]


class PrefixCache:
    """Marks what a prompt shares with earlier ones, for Anthropic's prompt cache.

    Writing to the cache costs extra, so a prefix is marked only once it has come up twice.
    """

    def __init__(self) -> None:
        self._is_cached: OrderedDict[bytes, bool] = OrderedDict()
        """By the hash of each prefix that has been seen, oldest first."""

    def mark(self, blocks: Sequence[Json], *, will_continue: bool) -> None:
        """Set `cache_control` on up to three of a request's blocks, which are given in the prompt's order."""
        prefix, length = hashlib.blake2b(digest_size=16), 0
        repeated: list[tuple[bytes, Json]] = []
        for block in blocks:
            text = json.dumps(block)
            prefix.update(text.encode())
            length += len(text)
            if length < SHORTEST_CACHED or block.get("type") in ("thinking", "redacted_thinking"):
                continue
            key = prefix.digest()
            if key in self._is_cached or (will_continue and block is blocks[-1]):
                repeated.append((key, block))
            self._is_cached.setdefault(key, False)
            self._is_cached.move_to_end(key)
        to_read = [(key, block) for key, block in repeated if self._is_cached[key]][-1:]
        to_write = repeated[-2:] if will_continue else repeated[-1:]
        for key, block in to_read + to_write:
            block["cache_control"] = {"type": "ephemeral"}
            self._is_cached[key] = True
        while len(self._is_cached) > PREFIXES_REMEMBERED:
            self._is_cached.popitem(last=False)
