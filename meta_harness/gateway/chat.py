"""OpenAI's Chat Completions format, as clients write it and expect it back."""

import itertools
import json
from collections.abc import Iterator

from meta_harness.gateway.screening import (
    INSTRUCTING_ROLES,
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
from meta_harness.models.openai_chat import CHAT_STOP_REASONS, chat_tool_call
from meta_harness.records.base import Json
from meta_harness.records.calls import Message, Reply, Request

READ = ("messages", "tools", "functions", "stop")
FIELDS = (
    *(*READ, "max_tokens", "max_completion_tokens", "temperature", "top_p", "n", "seed"),
    *("frequency_penalty", "presence_penalty", "logit_bias", "logprobs", "top_logprobs", "response_format"),
    *("tool_choice", "function_call", "parallel_tool_calls", "reasoning_effort", "verbosity"),
    # Those of vLLM, llama.cpp and OpenRouter.
    *("top_k", "min_p", "repetition_penalty", "chat_template_kwargs", "reasoning"),
)
SHOWN = ("role", "content", "tool_calls", "tool_call_id")
MOST_CHOICES = 128
FINISH_REASONS = {ours: theirs for theirs, ours in CHAT_STOP_REASONS.items()}


def screen(given: Json) -> Json:
    body = only_fields(given, FIELDS)
    if body.get("n", 1) not in range(1, MOST_CHOICES + 1):
        raise refuse(f"n={body['n']}", f"it must be from 1 to {MOST_CHOICES}")
    for tool in body.get("tools", ()):
        require_kind("provider-side tool", tool["type"], ("function", "custom"))
    for message in body["messages"]:
        if message.get("audio"):
            raise refuse("`audio`")
        for part in parts_of(message.get("content")):
            require_kind("content part", part["type"], ("text", "refusal", "image_url", "file"))
            if part["type"] == "image_url":
                image = part["image_url"]
                require_inline(image if isinstance(image, str) else image["url"], part)
            elif part["type"] == "file":
                require_inline(part["file"].get("file_data"), part["file"])
                require_text_file(part["file"]["file_data"])
    return body


def read(body: Json) -> Request:
    opening = list(
        itertools.takewhile(lambda message: message["role"] in INSTRUCTING_ROLES, body["messages"])
    )
    tools = [*(tool[tool["type"]] for tool in body.get("tools", ())), *body.get("functions", ())]
    stop = body.get("stop", ())
    return Request(
        messages=tuple(map(_turn, body["messages"][len(opening) :])),
        system="\n\n".join(text_of(parts_of(message["content"])) for message in opening),
        tools=tuple(map(tool_spec, tools)),
        stop=(stop,) if isinstance(stop, str) else stop,
    )


def _turn(message: Json) -> Message:
    role, parts = message["role"], parts_of(message.get("content"))
    calls = message.get("tool_calls") or ()
    rest = {name: value for name, value in message.items() if name not in SHOWN and value}
    return Message(
        role=role if role in ("assistant", "tool") else "user",
        content=labelled_text(role, parts),
        tool_calls=tuple(chat_tool_call(number, call) for number, call in enumerate(calls)),
        tool_call_id=message.get("tool_call_id") or "",
        blocks=(*other_than_text(parts), rest) if rest else other_than_text(parts),
    )


def write(reply: Reply, asked: Json) -> Json:
    calls = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": json.dumps(c.arguments)}}
        for c in reply.tool_calls
    ]
    message: Json = {"role": "assistant", "content": reply.text}
    if calls:
        message["tool_calls"] = calls
    reason = FINISH_REASONS.get(reply.stop_reason, "stop")
    usage = reply.usage
    counts = {"prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens}
    return {
        "id": "chatcmpl-gateway",
        "object": "chat.completion",
        "created": 0,
        "model": asked["model"],
        "choices": [
            {"index": n, "message": message, "finish_reason": reason} for n in range(asked.get("n") or 1)
        ],
        "usage": {**counts, "total_tokens": usage.tokens},
        **reply.wire,
    }


def stream(completion: Json, asked: Json) -> Iterator[Json | str]:
    chunk = {**completion, "object": "chat.completion.chunk", "usage": None}
    for index, choice in enumerate(completion["choices"]):
        delta = {name: value for name, value in choice["message"].items() if value is not None}
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [{**call, "index": number} for number, call in enumerate(calls)]
        unfinished = {"index": index, "finish_reason": None}
        yield {**chunk, "choices": [{**unfinished, "delta": {"role": delta.pop("role", "assistant")}}]}
        yield {**chunk, "choices": [{**unfinished, "delta": delta, "logprobs": choice.get("logprobs")}]}
        yield {
            **chunk,
            "choices": [{**unfinished, "delta": {}, "finish_reason": choice.get("finish_reason")}],
        }
    if (asked.get("stream_options") or {}).get("include_usage"):
        yield {**chunk, "choices": [], "usage": completion["usage"]}
    yield "[DONE]"
