"""The one path for a tool call: it is given an id, recorded, approved if need be, and run or replayed."""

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

    def __init__(self, dispatcher: ToolDispatcher, recorder: CallRecorder, item: Item) -> None:
        self._dispatcher = dispatcher
        self._recorder = recorder
        self._item = item
        self._occurrences = Counter[str]()
        self._opening = asyncio.Lock()
        self._instance: EnvironmentInstance | None = None
        self.steps = 0
        self.interventions = 0

    async def environment(self) -> EnvironmentInstance | RecordedEpisode:
        """Return what the scorer may inspect: the live instance, or in a replay the record of it."""
        log = self._dispatcher.log
        if log.is_replay:
            return log.episodes[self._item.id, self._recorder.trial]
        return await self._opened()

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
        if recorded.failure:
            raise Fault(recorded.failure, recorded.result)
        return recorded.result

    async def _run(self, call: ToolUsed) -> str:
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
