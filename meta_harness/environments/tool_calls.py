"""What a trace says about earlier tool calls, and who approves the calls that cannot be undone."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from meta_harness.archive.trace import Slot, read_events
from meta_harness.environments.base import EnvironmentFault, RecordedEpisode
from meta_harness.records.base import to_json
from meta_harness.records.calls import ToolSpec
from meta_harness.records.events import (
    Approval,
    Event,
    FaultKind,
    Scored,
    Start,
    ToolAnswered,
    ToolsOffered,
    ToolUsed,
)
from meta_harness.records.settings import Settings
from meta_harness.records.task import Grade

Ask = Callable[[str], Awaitable[bool | None]]
"""Puts a question to the user, and returns None if nobody is there."""


@dataclass
class ToolCallRecord:
    """What is known about one earlier call. Without a `result`, the call never finished."""

    approval: Approval | None = None
    result: str | None = None
    failure: FaultKind | None = None


class ToolCallLog:
    """The tool calls in one trace, by item, trial and id.

    A replay needs the result of every call. A live run keeps only the calls that needed approval.
    """

    def __init__(self, events: Iterable[Event], *, is_replay: bool = False) -> None:
        self.is_replay = is_replay
        self.tools: tuple[ToolSpec, ...] | None = None
        self._records: dict[tuple[str, int, str], ToolCallRecord] = {}
        self.episodes: dict[Slot, RecordedEpisode] = defaultdict(RecordedEpisode)
        asked: dict[tuple[str, int, str], ToolUsed] = {}
        for event in events:
            self.add(event)
            slot = (event.item, event.trial)
            if isinstance(event, Start):
                self.episodes.pop(slot, None)
            elif isinstance(event, ToolUsed):
                asked[*slot, event.id] = event
            elif isinstance(event, ToolAnswered) and (call := asked.get((*slot, event.id))):
                self.episodes[slot].calls.append((call, event.result))
            elif isinstance(event, Scored):
                self.episodes[slot].grade = Grade(score=event.score, feedback=event.feedback)

    @classmethod
    def read(cls, trace: Path) -> "ToolCallLog":
        return cls(read_events(trace, ToolsOffered, Approval, ToolAnswered))

    def add(self, event: Event) -> None:
        if isinstance(event, ToolsOffered):
            self.tools = event.tools
        elif isinstance(event, Approval):
            self._records[event.item, event.trial, event.id] = ToolCallRecord(event)
        elif isinstance(event, ToolAnswered):
            key = (event.item, event.trial, event.id)
            if self.is_replay or key in self._records:
                record = self._records.setdefault(key, ToolCallRecord())
                record.result, record.failure = event.result, event.failure

    def find(self, call: ToolUsed) -> ToolCallRecord:
        return self._records.get((call.item, call.trial, call.id), ToolCallRecord())


class Approver:
    """Decides whether a call that cannot be undone may run, by the settings or by asking the user."""

    def __init__(self, settings: Settings, ask: Ask | None) -> None:
        self._settings = settings
        self._ask = ask
        self._one_at_a_time = asyncio.Lock()

    async def decide(self, call: ToolUsed, earlier: ToolCallRecord) -> Approval:
        """An earlier decision still holds when its item starts again, unless nobody knows how that call ended."""
        if not (approval := earlier.approval):
            asked = self._settings.approval == "ask"
            granted = self._settings.approval == "allow"
            if asked:
                granted = await self._ask_user(call, "cannot be undone. Allow it?", "Resume in a terminal.")
            return Approval(id=call.id, granted=granted, asked=asked)
        if approval.granted and earlier.result is None:
            return approval.model_copy(update={"granted": await self._may_repeat(call)})
        return approval

    async def _may_repeat(self, call: ToolUsed) -> bool:
        if self._settings.unfinished != "ask":
            return self._settings.unfinished == "repeat"
        return await self._ask_user(
            call,
            "was interrupted, and may or may not have taken effect. Do it again?",
            "Resume in a terminal, or with unfinished=repeat or unfinished=skip.",
        )

    async def _ask_user(self, call: ToolUsed, question: str, advice: str) -> bool:
        question = f"{call.name} {to_json(call.arguments).decode()} {question}"
        async with self._one_at_a_time:
            answer = await self._ask(f"{call.item}: {question}") if self._ask else None
        if answer is None:
            raise EnvironmentFault(f"{question} Nobody is there to ask. {advice}")
        return answer
