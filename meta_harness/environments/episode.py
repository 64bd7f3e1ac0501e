"""The one path for a tool call: name it, record it, have it approved, and run or replay it."""

import asyncio
from collections import Counter
from collections.abc import Sequence

from pydantic import ValidationError

from meta_harness.environments.base import Environment, EnvironmentInstance, RecordedEpisode
from meta_harness.environments.tool_calls import Approver, ToolCallLog
from meta_harness.models.clients import NotRecorded
from meta_harness.models.recorder import CallRecorder
from meta_harness.records.base import Json, digest
from meta_harness.records.calls import ToolSpec
from meta_harness.records.errors import InputError, suggestion
from meta_harness.records.events import Approval, Event, ToolAnswered, ToolsOffered, ToolUsed
from meta_harness.records.task import Item
from meta_harness.runtime.messages import ToolRequest
from meta_harness.workers.executor import Fault


class ToolDispatcher:
    """A task's tools, as one evaluation uses them. With `whole` actions, it is a replay and runs none."""

    def __init__(self, environment: Environment, approver: Approver, actions: ToolCallLog) -> None:
        self.environment = environment
        self.approver = approver
        self.actions = actions

    async def offer(self, recorder: CallRecorder) -> Sequence[ToolSpec]:
        """Recorded, because a replay cannot start a server to ask it."""
        if self.actions.whole:
            return self.actions.tools or ()
        tools = tuple(await self.environment.tools())
        if self.actions.tools is None:
            self.actions.tools = tools
            recorder.write(ToolsOffered(tools=tools))
        elif self.actions.tools != tools:
            name = self.environment.task.spec.name
            raise InputError(f"The tools of task {name} have changed since this sweep last used them.")
        return tools


class Episode:
    """One attempt at an item, in an environment of its own."""

    def __init__(self, toolset: ToolDispatcher, recorder: CallRecorder, item: Item) -> None:
        self._toolset = toolset
        self._recorder = recorder
        self._item = item
        self._occurrences = Counter[str]()
        self._opening = asyncio.Lock()
        self._environment: EnvironmentInstance | None = None
        self.steps = 0
        self.interventions = 0

    async def environment(self) -> EnvironmentInstance | RecordedEpisode:
        """For the scorer."""
        actions = self._toolset.actions
        return (
            actions.recorded[self._item.id, self._recorder.trial] if actions.whole else await self._opened()
        )

    async def _opened(self) -> EnvironmentInstance:
        async with self._opening:
            if not self._environment:
                self._environment = await self._toolset.environment.open(self._item, self._recorder.trial)
        return self._environment

    async def call(self, request: ToolRequest) -> str:
        try:
            call = self._named(request)
        except ValidationError:
            return "Error: a tool takes named arguments that JSON can hold."
        self.steps += 1
        self._write(call)
        try:
            result = await (self._replay(call) if self._toolset.actions.whole else self._act(call))
        except Fault as fault:
            self._write(ToolAnswered(id=call.id, result=fault.event.reason, failure=fault.event.kind))
            raise
        self._write(ToolAnswered(id=call.id, result=result))
        return result

    def _named(self, request: ToolRequest) -> ToolUsed:
        """The id does not depend on which branch happens to go first."""
        asked: Json = {"branch": request.branch, "name": request.name, "arguments": request.arguments}
        same = digest(asked)[:12]
        self._occurrences[same] += 1
        where = {"item": self._recorder.item, "trial": self._recorder.trial}
        return ToolUsed.model_validate({**asked, **where, "id": f"{same}-{self._occurrences[same]}"})

    def _write(self, event: Event) -> None:
        self._recorder.write(event)
        self._toolset.actions.add(
            event.model_copy(update={"item": self._item.id, "trial": self._recorder.trial})
        )

    def _note(self, approval: Approval) -> None:
        self.interventions += approval.asked or not approval.granted
        self._write(approval)

    async def _replay(self, call: ToolUsed) -> str:
        recorded = self._toolset.actions.find(call)
        if recorded.result is None:
            raise NotRecorded(call.id)
        if recorded.approval:
            self._note(recorded.approval)
        if recorded.failure:
            raise Fault(recorded.failure, recorded.result)
        return recorded.result

    async def _act(self, call: ToolUsed) -> str:
        names = [tool.name for tool in self._toolset.actions.tools or ()]
        if call.name not in names:
            return f"Error: there is no tool {call.name!r}. {suggestion(call.name, names)}"
        environment = await self._opened()
        if self._toolset.environment.is_irreversible(call.name):
            earlier = self._toolset.actions.find(call)
            approval = await self._toolset.approver.decide(call, earlier)
            self._note(approval)
            if not approval.granted:
                return f"Error: {call.name} cannot be undone, and this call was not approved."
            # A fresh environment undoes what happened in the sandbox, but not what happened elsewhere.
            grants = self._toolset.environment.task.grants
            if earlier.result is not None and grants and grants.network:
                return earlier.result
        return await environment.call(call.name, call.arguments)

    async def close(self) -> None:
        if self._environment:
            await self._environment.close()
