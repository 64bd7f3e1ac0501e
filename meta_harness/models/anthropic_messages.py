"""Translates our requests into Anthropic's Messages format, and replies and streams back."""

import json

from meta_harness.models.base import Bill, stated_cost, tool_arguments
from meta_harness.models.images import content_with_images
from meta_harness.models.prompt_cache import SHORTEST_CACHED, PrefixCache, text_blocks, text_if_plain
from meta_harness.records.base import Json
from meta_harness.records.calls import THINKING, Message, Reply, Request, ToolCall, Usage
from meta_harness.records.settings import ModelSettings

SENT_BACK = {
    "text": ("text",),
    "thinking": ("thinking", "signature"),
    "redacted_thinking": ("data",),
    "tool_use": ("id", "name", "input"),
}
"""The blocks that a harness may send back, with their fields. Any other could make the provider fetch a URL."""


def messages_body(request: Request, settings: ModelSettings, cache: PrefixCache, call: int) -> Json:
    system = text_blocks(request.system)
    messages: list[Json] = []
    for message in request.messages:
        role = "assistant" if message.role == "assistant" else "user"
        if not messages or messages[-1]["role"] != role:
            messages.append({"role": role, "content": []})
        with_images = content_with_images(message, request, "messages")
        messages[-1]["content"] += with_images or _content_blocks(message)
    tools = [
        {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
        for tool in request.tools
    ]
    blocks = [*tools, *system, *(block for message in messages for block in message["content"])]
    marked = cache.choose(
        blocks, lambda block: block.get("type") not in THINKING, call=call, will_continue=bool(tools)
    )
    if tools and system and len(json.dumps([tools, system])) >= SHORTEST_CACHED:
        # An agent's next conversation begins with the same tools and system prompt. All of this request is
        # written to the cache anyway, so a fourth mark costs nothing.
        marked.append(system[-1])
    for block in marked:
        block["cache_control"] = {"type": "ephemeral"}
    optional = {
        "system": text_if_plain(system),
        "tools": tools,
        # The API refuses a stop sequence that is only white space, so the reply is cut there afterwards.
        "stop_sequences": [sequence for sequence in request.stop if sequence.strip()],
        "output_config": {"effort": settings.effort} if settings.effort else None,
    }
    return {
        "model": settings.name,
        "max_tokens": request.max_tokens,
        "messages": [{**message, "content": text_if_plain(message["content"])} for message in messages],
        **{name: value for name, value in optional.items() if value},
        **settings.extra,
    }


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


class StreamedMessage:
    """Adds up the events of a stream to a message, with every field that the provider sent."""

    def __init__(self) -> None:
        self.message: Json = {}
        self.is_whole = False
        self._arguments: dict[int, str] = {}

    def add(self, event: Json) -> None:
        message = self.message
        if event["type"] == "message_start":
            message |= {**event["message"], "content": []}
        elif event["type"] == "content_block_start":
            message["content"].append(event["content_block"])
        elif event["type"] == "content_block_delta" and "partial_json" in event["delta"]:
            index = event["index"]
            self._arguments[index] = self._arguments.get(index, "") + event["delta"]["partial_json"]
        elif event["type"] == "content_block_delta":
            _extend(message["content"][event["index"]], event["delta"])
        elif event["type"] == "message_delta":
            counted = {name: count for name, count in (event.get("usage") or {}).items() if count is not None}
            rest = {name: value for name, value in event.items() if name not in ("type", "delta")}
            message |= {**rest, **event["delta"], "usage": {**message.get("usage", {}), **counted}}
        elif event["type"] == "message_stop":
            for index, text in self._arguments.items():
                message["content"][index]["input"] = tool_arguments(text)
            self.is_whole = True

    def bill(self) -> Bill | None:
        """Return what has been used so far. Output is counted only at the end, so it is estimated from its size."""
        if not (bill := messages_bill(self.message)):
            return None
        written = [
            str(block.get(name) or "") for block in self.message["content"] for name in ("text", "thinking")
        ]
        estimate = sum(map(len, [*written, *self._arguments.values()])) // 3
        return Bill(bill.usage.model_copy(update={"output_tokens": max(bill.usage.output_tokens, estimate)}))


def _extend(block: Json, delta: Json) -> None:
    for name, value in delta.items():
        if name == "citation":
            block["citations"] = [*(block.get("citations") or ()), value]
        elif name != "type" and isinstance(value, str):
            block[name] = (block.get(name) or "") + value


def messages_bill(message: Json) -> Bill | None:
    if not (usage := message.get("usage")):
        return None
    read = usage.get("cache_read_input_tokens") or 0
    written = usage.get("cache_creation_input_tokens") or 0
    counted = Usage(
        input_tokens=(usage.get("input_tokens") or 0) + read + written,
        output_tokens=usage.get("output_tokens") or 0,
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
    return Bill(counted, stated_cost(usage))


def messages_reply(message: Json) -> Reply:
    stop_reason = message.get("stop_reason") or "end_turn"
    details = message.get("stop_details") or {}
    # The API says to discard output that broke its schema, and not to run its tool calls.
    blocks = [] if stop_reason == "schema_enforcement_failed" else list(message["content"])
    return Reply(
        text="".join(block["text"] for block in blocks if block["type"] == "text"),
        stop_reason=stop_reason,
        stop_detail=": ".join(filter(None, (details.get("category"), details.get("explanation")))),
        tool_calls=tuple(
            ToolCall(id=block["id"], name=block["name"], arguments=block["input"])
            for block in blocks
            if block["type"] == "tool_use"
        ),
        blocks=() if [block["type"] for block in blocks] == ["text"] else tuple(blocks),
    )
