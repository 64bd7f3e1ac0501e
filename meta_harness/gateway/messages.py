"""Anthropic's Messages format, as clients write it and expect it back."""

import json
from collections.abc import Iterator

from meta_harness.gateway.screening import (
    only_fields,
    other_than_text,
    parts_of,
    require_inline,
    require_kind,
    require_text_file,
    text_of,
    tool_spec,
)
from meta_harness.records.base import Json
from meta_harness.records.calls import Message, Reply, Request, ToolCall

READ = ("messages", "system", "tools", "stop_sequences")
FIELDS = (
    *(*READ, "max_tokens", "temperature", "top_p", "top_k", "tool_choice", "thinking"),
    *("output_config", "output_format", "context_management"),
)
BLOCKS = (
    *("text", "image", "document", "search_result", "thinking", "redacted_thinking"),
    *("tool_use", "tool_result", "tool_reference"),
)
CLIENT_TOOLS = ("custom", "bash", "text_editor", "memory", "computer")
FREE_EDITS = ("clear_thinking", "clear_tool_uses")
STREAMED = {"text": ("text",), "thinking": ("thinking", "signature")}


def screen(given: Json) -> Json:
    body = only_fields(given, FIELDS)
    for tool in body.get("tools", ()):
        require_kind("provider-side tool", _undated(tool.get("type") or "custom"), CLIENT_TOOLS)
        _drop_cache_ttl(tool)
    for edit in body.get("context_management", {}).get("edits") or ():
        require_kind("context edit", _undated(edit["type"]), FREE_EDITS)
    for content in (body.get("system"), *(message["content"] for message in body["messages"])):
        _screen_blocks(content)
    _drop_cache_ttl(body)
    return body


def _undated(kind: str) -> str:
    return kind.rstrip("0123456789").removesuffix("_")


def _screen_blocks(content: object) -> None:
    for block in parts_of(content):
        require_kind("content block", block["type"], BLOCKS)
        _drop_cache_ttl(block)
        if block["type"] in ("image", "document"):
            if block["source"]["type"] not in ("base64", "text", "content"):
                require_inline(None, block)
            if (block["type"], block["source"]["type"]) == ("document", "base64"):
                require_text_file(block["source"].get("media_type"))
            _screen_blocks(block["source"].get("content"))
        _screen_blocks(block.get("content"))


def _drop_cache_ttl(marked: Json) -> None:
    """Drop a mark's `ttl`, since the one-hour cache costs more than the meter reserves or counts."""
    if mark := marked.get("cache_control"):
        mark.pop("ttl", None)


def read(body: Json) -> Request:
    return Request(
        messages=tuple(turn for message in body["messages"] for turn in _turns(message)),
        system=text_of(parts_of(body.get("system"))),
        tools=tuple(tool_spec(tool, "input_schema") for tool in body.get("tools", ())),
        stop=body.get("stop_sequences", ()),
    )


def _turns(message: Json) -> Iterator[Message]:
    parts = parts_of(message["content"])
    for result in (part for part in parts if part["type"] == "tool_result"):
        inner = parts_of(result.get("content"))
        yield Message(
            role="tool",
            content=text_of(inner),
            tool_call_id=result["tool_use_id"],
            blocks=other_than_text(inner),
        )
    uses = [part for part in parts if part["type"] == "tool_use"]
    rest = [part for part in parts if part["type"] not in ("tool_use", "tool_result")]
    if rest or uses:
        from_model = message["role"] == "assistant"
        yield Message(
            role="assistant" if from_model else "user",
            content=text_of(rest, "" if from_model else "\n"),
            tool_calls=tuple(
                ToolCall(id=use["id"], name=use["name"], arguments=use["input"]) for use in uses
            ),
            blocks=other_than_text(rest),
        )


def write(reply: Reply, asked: Json) -> Json:
    uses = [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in reply.tool_calls]
    return {
        "id": "msg_gateway",
        "type": "message",
        "role": "assistant",
        "model": asked["model"],
        "content": [{"type": "text", "text": reply.text}, *uses],
        "stop_reason": reply.stop_reason,
        "stop_sequence": None,
        "usage": {"input_tokens": reply.usage.input_tokens, "output_tokens": reply.usage.output_tokens},
        **reply.wire,
    }


def stream(message: Json, asked: Json) -> Iterator[Json]:
    ending = {name: value for name, value in message.items() if name.startswith("stop_")}
    opening = {**message, **dict.fromkeys(ending), "usage": {**message["usage"], "output_tokens": 0}}
    yield {"type": "message_start", "message": {**opening, "content": []}}
    for index, block in enumerate(message["content"]):
        names = [name for name in STREAMED.get(block["type"], ()) if name in block]
        empty = {**block, **dict.fromkeys(names, "")}
        deltas = [{"type": f"{name}_delta", name: block[name]} for name in names]
        if block["type"] == "tool_use":
            empty["input"] = {}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": ending, "usage": message["usage"]}
    yield {"type": "message_stop"}
