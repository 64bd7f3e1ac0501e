"""Turns what a program prints into events of the iteration's transcript."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from meta_harness.proposers.base import Assignment
from meta_harness.records.base import Json, Record
from meta_harness.records.events import Event, Printed, ToolAnswered, ToolUsed

R = TypeVar("R", bound=Record)
ALIAS = "/proposer-workspace"
"""The workspace moves between runs, and these programs put its path in every request. The model and the
transcript get this fixed path instead, so requests match after a resume and a sweep holds no local path."""
MOST_CHARACTERS = 64 << 20
EVENT_OVERHEAD = 100
LAST_OUTPUT_CHARACTERS = 600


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
            self.last_output = f"{self.last_output} {line.strip()[:LAST_OUTPUT_CHARACTERS]}"[
                -LAST_OUTPUT_CHARACTERS:
            ].strip()
            self.write(Printed(text=f"{line}\n"))

    def write(self, event: Event) -> None:
        event = renamed(event, str(self._assignment.workspace.root), ALIAS)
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


def renamed(record: R, old: str, new: str) -> R:
    return type(record).model_validate(_replaced(record.model_dump(), old, new))


def _replaced(value: Any, old: str, new: str) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(part, old, new) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_replaced(part, old, new) for part in value]
    return value.replace(old, new) if isinstance(value, str) else value
