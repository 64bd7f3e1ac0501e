"""The one path for a tool call: it is given an id, recorded, approved if need be, and run or replayed."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from meta_harness.archive.trace import Slot, read_events
from meta_harness.environments.base import (
    Environment,
    EnvironmentFault,
    EnvironmentInstance,
    ProgramHost,
    RecordedEpisode,
)
from meta_harness.environments.conversation import UserConversation
from meta_harness.models.clients import NotRecorded
from meta_harness.models.recorder import CallRecorder
from meta_harness.records.base import Json, digest, to_json
from meta_harness.records.calls import ToolSpec
from meta_harness.records.errors import InputError, suggestion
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
from meta_harness.records.interaction import Interaction
from meta_harness.records.settings import Settings
from meta_harness.records.task import Grade, Item
from meta_harness.runtime.messages import RUN_PROGRAM, ToolRequest
from meta_harness.workers.executor import Fault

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
                self.episodes[slot].grade = Grade(
                    score=event.score, feedback=event.feedback, metrics=event.metrics
                )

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


class ToolDispatcher:
    """What the episodes of one evaluation share. If its `log` is a replay's, no tool runs."""

    def __init__(self, environment: Environment, approver: Approver, log: ToolCallLog) -> None:
        self.environment = environment
        self.approver = approver
        self.log = log

    async def offer(self, recorder: CallRecorder) -> Sequence[ToolSpec]:
        """Return the tools for the harness. They are recorded, because a replay cannot start a server to list them."""
        if self.log.is_replay:
            return self.log.tools or ()
        tools = tuple(await self.environment.tools())
        if self.log.tools is None:
            self.log.tools = tools
            recorder.write(ToolsOffered(tools=tools))
        elif self.log.tools != tools:
            name = self.environment.task.spec.name
            raise InputError(f"The tools of task {name} have changed since this sweep last used them.")
        return tools


class Episode:
    """One attempt at an item. It opens its own instance of the environment when a tool is first used."""

    def __init__(
        self, dispatcher: ToolDispatcher, recorder: CallRecorder, item: Item, program_host: ProgramHost
    ) -> None:
        self._program_host = program_host
        self._repeated = 0
        """In a replay, how many of the recorded calls the instance has been through."""
        self._dispatcher = dispatcher
        self._recorder = recorder
        self._item = item
        self._occurrences = Counter[str]()
        self._opening = asyncio.Lock()
        self._instance: EnvironmentInstance | None = None
        self.steps = 0
        self.interventions = 0
        self._events: list[Event] = []
        self.conversation: UserConversation | None = None
        if user := dispatcher.environment.user(item, recorder.trial):
            most_turns = dispatcher.environment.settings.limits.user_turns
            self.conversation = UserConversation(user, item.input, most_turns, self._write)

    def interaction(self) -> Interaction:
        """Return what was said and done. In a replay, calls of parallel branches get their recorded order."""
        interaction, log = Interaction.of(self._events), self._dispatcher.log
        if not log.is_replay:
            return interaction
        recorded = log.episodes[self._item.id, self._recorder.trial].calls
        places = {call.id: place for place, (call, _) in enumerate(recorded)}
        calls = sorted(interaction.tool_calls, key=lambda made: places.get(made.call.id, len(places)))
        return replace(interaction, tool_calls=tuple(calls))

    async def environment(self) -> EnvironmentInstance | RecordedEpisode:
        """Return what the scorer may inspect: the live instance, or in a replay the record of it."""
        log = self._dispatcher.log
        if not log.is_replay:
            return await self._opened()
        if self._instance:
            return await self._caught_up()
        return log.episodes[self._item.id, self._recorder.trial]

    async def _caught_up(self, until: str = "") -> EnvironmentInstance:
        """Return a live instance for a replay, in the state that the recorded calls up to `until` left.

        A program has to run again, since only it can make its model calls.
        """
        instance = await self._opened()
        calls = self._dispatcher.log.episodes[self._item.id, self._recorder.trial].calls
        async with self._opening:
            ids = [call.id for call, _ in calls]
            end = ids.index(until) + 1 if until in ids else len(calls)
            while self._repeated < end:
                call, result = calls[self._repeated]
                self._repeated += 1
                if call.name != RUN_PROGRAM:
                    await instance.repeat(call, result)
                elif not result.startswith("Error: "):
                    await instance.run_program(call.arguments, self._program_host)
        return instance

    async def _opened(self) -> EnvironmentInstance:
        async with self._opening:
            if not self._instance:
                self._instance = await self._dispatcher.environment.open(self._item, self._recorder.trial)
        return self._instance

    async def call(self, request: ToolRequest) -> str:
        try:
            call = self._identified(request)
        except ValidationError:
            return "Error: a tool takes named arguments that JSON can hold."
        self.steps += 1
        self._write(call)
        try:
            result = await (self._replay(call) if self._dispatcher.log.is_replay else self._run(call))
        except Fault as fault:
            self._write(ToolAnswered(id=call.id, result=fault.event.reason, failure=fault.event.kind))
            raise
        self._write(ToolAnswered(id=call.id, result=result))
        return result

    def _identified(self, request: ToolRequest) -> ToolUsed:
        """Give the call an id that does not depend on which branch of the harness happens to go first."""
        asked: Json = {"branch": request.branch, "name": request.name, "arguments": request.arguments}
        content_hash = digest(asked)[:12]
        self._occurrences[content_hash] += 1
        where = {"item": self._recorder.item, "trial": self._recorder.trial}
        return ToolUsed.model_validate(
            {**asked, **where, "id": f"{content_hash}-{self._occurrences[content_hash]}"}
        )

    def _write(self, event: Event) -> None:
        self._recorder.write(event)
        self._events.append(event)
        self._dispatcher.log.add(
            event.model_copy(update={"item": self._item.id, "trial": self._recorder.trial})
        )

    def _record_approval(self, approval: Approval) -> None:
        if approval.asked or not approval.granted:
            self.interventions += 1
        self._write(approval)

    async def _replay(self, call: ToolUsed) -> str:
        recorded = self._dispatcher.log.find(call)
        if recorded.result is None:
            raise NotRecorded(call.id)
        if recorded.approval:
            self._record_approval(recorded.approval)
        has_run_program = call.name == RUN_PROGRAM and not recorded.result.startswith("Error: ")
        if has_run_program and not self._dispatcher.environment.why_not_rerun():
            await self._caught_up(until=call.id)
        if recorded.failure:
            raise Fault(recorded.failure, recorded.result)
        return recorded.result

    async def _run(self, call: ToolUsed) -> str:
        if call.name == RUN_PROGRAM:
            return await (await self._opened()).run_program(call.arguments, self._program_host)
        names = [tool.name for tool in self._dispatcher.log.tools or ()]
        if call.name not in names:
            return f"Error: there is no tool {call.name!r}. {suggestion(call.name, names)}"
        instance = await self._opened()
        if self._dispatcher.environment.is_irreversible(call.name):
            earlier = self._dispatcher.log.find(call)
            approval = await self._dispatcher.approver.decide(call, earlier)
            self._record_approval(approval)
            if not approval.granted:
                return f"Error: {call.name} cannot be undone, and this call was not approved."
            # A fresh environment undoes what happened in the sandbox, but not what happened elsewhere.
            grants = self._dispatcher.environment.task.grants
            if earlier.result is not None and grants and grants.network:
                return earlier.result
        return await instance.call(call.name, call.arguments)

    async def close(self) -> None:
        if self._instance:
            await self._instance.close()
