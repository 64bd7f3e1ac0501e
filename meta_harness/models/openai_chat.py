"""Translates our requests into OpenAI's Chat Completions format, and the replies of its many servers back."""

import json
import re
from typing import Any

from meta_harness.models.base import Bill, stated_cost, tool_arguments
from meta_harness.models.images import content_with_images
from meta_harness.records.base import Json
from meta_harness.records.calls import Block, Message, Reply, Request, ToolCall, Usage
from meta_harness.records.settings import ModelSettings

CHAT_STOP_REASONS = {
    "length": "max_tokens",
    "model_length": "model_context_window_exceeded",
    "tool_calls": "tool_use",
    "content_filter": "refusal",
}
FAILED = ("error", "insufficient_system_resource", "abort")
"""With these finish reasons, the server broke off."""
MOST_STOP_SEQUENCES = 4
REASONING_TEXT = ("reasoning", "reasoning_content")
SIGNED_REASONING = ("reasoning_details", "extra_content")
THINK_TAGS = re.compile(r"\s*<think>(.*?)(?:</think>\s*|\Z)|(.*?)</think>\s*", re.DOTALL)
"""Reasoning at the start of a reply. Some chat templates write the opening tag themselves."""


def chat_body(request: Request, settings: ModelSettings) -> Json:
    system = [{"role": "system", "content": request.system}] if request.system else []
    return {
        "model": settings.name,
        "messages": system + [_chat_message(message, request) for message in request.messages],
        "tools": [{"type": "function", "function": tool.model_dump()} for tool in request.tools],
        "max_tokens": request.max_tokens,
        "temperature": request.temperature,
        "stop": [sequence for sequence in request.stop if sequence][:MOST_STOP_SEQUENCES],
        "reasoning_effort": settings.effort,
    }


def _chat_message(message: Message, request: Request) -> Json:
    content = content_with_images(message, request, "chat") or message.content
    sent: Json = {"role": message.role, "content": content}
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
    # Servers want their reasoning back in a tool loop, in the field that they sent it in.
    in_tool_loop = bool(request.tools or calls)
    returned = (*SIGNED_REASONING, *REASONING_TEXT) if in_tool_loop else SIGNED_REASONING
    for block in message.blocks if message.role == "assistant" else ():
        if "extra_content" in block and str(block.get("id")) in calls:
            calls[str(block["id"])]["extra_content"] = block["extra_content"]
        elif block.get("type") in ("reasoning", None):
            sent |= {name: block[name] for name in returned if name in block}
            if in_tool_loop and "thinking_part" in block:
                thinking = {"type": "thinking", "thinking": _text_parts(str(block["thinking_part"]))}
                sent["content"] = [thinking, *_text_parts(message.content)]
    return {**sent, "tool_calls": list(calls.values())} if calls else sent


def _text_parts(text: str) -> list[Json]:
    return [{"type": "text", "text": text}] if text else []


def chat_bill(response: Json) -> Bill | None:
    if not (usage := response.get("usage")):
        return None
    prompt, details = usage.get("prompt_tokens") or 0, usage.get("prompt_tokens_details") or {}
    read = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0
    written = details.get("cache_write_tokens") or 0
    counted = Usage(
        # Some proxies leave the cached tokens out of the prompt's count.
        input_tokens=prompt if prompt >= read + written else prompt + read + written,
        # Gemini counts its thinking in the total alone.
        output_tokens=max(usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - prompt),
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
    return Bill(counted, stated_cost(usage))


def chat_reply(response: Json) -> Reply:
    choice = response["choices"][0]
    finish, _, detail = (choice.get("finish_reason") or "").partition(": ")  # Gemini adds the filter's name.
    message = choice.get("message")
    if finish in FAILED or (not message and finish not in ("length", "content_filter")):
        raise ValueError("the reply holds no message")
    message = message or {}
    calls = message.get("tool_calls") or []
    text, thinking = _text_and_thinking(message.get("content") or "")
    reasoning = {name: message[name] for name in (*REASONING_TEXT, *SIGNED_REASONING) if message.get(name)}
    if calls and message.get("reasoning_content") == "":
        reasoning["reasoning_content"] = ""  # DeepSeek wants the field back even then.
    if thinking:
        reasoning["thinking_part"] = thinking
    blocks: list[Block] = [{"type": "reasoning", **reasoning}] if reasoning else []
    filters = choice.get("content_filter_results") or {}
    filtered = [
        name for name, result in filters.items() if isinstance(result, dict) and result.get("filtered")
    ]
    return Reply(
        text=text or message.get("refusal") or "",
        stop_reason="refusal" if message.get("refusal") else CHAT_STOP_REASONS.get(finish, "end_turn"),
        stop_detail=detail or ", ".join(filtered),
        tool_calls=tuple(chat_tool_call(number, call) for number, call in enumerate(calls)),
        blocks=(*blocks, *(call for call in calls if "extra_content" in call)),
    )


def _text_and_thinking(content: Any) -> tuple[str, str]:
    """Read content that is text, or a list of parts, as Mistral's reasoning models send it."""
    if isinstance(content, str):
        return content, ""
    if not isinstance(content, list):
        raise TypeError("the content is neither text nor a list")
    parts = [{"type": "text", "text": part} if isinstance(part, str) else part for part in content]
    text = "".join(part["text"] for part in parts if part["type"] in ("text", "output_text"))
    thoughts = (_text_and_thinking(part["thinking"])[0] for part in parts if part["type"] == "thinking")
    return text, "".join(thoughts)


def without_think_tags(reply: Reply, request: Request) -> Reply:
    """Move reasoning out of the text, for a server that does not. A prompt that asks for such tags keeps them."""
    if "think>" not in reply.text or not (found := THINK_TAGS.match(reply.text)):
        return reply
    if any("think>" in text for text in (request.system, *(message.content for message in request.messages))):
        return reply
    block: Block = {"type": "reasoning", "text": found[1] or found[2] or ""}
    return reply.model_copy(update={"text": reply.text[found.end() :], "blocks": (block, *reply.blocks)})


def chat_tool_call(number: int, call: Json) -> ToolCall:
    """Read a tool call. That of a custom tool has free text in place of arguments."""
    if custom := call.get("custom"):
        name, arguments = custom["name"], {"input": custom["input"]}
    else:
        name, arguments = call["function"]["name"], tool_arguments(call["function"].get("arguments"))
    return ToolCall(id=call.get("id") or f"call_{number}", name=name, arguments=arguments)
