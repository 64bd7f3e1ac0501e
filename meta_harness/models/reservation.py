"""Bounds the tokens of a request before it is sent, so that the meter can reserve their cost."""

import json
from typing import NamedTuple

from meta_harness.models.clients import CountedPrefix
from meta_harness.models.images import images_in, most_tokens
from meta_harness.records.base import to_json
from meta_harness.records.calls import Request
from meta_harness.records.settings import ModelSettings

DOCUMENT_TYPES = ("document", "file", "input_file")
TOKENS_PER_DOCUMENT = 5000
"""Reserved on top of a text document's bytes, for what the provider writes around it."""


class TokenBound(NamedTuple):
    input_tokens: int
    output_tokens: int


def most_usage(request: Request, prefix: CountedPrefix, settings: ModelSettings) -> TokenBound:
    """Return the most input tokens and the most output tokens that a request can use.

    No tokenizer makes more tokens than there are bytes. A chat template adds some, and more for tools.
    """
    new_messages = request.messages[prefix.messages :]
    uncounted = new_messages if prefix.messages else (request,)
    size = sum(len(to_json(part.model_dump(exclude_defaults=True))) for part in uncounted)
    input_tokens = prefix.tokens + size + (1024 if request.tools else 128)
    output_tokens = request.max_tokens or settings.max_tokens
    images = images_in(request, prefix.messages)
    input_tokens += sum(most_tokens(image, settings.name) for image in images)
    if wire := request.wire:
        # The readable form of a gateway request leaves out fields that are sent all the same.
        unlisted = len(to_json(wire.body)) - _prefix_bytes(request, prefix.messages) - size
        input_tokens += max(unlisted, len(to_json(wire.options)))
        documents = sum(_count_documents(list(message.blocks)) for message in new_messages)
        input_tokens += TOKENS_PER_DOCUMENT * documents
        output_tokens = 0 if wire.format == "embeddings" else output_tokens * int(wire.body.get("n", 1))
    return TokenBound(input_tokens, output_tokens)


def _prefix_bytes(request: Request, messages: int) -> int:
    """Return the fewest bytes that a body needs for its system prompt, tools and leading messages."""
    if not messages:
        return 0
    parts: list[object] = [request.system, *((tool.description, tool.parameters) for tool in request.tools)]
    for message in request.messages[:messages]:
        parts += [message.content, *message.blocks, *(call.arguments for call in message.tool_calls)]
    texts = (json.dumps(part, ensure_ascii=False, separators=(",", ":")) for part in parts)
    return sum(len(text.encode(errors="replace")) for text in texts)


def _count_documents(part: object) -> int:
    if isinstance(part, dict):
        own = 1 if part.get("type") in DOCUMENT_TYPES else 0
        return own + _count_documents(list(part.values()))
    if isinstance(part, list):
        return sum(map(_count_documents, part))
    return 0
