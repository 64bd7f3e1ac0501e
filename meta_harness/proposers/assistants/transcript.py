"""Reads what a program prints, and turns it into events of the iteration's transcript."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass
from typing import IO

from meta_harness.gateway.history import with_texts_changed
from meta_harness.proposers.base import Assignment
from meta_harness.records.base import Json
from meta_harness.records.events import Event, Printed, ToolAnswered, ToolUsed

ALIAS = "/proposer-workspace"
"""The workspace moves between runs, and these programs put its path in every request. The model and the
transcript get this fixed path instead, so requests match after a resume and a sweep holds no local path."""
MOST_CHARACTERS = 64 << 20
EVENT_OVERHEAD = 100
LAST_OUTPUT_CHARACTERS = 600

LONGEST_LINE = 32 << 20
KEPT_OF_LONGER = 16_000


@dataclass(frozen=True)
class Ending:
    """The program's own report of how its work ended."""

    failure: str = ""


EventReader = Callable[[Json], Iterable[Event | Ending]]


class Transcript:
    def __init__(self, assignment: Assignment, read: EventReader) -> None:
        self.ending: Ending | None = None
        self.last_output = ""
        """The end of what it printed that was no event."""
        self._assignment = assignment
        self._read = read
        self._characters = 0
        self._uses = [_identity(event) for event in assignment.earlier_events if isinstance(event, ToolUsed)]
        self._answered = {event.id for event in assignment.earlier_events if isinstance(event, ToolAnswered)}

    @property
    def full(self) -> bool:
        return self._characters > MOST_CHARACTERS

    def take(self, line: str) -> None:
        try:
            parsed = json.loads(line, parse_constant=str)
            parts = list(self._read(parsed)) if isinstance(parsed, dict) else None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            parts = None  # Not an event, or one of a shape that a later version has changed.
        if parts is None:
            self.take_text(line)
            return
        self._characters += len(line) + EVENT_OVERHEAD
        for part in parts:
            if isinstance(part, Ending):
                self.ending = part
            else:
                self.write(part)

    def take_text(self, line: str) -> None:
        if line.strip():
            self._characters += len(line) + EVENT_OVERHEAD
            output = f"{self.last_output} {line.strip()[:LAST_OUTPUT_CHARACTERS]}"
            self.last_output = output[-LAST_OUTPUT_CHARACTERS:].strip()
            self.write(Printed(text=f"{line}\n"))

    def write(self, event: Event) -> None:
        root = str(self._assignment.workspace.root)
        fields = with_texts_changed(event.model_dump(), lambda text: text.replace(root, ALIAS))
        event = type(event).model_validate(fields)
        if not self._repeats(event):
            self._assignment.recorder.write(event)

    def _repeats(self, event: Event) -> bool:
        """Tool calls from before an interruption are in the transcript already."""
        if isinstance(event, ToolUsed):
            if _identity(event) in self._uses:
                return True
            self._answered.discard(event.id)
        return isinstance(event, ToolAnswered) and event.id in self._answered


def _identity(use: ToolUsed) -> object:
    return use.id, use.name, use.arguments


async def lines_of(pipe: IO[bytes]) -> AsyncIterator[str]:
    """Of a line that is too long to hold, only the start is given. Closes the pipe."""
    reader = asyncio.StreamReader()
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), pipe
    )
    line, size = bytearray(), 0
    try:
        while chunk := await reader.read(1 << 20):
            for number, piece in enumerate(chunk.split(b"\n")):
                if number:
                    yield _text(line, size)
                    line, size = bytearray(), 0
                size += len(piece)
                if len(line) <= LONGEST_LINE:
                    line += piece
        if size:
            yield _text(line, size)
    finally:
        transport.close()


def _text(line: bytearray, size: int) -> str:
    if size <= LONGEST_LINE:
        return line.decode(errors="replace")
    return f"{line[:KEPT_OF_LONGER].decode(errors='replace')} [cut: the line had {size:,} bytes]"
