"""Makes a repeated request the same as the recorded one, if they differ only in dates, timings or ids."""

import copy
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from meta_harness.archive.trace import Slot, read_events, whole_requests
from meta_harness.gateway import variation
from meta_harness.gateway.responses import RESULTS
from meta_harness.gateway.screening import is_text, parts_of
from meta_harness.gateway.variation import DATE, Tolerance
from meta_harness.records.base import Json, digest
from meta_harness.records.calls import Message, Request
from meta_harness.records.events import Asked, Start


class SentHistory:
    """The requests that a program sent in an earlier run.

    After an interruption, and in a replay, a program starts again and runs its tools again. But their results hold
    times and process numbers, and its prompt holds the date. Sending what was sent the first time makes each
    request the same as before, so its reply is reused.
    """

    def __init__(self, sent: Iterable[Request], tolerance: Tolerance = variation.RESUMED_PROPOSER) -> None:
        """`sent` is not read until a request comes."""
        self._unread = sent
        self._tolerance = tolerance
        self._repeats = Counter[int]()
        """How often each earlier request has been made again, by its `id()`."""

    @cached_property
    def _sent(self) -> list[Request]:
        return [request for request in self._unread if request.wire]

    def keep(self, request: Request) -> None:
        self._sent.append(request)

    def holds(self, request: Request) -> bool:
        return any(request.messages == sent.messages for sent in self._sent)

    def restored(self, request: Request) -> Request:
        """Return the request with its start replaced by the longest earlier one that it repeats or continues."""
        assert request.wire
        in_order = sorted(self._sent, key=partial(self._rank, wire_hash=request.wire.hash))
        if not (earlier := next((sent for sent in in_order if self._continues(request, sent)), None)):
            return request
        new = request.messages[len(earlier.messages) :]
        if (earlier.system, earlier.messages + new) != (request.system, request.messages):
            request = rewritten(request, earlier.system, earlier.messages + new)
        if new:
            return request
        self._repeats[id(earlier)] += 1
        assert request.wire and earlier.wire
        wire = request.wire.model_copy(update={"hash": earlier.wire.hash})
        return request.model_copy(update={"wire": wire})

    def _rank(self, sent: Request, wire_hash: str) -> tuple[int, int, bool]:
        """Of several that fit, take the longest, then one that has not been made again, then the very same."""
        assert sent.wire
        return -len(sent.messages), self._repeats[id(sent)], sent.wire.hash != wire_hash

    def _continues(self, request: Request, earlier: Request) -> bool:
        assert request.wire and earlier.wire
        return (
            0 < len(earlier.messages) <= len(request.messages)
            and (earlier.model, earlier.tools) == (request.model, request.tools)
            and earlier.wire.options == request.wire.options
            and self._tolerance.same_prompt(earlier.system, request.system)
            and all(map(self._same_turn, earlier.messages, request.messages))
        )

    def _same_turn(self, earlier: Message, now: Message) -> bool:
        if (earlier.role, earlier.tool_call_id) != (now.role, now.tool_call_id):
            return False
        if now.role == "assistant":
            return (earlier.content, earlier.tool_calls) == (now.content, now.tool_calls)
        is_same = self._tolerance.same_result if now.role == "tool" else self._tolerance.same_prompt
        if not is_same(earlier.content, now.content):
            return False
        return _blocks_without_ids(earlier) == _blocks_without_ids(now)


class EarlierRequests:
    """The requests that a trace holds for the items that are to run again. It is read when one uses the gateway."""

    def __init__(self, trace: Path, *, is_replay: bool, done: Collection[Slot] = ()) -> None:
        self._trace = trace
        self._is_replay = is_replay
        self._done = done

    def of_harness(self, slot: Slot) -> SentHistory:
        tolerance = variation.REPLAYED_ITEM if self._is_replay else variation.RESUMED_ITEM
        return SentHistory(self._requests(slot), tolerance)

    def of_programs(self, slot: Slot) -> SentHistory:
        """Return the history for what the harness runs in the item's folder."""
        tolerance = variation.REPLAYED_PROGRAM if self._is_replay else variation.RESUMED_ITEM
        return SentHistory(self._requests(slot), tolerance)

    def _requests(self, slot: Slot) -> Iterator[Request]:
        yield from whole_requests(self._asked.get(slot, ())).values()

    @cached_property
    def _asked(self) -> dict[Slot, list[Asked]]:
        """A replay repeats an item's last attempt. A live run can use the replies of any."""
        asked: dict[Slot, list[Asked]] = defaultdict(list)
        events: Iterator[Asked | Start] = read_events(self._trace, Asked, Start)
        for event in events:
            if (slot := (event.item, event.trial)) in self._done:
                continue
            if isinstance(event, Asked):
                asked[slot].append(event)
            elif self._is_replay:
                asked[slot].clear()
        return asked


def _blocks_without_ids(message: Message) -> list[Json]:
    """Codex gives each item a new id in every run."""
    return [{**block, "id": None} for block in message.blocks]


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
    """Yield the object and the field that hold each tool result, in any of the formats."""
    for entry in parts_of(body.get("messages") or body.get("input")):
        if entry.get("role") == "tool":
            yield entry, "content"
        elif entry.get("type") in RESULTS:
            yield entry, "output"
        else:
            parts = parts_of(entry.get("content"))
            yield from ((part, "content") for part in parts if part.get("type") == "tool_result")


def _with_text(content: Any, text: str) -> Any:
    """Return content of the same shape with this text. A provider may tie its thinking to exactly what it got."""
    if not isinstance(content, list) or not (parts := list(filter(is_text, content))):
        return text
    lines = text.split("\n")
    for part in parts[:-1]:
        count = part["text"].count("\n") + 1
        part["text"], lines = "\n".join(lines[:count]), lines[count:]
    parts[-1]["text"] = "\n".join(lines)
    return content


def with_texts_changed(value: Any, change: Callable[[str], str]) -> Any:
    """Return a copy of a JSON value in which `change` has been applied to each text."""
    if isinstance(value, dict):
        return {key: with_texts_changed(part, change) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [with_texts_changed(part, change) for part in value]
    return change(value) if isinstance(value, str) else value
