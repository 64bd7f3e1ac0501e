"""Translates our requests into OpenAI's Responses format, and replies back."""

import json

from meta_harness.models.base import Bill, stated_cost, tool_arguments
from meta_harness.models.images import content_with_images
from meta_harness.records.base import Json
from meta_harness.records.calls import Block, Message, Reply, Request, ToolCall, Usage
from meta_harness.records.settings import ModelSettings

RESPONSES_TOOL_CALLS = ("function_call", "custom_tool_call")
PHASES = ("commentary", "final_answer")


def responses_body(request: Request, settings: ModelSettings) -> Json:
    return {
        "model": settings.name,
        "instructions": request.system or None,
        "input": [entry for message in request.messages for entry in _responses_items(message, request)],
        "tools": [{"type": "function", "strict": False, **tool.model_dump()} for tool in request.tools],
        "max_output_tokens": request.max_tokens,
        "temperature": request.temperature,
        "reasoning": {"effort": settings.effort} if settings.effort else None,
        "store": False,
    }


def _responses_items(message: Message, request: Request) -> list[Json]:
    if parts := content_with_images(message, request, "responses"):
        return [{"role": "user", "content": parts}]
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.tool_call_id, "output": message.content}]
    # The model's messages go back with their phases, unless they say something else than the trace shows.
    phased = [block for block in message.blocks if block.get("phase") in PHASES]
    keeps_phases = message.role == "assistant" and phased and _answer(phased) == message.content
    items: list[Json] = []
    for block in message.blocks:
        if block.get("encrypted_content"):
            items.append({**block, "type": "reasoning"})
        elif keeps_phases and block in phased:
            items.append({"role": "assistant", "content": str(block.get("text")), "phase": block["phase"]})
    if message.content and not keeps_phases:
        items.append({"role": message.role, "content": message.content})
    return items + [
        {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": json.dumps(c.arguments)}
        for c in message.tool_calls
    ]


def _answer(messages: list[Block]) -> str:
    """Commentary counts only in a turn that has nothing else, such as one that calls a tool."""
    final = [message for message in messages if message.get("phase") != "commentary"]
    return "".join(str(message.get("text")) for message in final or messages)


def responses_tool_call(entry: Json) -> ToolCall:
    """Read a tool call. That of a custom tool has free text in place of arguments."""
    custom = entry["type"] == "custom_tool_call"
    arguments = {"input": entry["input"]} if custom else tool_arguments(entry["arguments"])
    return ToolCall(id=entry["call_id"], name=entry["name"], arguments=arguments)


def responses_bill(response: Json) -> Bill | None:
    if not (usage := response.get("usage")):
        return None
    details = usage.get("input_tokens_details") or {}
    counted = Usage(
        input_tokens=usage.get("input_tokens") or 0,
        output_tokens=usage.get("output_tokens") or 0,
        cache_read_tokens=details.get("cached_tokens") or 0,
        cache_write_tokens=details.get("cache_write_tokens") or 0,
    )
    return Bill(counted, stated_cost(usage))


def responses_reply(response: Json) -> Reply:
    if response.get("status") not in ("completed", "incomplete", None):
        raise ValueError("the response did not end")
    output = response["output"]
    kept = [
        _message(entry) if entry["type"] == "message" else entry
        for entry in output
        if entry["type"] in ("message", "reasoning")
    ]
    calls = tuple(responses_tool_call(entry) for entry in output if entry["type"] in RESPONSES_TOOL_CALLS)
    why_incomplete = (response.get("incomplete_details") or {}).get("reason") or ""
    parts = [part for entry in output if entry["type"] == "message" for part in entry["content"]]
    if why_incomplete == "content_filter" or any(part["type"] == "refusal" for part in parts):
        stop_reason = "refusal"
    elif why_incomplete or response.get("status") == "incomplete":
        stop_reason = "max_tokens"
    else:
        stop_reason = "tool_use" if calls else "end_turn"
    return Reply(
        text=_answer([block for block in kept if block["type"] == "message"]),
        stop_reason=stop_reason,
        stop_detail="" if why_incomplete == "max_output_tokens" else why_incomplete,
        tool_calls=calls,
        blocks=tuple(block for block in kept if block["type"] == "reasoning" or block["phase"]),
    )


def _message(entry: Json) -> Block:
    text = "".join(part.get("text") or part.get("refusal") or "" for part in entry["content"])
    return {"type": "message", "phase": entry.get("phase"), "text": text}
