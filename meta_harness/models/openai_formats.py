"""Translates our requests into OpenAI's formats (Chat Completions, Responses, embeddings), and replies back."""

import base64
import json
import struct
from typing import Any

from meta_harness.models.base import Transient, tool_arguments
from meta_harness.records.base import Json
from meta_harness.records.calls import Block, Message, Reply, Request, ToolCall, Usage
from meta_harness.records.plain import counted
from meta_harness.records.settings import ModelSettings

CHAT_STOP_REASONS = {"length": "max_tokens", "tool_calls": "tool_use", "content_filter": "refusal"}
REASONING_FIELDS = ("reasoning", "reasoning_content", "reasoning_details")


def chat_body(request: Request, settings: ModelSettings) -> Json:
    system = [{"role": "system", "content": request.system}] if request.system else []
    return {
        "model": settings.name,
        "messages": system + [_chat_message(message) for message in request.messages],
        "tools": [{"type": "function", "function": tool.model_dump()} for tool in request.tools],
        "max_tokens": request.max_tokens,
        "temperature": request.temperature,
        "stop": list(request.stop),
        "reasoning_effort": settings.effort,
    }


def _chat_message(message: Message) -> Json:
    sent: Json = {"role": message.role, "content": message.content}
    if message.role == "tool":
        sent["tool_call_id"] = message.tool_call_id
    calls: dict[str, Json] = {
        call.id: {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)},
        }
        for call in message.tool_calls
    }
    # OpenRouter and Gemini want the signatures of their reasoning back with the tool calls.
    for block in message.blocks:
        if "reasoning_details" in block:
            sent["reasoning_details"] = block["reasoning_details"]
        if "extra_content" in block and str(block.get("id")) in calls:
            calls[str(block["id"])]["extra_content"] = block["extra_content"]
    return {**sent, "tool_calls": list(calls.values())} if calls else sent


def chat_reply(response: Json) -> Reply:
    choice = (response.get("choices") or [{}])[0]
    if not (message := choice.get("message")) or choice.get("finish_reason") == "error":
        raise Transient(f"the reply holds no message: {str(response)[:300]}", billed=True)
    calls = message.get("tool_calls") or []
    reasoning = {name: message[name] for name in REASONING_FIELDS if message.get(name)}
    blocks: list[Block] = [{"type": "reasoning", **reasoning}] if reasoning else []
    blocks += [call for call in calls if "extra_content" in call]
    usage = response.get("usage") or {}
    prompt = usage.get("prompt_tokens") or 0
    details = usage.get("prompt_tokens_details") or {}
    stop_reason = CHAT_STOP_REASONS.get(choice.get("finish_reason") or "", "end_turn")
    return Reply(
        text=message.get("content") or message.get("refusal") or "",
        stop_reason="refusal" if message.get("refusal") else stop_reason,
        usage=Usage(
            input_tokens=prompt,
            # Gemini counts its thinking in the total alone.
            output_tokens=max(usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - prompt),
            cache_read_tokens=details.get("cached_tokens") or 0,
            cache_write_tokens=details.get("cache_write_tokens") or 0,
        ),
        tool_calls=tuple(chat_tool_call(number, call) for number, call in enumerate(calls)),
        blocks=tuple(blocks),
    )


def chat_tool_call(number: int, call: Json) -> ToolCall:
    """Read a tool call. That of a custom tool has free text in place of arguments."""
    if custom := call.get("custom"):
        name, arguments = custom["name"], {"input": custom["input"]}
    else:
        name, arguments = call["function"]["name"], tool_arguments(call["function"].get("arguments"))
    return ToolCall(id=call.get("id") or f"call_{number}", name=name, arguments=arguments)


RESPONSES_STOP_REASONS = {"max_output_tokens": "max_tokens", "content_filter": "refusal"}
RESPONSES_TOOL_CALLS = ("function_call", "custom_tool_call")


def responses_body(request: Request, settings: ModelSettings) -> Json:
    return {
        "model": settings.name,
        "instructions": request.system or None,
        "input": [entry for message in request.messages for entry in _responses_items(message)],
        "tools": [{"type": "function", "strict": False, **tool.model_dump()} for tool in request.tools],
        "max_output_tokens": request.max_tokens,
        "temperature": request.temperature,
        "reasoning": {"effort": settings.effort} if settings.effort else None,
        "store": False,
    }


def _responses_items(message: Message) -> list[Json]:
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.tool_call_id, "output": message.content}]
    reasoning = [dict(block) for block in message.blocks if block.get("encrypted_content")]
    text = [{"role": message.role, "content": message.content}] if message.content else []
    calls = [
        {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": json.dumps(c.arguments)}
        for c in message.tool_calls
    ]
    return [*({**block, "type": "reasoning"} for block in reasoning), *text, *calls]


def responses_tool_call(entry: Json) -> ToolCall:
    """Read a tool call. That of a custom tool has free text in place of arguments."""
    custom = entry["type"] == "custom_tool_call"
    arguments = {"input": entry["input"]} if custom else tool_arguments(entry["arguments"])
    return ToolCall(id=entry["call_id"], name=entry["name"], arguments=arguments)


def responses_reply(response: Json) -> Reply:
    if response.get("error") or not isinstance(output := response.get("output"), list):
        raise Transient(f"the response failed: {str(response.get('error') or response)[:300]}", billed=True)
    parts = [part for entry in output if entry["type"] == "message" for part in entry["content"]]
    calls = tuple(responses_tool_call(entry) for entry in output if entry["type"] in RESPONSES_TOOL_CALLS)
    why_incomplete = (response.get("incomplete_details") or {}).get("reason", "")
    stop_reason = RESPONSES_STOP_REASONS.get(why_incomplete, "tool_use" if calls else "end_turn")
    refused = any(part["type"] == "refusal" for part in parts)
    usage = response.get("usage") or {}
    details = usage.get("input_tokens_details") or {}
    return Reply(
        text="".join(part.get("text") or part.get("refusal") or "" for part in parts),
        stop_reason="refusal" if refused else stop_reason,
        usage=Usage(
            input_tokens=usage.get("input_tokens") or 0,
            output_tokens=usage.get("output_tokens") or 0,
            cache_read_tokens=details.get("cached_tokens") or 0,
            cache_write_tokens=details.get("cache_write_tokens") or 0,
        ),
        tool_calls=calls,
        blocks=tuple(entry for entry in output if entry["type"] == "reasoning"),
    )


def embeddings_reply(response: Json) -> Reply:
    """Vectors are kept as base64 of 32-bit floats, a quarter of their size in decimals."""
    try:
        rows = sorted(response["data"], key=lambda row: row.get("index", 0))
        vectors: list[Any] = [_pack_vector(row["embedding"]) for row in rows]
        size = len(base64.b64decode(vectors[0])) // 4
    except (LookupError, TypeError, ValueError, AttributeError, struct.error):
        raise Transient(f"the reply holds no embeddings: {str(response)[:300]}", billed=True) from None
    return Reply(
        text=f"[{counted(len(vectors), 'embedding')} of {size} numbers]",
        usage=Usage(input_tokens=(response.get("usage") or {}).get("prompt_tokens") or 0),
        wire={"vectors": vectors},
    )


def _pack_vector(vector: list[float] | str) -> str:
    if isinstance(vector, str):
        return vector
    return base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()


def unpack_vector(vector: str) -> list[float]:
    return [number for (number,) in struct.iter_unpack("<f", base64.b64decode(vector))]
