"""Writes and reads trace files. A trace has one event on each line, and is only ever appended to."""

import mmap
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TypeVar, cast

from pydantic import TypeAdapter

from meta_harness.archive.files import damaged
from meta_harness.archive.repeats import restored
from meta_harness.records.base import from_json, to_json
from meta_harness.records.calls import Request
from meta_harness.records.events import AnyEvent, Asked, Event, Scored, Start

E = TypeVar("E", bound=Event)
Slot = tuple[str, int]
"""An item's id and a trial."""
LINE_START = b'{"event": "'


@cache
def _adapter() -> TypeAdapter[Event]:
    return TypeAdapter(AnyEvent)


def parse(line: bytes) -> Event:
    return _adapter().validate_python(from_json(line))


def event_line(event: Event) -> bytes:
    head = {"event": event.event, "item": event.item, "trial": event.trial}
    fields = event.model_dump(exclude_defaults=True, exclude={"at"})
    return to_json({**head, **fields, "at": event.at}) + b"\n"


class TraceWriter:
    """Each event is one unbuffered write, so a kill loses nothing that was written before it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor: int | None = None
        self._size = 0

    def _open(self) -> int:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW, 0o666)
        self._size = 0
        if os.fstat(descriptor).st_size:
            with mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) as content:
                self._size = content.rfind(b"\n") + 1
            os.ftruncate(descriptor, self._size)  # Drop the half line that a kill may have left.
        return descriptor

    def write(self, event: Event) -> int:
        """Append the event, and return the offset at which its line starts."""
        if self._descriptor is None:
            self._descriptor = self._open()
        line = event_line(event)
        start, rest = self._size, memoryview(line)
        try:
            while rest:
                rest = rest[os.write(self._descriptor, rest) :]
        except OSError:
            os.ftruncate(self._descriptor, start)
            raise
        self._size += len(line)
        return start

    def close(self) -> None:
        if self._descriptor is not None:
            descriptor, self._descriptor = self._descriptor, None
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def read_located(path: Path, *kinds: type[E]) -> Iterator[tuple[int, E]]:
    """Yield events with their offsets. Lines of other kinds, and a line still being written, are not parsed."""
    if not path.exists():
        return
    wanted = tuple(LINE_START + kind.model_fields["event"].default.encode() + b'"' for kind in kinds)
    with path.open("rb") as file:
        offset = 0
        for number, line in enumerate(file, 1):
            skip = wanted and line.startswith(LINE_START) and not line.startswith(wanted)
            if not skip and line.endswith(b"\n") and not line.isspace():
                try:
                    event = parse(line)
                except ValueError:
                    raise damaged(f"{path}, line {number},", "it is not an event") from None
                if not kinds or isinstance(event, kinds):
                    yield offset, cast(E, event)
            offset += len(line)


def read_events(path: Path, *kinds: type[E]) -> Iterator[E]:
    return (event for _, event in read_located(path, *kinds))


def read_scores(path: Path, scorer_version: int | None = None) -> dict[Slot, Scored]:
    """Return the latest score of each item and trial. With a version, other versions' scores are skipped."""
    return {
        (event.item, event.trial): event
        for event in read_events(path, Scored)
        if scorer_version is None or event.holds_for(scorer_version)
    }


def read_attempts(path: Path, items: Collection[str] | None = None) -> dict[Slot, list[Event]]:
    """Return the events of each item and trial, from its latest start on. With `items`, only theirs are kept."""
    attempts: dict[Slot, list[Event]] = {}
    events: Iterable[Event] = read_events(path)
    for event in events:
        if items is not None and event.item not in items:
            continue
        if isinstance(event, Start):
            attempts[event.item, event.trial] = []
        attempts.setdefault((event.item, event.trial), []).append(event)
    return attempts


def whole_requests(events: Sequence[Event]) -> dict[str, Request]:
    """Return each call's request in full, with the parts that it shares with earlier calls put back."""
    requests: dict[str, Request] = {}
    for event in events:
        if isinstance(event, Asked):
            request = event.request
            if event.repeats and (source := requests.get(event.repeats.call)):
                request = restored(request, event.repeats, source)
            if earlier := requests.get(event.continues):
                messages = earlier.messages[: event.shared] + request.messages
                shared = {"messages": messages, "system": earlier.system, "tools": earlier.tools}
                request = request.model_copy(update=shared)
            requests[event.call] = request
    return requests
