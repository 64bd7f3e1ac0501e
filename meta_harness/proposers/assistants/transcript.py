"""Turns what a program prints into events of the iteration's transcript."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from meta_harness.proposers.assistants.alias import ALIAS, renamed
from meta_harness.proposers.base import Assignment
from meta_harness.records.events import Event, Printed, ToolAnswered, ToolUsed

Json = dict[str, Any]
MOST_CHARACTERS = 64 << 20
EVENT_OVERHEAD = 100
LAST_WORDS = 600


@dataclass(frozen=True)
class Ending:
    """The program's own word on how its work ended."""

    failure: str = ""


Reading = Callable[[Json], Iterable[Event | Ending]]


class Transcript:
    def __init__(self, assignment: Assignment, read: Reading) -> None:
        self.ending: Ending | None = None
        self.last_words = ""
        """The end of what it printed that was no event."""
        self._assignment = assignment
        self._read = read
        self._characters = 0
        self._uses = [_gist(event) for event in assignment.so_far if isinstance(event, ToolUsed)]
        self._answered = {event.id for event in assignment.so_far if isinstance(event, ToolAnswered)}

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
            return self.take_text(line)
        self._characters += len(line) + EVENT_OVERHEAD
        for part in parts:
            if isinstance(part, Ending):
                self.ending = part
            else:
                self.write(part)
        return None

    def take_text(self, line: str) -> None:
        if line.strip():
            self._characters += len(line) + EVENT_OVERHEAD
            self.last_words = f"{self.last_words} {line.strip()[:LAST_WORDS]}"[-LAST_WORDS:].strip()
            self.write(Printed(text=f"{line}\n"))

    def write(self, event: Event) -> None:
        event = renamed(event, str(self._assignment.workspace.root), ALIAS)
        if not self._repeats(event):
            self._assignment.recorder.write(event)

    def _repeats(self, event: Event) -> bool:
        """Tool calls from before an interruption are in the transcript already."""
        if isinstance(event, ToolUsed):
            if _gist(event) in self._uses:
                return True
            self._answered.discard(event.id)
        return isinstance(event, ToolAnswered) and event.id in self._answered


def _gist(use: ToolUsed) -> object:
    return use.id, use.name, use.arguments
