"""Claude, through the Messages API."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from meta_harness.models import relay
from meta_harness.models.base import Transient, import_in_background
from meta_harness.models.caching import PrefixCache, text_blocks
from meta_harness.models.endpoint import endpoint
from meta_harness.models.failures import as_json, blaming
from meta_harness.records.calls import THINKING, Message, Reply, Request, ToolCall, Usage, Wire
from meta_harness.records.settings import ModelSettings

if TYPE_CHECKING:
    import anthropic

STREAM_ABOVE = 21_333
SAMPLING = ("temperature", "top_p", "top_k")
# Any other kind of block could have the provider fetch an address for a sandboxed harness.
SENT_BACK = {
    "text": ("text",),
    "thinking": ("thinking", "signature"),
    "redacted_thinking": ("data",),
    "tool_use": ("id", "name", "input"),
}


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

        where = self._endpoint
        return anthropic.AsyncAnthropic(
            api_key=where.key, base_url=where.url, max_retries=0, timeout=self._settings.timeout
        )

    async def complete(self, request: Request, seed: int) -> Reply:
        import anthropic

        if request.wire:
            return await self._relay(request, request.wire)
        body = self._body(request)
        with blaming(anthropic.APIError, self._endpoint):
            if body["max_tokens"] <= STREAM_ABOVE:
                message = await self._client.messages.create(**body)
            else:
                message = await self._stream(body)
        return _reply(as_json(message), ignored=() if request.temperature is None else ("temperature",))

    async def _relay(self, request: Request, wire: Wire) -> Reply:
        import anthropic

        body = relay.outgoing(request, wire, self._settings)
        ignored = tuple(name for name in SAMPLING if name in body and name not in self._settings.extra)
        body = {name: value for name, value in body.items() if name not in ignored}
        path = "/v1/messages" + "?beta=true" * ("anthropic-beta" in wire.headers)
        how: dict[str, Any] = {"cast_to": object, "options": {"headers": wire.headers}}
        with blaming(anthropic.APIError, self._endpoint):
            if body["max_tokens"] <= STREAM_ABOVE:
                message = await self._client.post(path, body=body, **how)
            else:
                how |= {"stream": True, "stream_cls": anthropic.AsyncStream[object]}
                async with await self._client.post(path, body={**body, "stream": True}, **how) as events:
                    message = await relay.gathered(events)
        message = relay.strict(message)
        return _reply(message, ignored).model_copy(update={"wire": message})

    async def _stream(self, body: dict[str, Any]) -> Any:
        async with self._client.messages.stream(**body) as stream:
            ended = [True async for event in stream if event.type == "message_stop"]
            if not ended:
                raise Transient("the stream broke off", billed=True)
            return await stream.get_final_message()

    def _body(self, request: Request) -> dict[str, Any]:
        system = text_blocks(request.system)
        messages: list[dict[str, Any]] = []
        for message in request.messages:
            role = "assistant" if message.role == "assistant" else "user"
            if not messages or messages[-1]["role"] != role:
                messages.append({"role": role, "content": []})
            messages[-1]["content"] += _content(message)
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
        blocks = [*tools, *system, *(block for message in messages for block in message["content"])]
        self._cache.mark(blocks, will_continue=bool(tools))
        effort = self._settings.effort
        optional = {
            "system": _simplest(system),
            "tools": tools,
            "stop_sequences": list(request.stop),
            "output_config": effort and {"effort": effort},
            "extra_body": self._settings.extra,
        }
        return {
            "model": self._settings.name,
            "max_tokens": request.max_tokens,
            "messages": [{**message, "content": _simplest(message["content"])} for message in messages],
            **{name: value for name, value in optional.items() if value},
        }

    async def close(self) -> None:
        if "_client" in self.__dict__:
            await self._client.close()


def _content(message: Message) -> list[dict[str, Any]]:
    if message.role == "tool":
        return [{"type": "tool_result", "tool_use_id": message.tool_call_id, "content": message.content}]
    blocks: list[dict[str, Any]] = [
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


def _simplest(blocks: list[dict[str, Any]]) -> Any:
    return blocks[0]["text"] if [block.keys() for block in blocks] == [{"type", "text"}] else blocks


def _reply(message: dict[str, Any], ignored: tuple[str, ...]) -> Reply:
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
