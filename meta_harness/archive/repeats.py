"""Leaves out of a request what an earlier request of the same item has written, and puts it back.

Otherwise a trace would grow with the square of an item's turns. Each gap gets a note in plain words, so that a trace
can be read as it is. No request refers to another item, so an item's events can be read alone.
"""

import marshal
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from meta_harness.records.calls import Message, Request
from meta_harness.records.events import Asked, RepeatedMessages, RepeatedText, Repeats

SHORTEST_REPEAT = 500
"""Fewer characters than this are written again, which is easier to read."""
CONTEXT = 200
"""The first and the last line of a repeated text are written again, up to this many characters of each. So a line
that has changed appears whole."""
ANCHOR = 128
"""A repeat is found by looking for this many of its characters."""
MOST_SEARCHES = 200
"""This bounds the time that one text takes. What is left of it after that is written whole."""
MESSAGE_OVERHEAD = 30
"""About what a message's role and punctuation take in a trace."""
CONVERSATIONS_REMEMBERED = 16


class ComparableRequest:
    """A request with its parts as bytes, which are equal only if a model would see the same thing.

    `==` on records is slower, and ignores the order of a schema's properties or of a call's arguments.
    """

    def __init__(self, request: Request) -> None:
        self.request = request
        self.fields = request.model_dump(exclude_defaults=True)
        # From version 3 on, marshal's output depends on which objects are shared.
        self.messages = [marshal.dumps(message, 2) for message in self.fields["messages"]]
        self.tools = marshal.dumps(self.fields.get("tools"), 2)

    @cached_property
    def size(self) -> int:
        return _size(self.request)

    @cached_property
    def text(self) -> str:
        return _joined_text(self.request)

    def shared_with(self, earlier: "ComparableRequest") -> int:
        """Count the leading messages that both have, if they have the same system prompt and tools."""
        if (self.request.system, self.tools) != (earlier.request.system, earlier.tools):
            return 0
        return _common_start(self.messages, 0, earlier.messages, 0)


class RequestShortener:
    """Makes the events for the requests of one branch of an item. They have to be written in the same order."""

    def __init__(self, branch: str) -> None:
        self._branch = branch
        self._written: dict[str, ComparableRequest] = {}
        """The latest request of each conversation by its call, oldest first. A harness may take turns among several."""

    def event_for(self, call: str, new: ComparableRequest) -> Asked:
        best = Asked(call=call, branch=self._branch, request=new.request)
        least = new.size
        latest = next(reversed(self._written), None)
        for earlier_call, earlier in self._likeliest_first(new):
            # A reader takes `continues` to mean the latest conversation, unless a gateway client has several.
            shared = new.shared_with(earlier) if earlier_call == latest or new.request.wire else 0
            request, repeats = _shortened(new, shared, earlier, earlier_call)
            if (shared or repeats) and (size := _size(request)) < least:
                changes = {"continues": earlier_call if shared else "", "shared": shared}
                best = best.model_copy(update={**changes, "request": request, "repeats": repeats})
                least = size
                if least < max(SHORTEST_REPEAT, new.size / 10):
                    break
        self._remember(best, new)
        return best

    def _likeliest_first(self, new: ComparableRequest) -> list[tuple[str, ComparableRequest]]:
        newest_first = reversed(self._written.items())
        return sorted(newest_first, key=lambda entry: entry[1].request.system != new.request.system)

    def _remember(self, event: Asked, new: ComparableRequest) -> None:
        """The request takes the place of one that it mostly repeats, or else of the smallest if there are many."""
        source = event.repeats.call if event.repeats else event.continues
        if source and new.size - _size(event.request) > self._written[source].size / 2:
            del self._written[source]
        elif len(self._written) == CONVERSATIONS_REMEMBERED:
            del self._written[min(self._written, key=lambda call: self._written[call].size)]
        self._written[event.call] = new


def restored(request: Request, repeats: Repeats, earlier: Request) -> Request:
    """Return a written request with its notes replaced by what they stand for."""
    source = _joined_text(earlier) if repeats.texts else ""

    def whole_text(text: str, message: int | None) -> str:
        for gap in reversed([gap for gap in repeats.texts if gap.message == message]):
            text = text[: gap.start] + source[gap.source : gap.source + gap.length] + text[gap.end :]
        return text

    runs = {run.message: run for run in repeats.messages}
    messages: list[Message] = []
    for number, message in enumerate(request.messages):
        if run := runs.get(number):
            messages += earlier.messages[run.source : run.source + run.count]
        else:
            messages.append(message.model_copy(update={"content": whole_text(message.content, number)}))
    tools = earlier.tools if repeats.tools else request.tools
    system = whole_text(request.system, None)
    return request.model_copy(update={"system": system, "messages": tuple(messages), "tools": tools})


def _shortened(
    new: ComparableRequest, shared: int, earlier: ComparableRequest, call: str
) -> tuple[Request, Repeats | None]:
    """Return what has to be written of a request. With `shared` messages, the system prompt and tools go too."""
    system, texts = _without_repeats("" if shared else new.request.system, earlier, message=None)
    messages: list[Message] = []
    runs: list[RepeatedMessages] = []
    for part in _messages_and_runs(new, shared, earlier):
        if isinstance(part, _Run):
            runs.append(RepeatedMessages(message=len(messages), source=part.source, count=part.length))
            count = "1 message" if part.length == 1 else f"{part.length:,} messages"
            messages.append(Message(role="user", content=_note(count)))
        elif part.role == "user":
            content, gaps = _without_repeats(part.content, earlier, message=len(messages))
            texts += gaps
            messages.append(part.model_copy(update={"content": content}))
        else:
            messages.append(part)  # Readers recognize a reply or a tool's result by its whole text.
    is_shortened = bool(texts or runs)
    same_tools = is_shortened and not shared and bool(new.request.tools) and new.tools == earlier.tools
    tools = () if shared or same_tools else new.request.tools
    request = new.request.model_copy(update={"system": system, "messages": tuple(messages), "tools": tools})
    repeats = Repeats(call=call, texts=tuple(texts), messages=tuple(runs), tools=same_tools)
    return request, repeats if is_shortened else None


class _Run(NamedTuple):
    """`length` characters or messages that are at `start` in a new request, and at `source` in an earlier one."""

    start: int
    source: int
    length: int


def _messages_and_runs(
    new: ComparableRequest, start: int, earlier: ComparableRequest
) -> Iterator[Message | _Run]:
    """Yield the messages from `start` on, with one run in place of each long series that came before."""
    first_places: dict[bytes, int] = {}
    for place, message in enumerate(earlier.messages):
        first_places.setdefault(message, place)
    while start < len(new.messages):
        source = first_places.get(new.messages[start], 0)
        count = _common_start(new.messages, start, earlier.messages, source)
        if sum(map(len, new.messages[start : start + count])) >= SHORTEST_REPEAT:
            yield _Run(start, source, count)
            start += count
        else:
            yield new.request.messages[start]
            start += 1


def _without_repeats(
    text: str, earlier: ComparableRequest, message: int | None
) -> tuple[str, list[RepeatedText]]:
    if len(text) < SHORTEST_REPEAT:
        return text, []
    kept, done, gaps = "", 0, []
    for run in _runs_of_text(text, earlier.text):
        start, end = _without_outer_lines(text, run.start, run.start + run.length)
        if (length := end - start) >= SHORTEST_REPEAT:
            kept += text[done:start]
            note = _note(f"{length:,} characters")
            source = run.source + start - run.start
            gaps.append(
                RepeatedText(
                    message=message, start=len(kept), end=len(kept) + len(note), source=source, length=length
                )
            )
            kept += note
            done = end
    return kept + text[done:], gaps


def _runs_of_text(text: str, source: str) -> Iterator[_Run]:
    """Yield parts of the text that the source has too, in order and without overlap."""
    done = place = 0
    for _ in range(MOST_SEARCHES):
        if place + ANCHOR > len(text):
            return
        if (found := source.find(text[place : place + ANCHOR])) < 0:
            # The steps lengthen, so that a long new text takes few searches.
            place += max(ANCHOR, (place - done) // 4)
            continue
        reach = min(place - done, found)
        before = _common_end(text[place - reach : place], source[found - reach : found])
        after = _common_start(text, place, source, found)
        yield _Run(place - before, found - before, before + after)
        done = place = place + after


def _without_outer_lines(text: str, start: int, end: int) -> tuple[int, int]:
    """Return the start and the end of a repeat without its first and last line. See `CONTEXT`."""
    first_break = text.find("\n", start + 1, start + CONTEXT)
    last_break = text.rfind("\n", max(end - CONTEXT, 0), end - 1)
    return (
        start + CONTEXT if first_break < 0 else first_break + 1,
        end - CONTEXT if last_break < 0 else last_break,
    )


def _common_start(ours: Sequence[object], start: int, theirs: Sequence[object], source: int) -> int:
    """Count how far two sequences agree from these places on. Slices are compared, since that is done in C."""
    low, high = 0, min(len(ours) - start, len(theirs) - source)
    while low < high:
        middle = (low + high + 1) // 2
        if ours[start + low : start + middle] == theirs[source + low : source + middle]:
            low = middle
        else:
            high = middle - 1
    return low


def _common_end(ours: str, theirs: str) -> int:
    return _common_start(ours[::-1], 0, theirs[::-1], 0)


def _note(amount: str) -> str:
    return f"[... {amount} as in an earlier request ...]"


def _joined_text(request: Request) -> str:
    return "\n".join([request.system, *(message.content for message in request.messages)])


def _size(request: Request) -> int:
    return len(request.system) + sum(len(message.content) + MESSAGE_OVERHEAD for message in request.messages)
