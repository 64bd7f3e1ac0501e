"""Keeps a conversation as the provider has seen it, though the program remembers it a little differently."""

import copy
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from meta_harness.gateway.responses import RESULTS
from meta_harness.gateway.screening import is_text, parts_of
from meta_harness.proposers.assistants.transcript import with_texts_changed
from meta_harness.records.base import Json, digest
from meta_harness.records.calls import Message, Request

DATE = re.compile(r"\b\d{4}-\d\d-\d\d\b")


class SentHistory:
    """After an interruption the program starts again, and runs its tools again, which brings back its files.

    But their results hold times and process numbers, and its prompt holds the date. Sending what was sent
    the first time makes each request the same as before, so its reply is reused.
    """

    def __init__(self, sent: Iterable[Request]) -> None:
        self._sent = list(sent)

    def keep(self, request: Request) -> None:
        self._sent.append(request)

    def holds(self, request: Request) -> bool:
        return any(request.messages == sent.messages for sent in self._sent)

    def restored(self, request: Request) -> Request:
        """The request, beginning with the longest earlier one that it repeats or continues."""
        for earlier in sorted(self._sent, key=lambda sent: -len(sent.messages)):
            if _continues(request, earlier):
                new = request.messages[len(earlier.messages) :]
                request = rewritten(request, earlier.system, earlier.messages + new)
                if not new and request.wire and earlier.wire:
                    wire = request.wire.model_copy(update={"hash": earlier.wire.hash})
                    return request.model_copy(update={"wire": wire})
                break
        return request


def _continues(request: Request, earlier: Request) -> bool:
    return (
        len(earlier.messages) <= len(request.messages)
        and earlier.tools == request.tools
        and _same_text(earlier.system, request.system)
        and all(map(_same_turn, earlier.messages, request.messages))
    )


def _same_turn(earlier: Message, now: Message) -> bool:
    if (earlier.role, earlier.tool_call_id) != (now.role, now.tool_call_id):
        return False
    if now.role == "assistant":
        return (earlier.content, earlier.tool_calls) == (now.content, now.tool_calls)
    return now.role == "tool" or (
        _same_text(earlier.content, now.content) and _blocks_without_ids(earlier) == _blocks_without_ids(now)
    )


def _blocks_without_ids(message: Message) -> list[Json]:
    """Codex gives each item a new id in every run."""
    return [{**block, "id": None} for block in message.blocks]


def _same_text(earlier: str, now: str) -> bool:
    return earlier == now or DATE.sub("", earlier) == DATE.sub("", now)


def rewritten(request: Request, system: str, messages: Sequence[Message]) -> Request:
    """Put other tool results and dates into a request, both in its readable form and in its body."""
    assert request.wire
    body = copy.deepcopy(request.wire.body)
    pairs = list(zip(request.messages, messages, strict=True))
    prompts = [(now.content, wanted.content) for now, wanted in pairs if now.role == "user"]
    for now_text, wanted_text in [(request.system, system), *prompts]:
        if now_text != wanted_text:
            dates = dict(zip(DATE.findall(now_text), DATE.findall(wanted_text), strict=False))
            body = with_texts_changed(body, partial(_redated, prompt=now_text, dates=dates))
    results = [(now.content, wanted.content) for now, wanted in pairs if now.role == "tool"]
    for (holder, field), (now_text, wanted_text) in zip(_results(body), results, strict=True):
        if now_text != wanted_text:
            holder[field] = _with_text(holder.get(field), wanted_text)
    wire = request.wire.model_copy(update={"body": body, "hash": digest([request.wire.hash, messages])[:24]})
    return request.model_copy(update={"system": system, "messages": tuple(messages), "wire": wire})


def _redated(text: str, prompt: str, dates: dict[str, str]) -> str:
    if DATE.fullmatch(text) or text not in prompt:
        return text
    return DATE.sub(lambda date: dates.get(date[0], date[0]), text)


def _results(body: Json) -> Iterator[tuple[Json, str]]:
    """Where each tool result is, in any of the formats."""
    for entry in parts_of(body.get("messages") or body.get("input")):
        if entry.get("role") == "tool":
            yield entry, "content"
        elif entry.get("type") in RESULTS:
            yield entry, "output"
        else:
            parts = parts_of(entry.get("content"))
            yield from ((part, "content") for part in parts if part.get("type") == "tool_result")


def _with_text(content: Any, text: str) -> Any:
    """Content of the same shape: a provider may bind its model's thinking to exactly what it was sent."""
    if not isinstance(content, list) or not (parts := list(filter(is_text, content))):
        return text
    lines = text.split("\n")
    for part in parts[:-1]:
        count = part["text"].count("\n") + 1
        part["text"], lines = "\n".join(lines[:count]), lines[count:]
    parts[-1]["text"] = "\n".join(lines)
    return content
