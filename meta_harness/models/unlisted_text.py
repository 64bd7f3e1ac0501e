"""Finds the text in a gateway request's body that its readable form, which the trace holds, leaves out."""

import json
from collections.abc import Iterator

from meta_harness.records.calls import Request

NOT_PROMPT = frozenset(
    {"type", "role", "status", "id", "cache_control"}
    | {"metadata", "client_metadata", "user", "safety_identifier", "prompt_cache_key"}
)
"""Fields that give a request its structure or name its sender. No model reads their values."""


def unlisted_text(request: Request) -> list[str]:
    """Return each piece of text that would be sent, but that the recorded request does not contain."""
    if not request.wire:
        return []
    listed = set(_strings(request.model_dump(), skip=frozenset()))
    missing = [text for text in _strings(request.wire.body, skip=NOT_PROMPT) if text not in listed]
    if not missing:
        return []
    # The readable form joins a message's parts, so a part may be listed inside a longer text.
    joined = "\0".join([request.system, *(message.content for message in request.messages)])
    return [text for text in dict.fromkeys(missing) if text not in joined]


def _strings(value: object, skip: frozenset[str]) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _strings(part, skip)
    elif isinstance(value, dict):
        for name, part in value.items():
            if name not in skip:
                yield from _strings(_parsed(part) if name == "arguments" else part, skip)


def _parsed(arguments: object) -> object:
    """A tool call's arguments are JSON text in OpenAI's formats. A key that is repeated keeps every value."""
    if not isinstance(arguments, str):
        return arguments
    try:
        return json.loads(arguments, object_pairs_hook=lambda pairs: [value for _, value in pairs])
    except (ValueError, RecursionError):
        return arguments
