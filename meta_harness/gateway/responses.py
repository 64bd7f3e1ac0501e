"""OpenAI's Responses format, as clients write it and expect it back."""

import itertools
import json
from collections.abc import Iterable, Iterator

from meta_harness.gateway.screening import (
    INSTRUCTING_ROLES,
    STATE,
    labelled_text,
    only_fields,
    other_than_text,
    parts_of,
    refuse,
    require_inline,
    require_kind,
    require_text_file,
    text_of,
    tool_spec,
)
from meta_harness.models.openai_responses import RESPONSES_TOOL_CALLS, responses_tool_call
from meta_harness.records.base import Json
from meta_harness.records.calls import Message, Reply, Request

READ = ("input", "instructions", "tools")
FIELDS = (
    *(*READ, "max_output_tokens", "temperature", "top_p", "top_logprobs", "text", "reasoning", "include"),
    *("tool_choice", "parallel_tool_calls", "max_tool_calls", "truncation"),
)
CLIENT_TOOLS = ("function", "custom", "namespace", "local_shell", "apply_patch")
OTHER_CALLS = ("local_shell_call", "apply_patch_call", "shell_call", "tool_search_call")
MODEL_ITEMS = ("reasoning", *RESPONSES_TOOL_CALLS, *OTHER_CALLS)
RESULTS = tuple(f"{call}_output" for call in (*RESPONSES_TOOL_CALLS, "local_shell_call", "apply_patch_call"))
ITEMS = (
    *("message", "reasoning", "additional_tools", "tool_search_output", "shell_call_output"),
    *(*RESPONSES_TOOL_CALLS, *OTHER_CALLS, *RESULTS),
)
PARTS = ("text", "input_text", "output_text", "refusal", "input_image", "input_file")
STREAMED = {
    "function_call": ("arguments", "function_call_arguments"),
    "custom_tool_call": ("input", "custom_tool_call_input"),
}


def screen(given: Json) -> Json:
    body = only_fields(given, FIELDS)
    if not isinstance(body.get("instructions", ""), str):
        raise refuse("`instructions`", "it must be text")
    _screen_tools(body.get("tools", ()))
    if isinstance(choice := body.get("tool_choice"), dict):
        require_kind("provider-side tool", choice["type"], (*CLIENT_TOOLS, "shell", "allowed_tools"))
    for item in _items(body):
        kind = _kind(item)
        if kind == "item_reference":
            raise refuse("A reference to a stored item", STATE)
        require_kind("input item", kind, ITEMS)
        _screen_tools(item.get("tools") or ())
        if kind == "message" or kind in RESULTS:
            _screen_parts([*parts_of(item.get("content")), *parts_of(item.get("output"))])
    return body


def _screen_tools(tools: Iterable[Json]) -> None:
    for tool in tools:
        is_local_shell = tool["type"] == "shell" and (tool.get("environment") or {}).get("type") == "local"
        is_client_search = tool["type"] == "tool_search" and tool.get("execution") == "client"
        if not is_local_shell and not is_client_search:
            require_kind("provider-side tool", tool["type"], CLIENT_TOOLS)
        _screen_tools(tool.get("tools") or ())


def _screen_parts(parts: Iterable[Json]) -> None:
    for part in parts:
        require_kind("content part", part["type"], PARTS)
        if part["type"] in ("input_image", "input_file"):
            require_inline(part.get("image_url") or part.get("file_data"), part)
        if part["type"] == "input_file":
            require_text_file(part.get("file_data"))


def _items(body: Json) -> list[Json]:
    given = body.get("input", ())
    return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)


def _kind(item: Json) -> str:
    return item.get("type") or ("message" if "role" in item else "item_reference")


def read(body: Json) -> Request:
    items = _items(body)
    opening = list(itertools.takewhile(_is_instruction, items))
    instructions = [body.get("instructions"), *(text_of(parts_of(item["content"])) for item in opening)]
    messages: list[Message] = []
    for from_model, run in itertools.groupby(items[len(opening) :], _is_from_model):
        if from_model:
            messages.append(_assistant_turn(list(run)))
        else:
            messages.extend(map(_turn, run))
    return Request(
        messages=tuple(messages),
        system="\n\n".join(filter(None, instructions)),
        tools=tuple(map(tool_spec, body.get("tools", ()))),
    )


def _is_instruction(item: Json) -> bool:
    return _kind(item) == "message" and item["role"] in INSTRUCTING_ROLES


def _is_from_model(item: Json) -> bool:
    return item.get("role") == "assistant" or _kind(item) in MODEL_ITEMS


def _assistant_turn(items: list[Json]) -> Message:
    parts = [part for item in items if _kind(item) == "message" for part in parts_of(item["content"])]
    return Message(
        role="assistant",
        content=text_of(parts, ""),
        tool_calls=tuple(responses_tool_call(item) for item in items if _kind(item) in RESPONSES_TOOL_CALLS),
        blocks=tuple(item for item in items if _kind(item) not in ("message", *RESPONSES_TOOL_CALLS)),
    )


def _turn(item: Json) -> Message:
    if _kind(item) in RESULTS:
        parts, call = parts_of(item.get("output")), item.get("call_id") or ""
        return Message(role="tool", content=text_of(parts), tool_call_id=call, blocks=other_than_text(parts))
    if _kind(item) != "message":
        return Message(role="user", content="", blocks=(item,))
    parts = parts_of(item["content"])
    return Message(role="user", content=labelled_text(item["role"], parts), blocks=other_than_text(parts))


def write(reply: Reply, asked: Json) -> Json:
    part = {"type": "output_text", "text": reply.text, "annotations": []}
    message = {"type": "message", "id": "msg_gateway", "role": "assistant", "status": "completed"}
    calls = [
        {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": json.dumps(c.arguments)}
        for c in reply.tool_calls
    ]
    response: Json = {
        "id": "resp_gateway",
        "object": "response",
        "created_at": 0,
        "model": asked["model"],
        "status": "completed",
        "instructions": asked.get("instructions"),
        "tools": asked.get("tools") or [],
        "output": [{**message, "content": [part]}, *calls],
        **reply.wire,
    }
    usage = reply.usage
    counts = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
    return {**response, "usage": {**counts, "total_tokens": usage.tokens, **(response.get("usage") or {})}}


def stream(response: Json, asked: Json) -> Iterator[Json]:
    for number, (kind, fields) in enumerate(_events(response)):
        yield {"type": f"response.{kind}", "sequence_number": number, **fields}


def _events(response: Json) -> Iterator[tuple[str, Json]]:
    begun: Json = {"response": {**response, "status": "in_progress", "output": [], "usage": None}}
    yield "created", begun
    yield "in_progress", begun
    for index, item in enumerate(response["output"]):
        place = {"output_index": index, "item_id": item.get("id", "")}
        if item["type"] == "message":
            yield "output_item.added", {"output_index": index, "item": {**item, "content": []}}
            for number, part in enumerate(item["content"]):
                yield from _part_events(part, {**place, "content_index": number})
        elif item["type"] in STREAMED:
            name, kind = STREAMED[item["type"]]
            yield "output_item.added", {"output_index": index, "item": {**item, name: ""}}
            yield f"{kind}.delta", {**place, "delta": item[name]}
            yield f"{kind}.done", {**place, "name": item["name"], name: item[name]}
        else:
            yield "output_item.added", {"output_index": index, "item": item}
        yield "output_item.done", {"output_index": index, "item": item}
    ending = "incomplete" if response["status"] == "incomplete" else "completed"
    yield ending, {"response": response}


def _part_events(part: Json, place: Json) -> Iterator[tuple[str, Json]]:
    name = "refusal" if part["type"] == "refusal" else "text"
    yield "content_part.added", {**place, "part": {**part, name: ""}}
    yield f"{part['type']}.delta", {**place, "delta": part[name], "logprobs": []}
    yield f"{part['type']}.done", {**place, name: part[name], "logprobs": []}
    yield "content_part.done", {**place, "part": part}
