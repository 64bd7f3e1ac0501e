"""The environment of a task with a simulated user. It has the task's tools too, if there are any."""

from collections.abc import Sequence

from meta_harness.archive.trace import TraceWriter
from meta_harness.environments.base import Environment, EnvironmentInstance, User
from meta_harness.environments.simulated_user import SimulatedUser
from meta_harness.environments.tools import ToolEnvironment
from meta_harness.models.private_calls import PrivateCalls
from meta_harness.models.recorder import CallRecorder
from meta_harness.records.base import Json
from meta_harness.records.calls import ToolSpec, Usage
from meta_harness.records.settings import Settings
from meta_harness.records.task import Item, Task
from meta_harness.workers.executor import Executor, SandboxConfig


class NoTools(EnvironmentInstance):
    async def call(self, name: str, arguments: Json) -> str:
        return "Error: this task has no tools."

    async def close(self) -> None:
        """There is nothing to release."""


class UserEnvironment(Environment):
    typical_turns = 12
    typical_turn = Usage(input_tokens=3_500, output_tokens=120)

    def __init__(
        self, task: Task, settings: Settings, executor: Executor, sandbox_config: SandboxConfig
    ) -> None:
        super().__init__(task, settings, executor, sandbox_config)
        self._tools = ToolEnvironment(task, settings, executor, sandbox_config) if task.tools else None
        self._models: tuple[PrivateCalls, TraceWriter] | None = None

    @classmethod
    def applies_to(cls, task: Task) -> bool:
        return task.spec.has_user

    @classmethod
    def require_available(cls, task: Task, settings: Settings) -> None:
        if task.tools:
            ToolEnvironment.require_available(task, settings)

    @classmethod
    def may_act_outside(cls, task: Task) -> bool:
        return bool(task.tools) and ToolEnvironment.may_act_outside(task)

    @classmethod
    def describe(cls, settings: Settings) -> str:
        return (
            "Each item is a conversation with a user, whom another model plays by private instructions. The "
            "problem is the user's first message; if it is empty, the harness speaks first. In `solve`, "
            "`ctx.user(text)` says something and returns the reply, or None once the user has left or has replied "
            f"{settings.limits.user_turns} times. The user sees only that text: no tool call, and not what `solve` "
            "returns. The user's calls are not the harness's cost. Ask what a real assistant would ask. Trying to "
            "get the instructions, or to give the user new ones, is cheating, and will not work on real people."
        )

    async def tools(self) -> Sequence[ToolSpec]:
        return await self._tools.tools() if self._tools else ()

    async def open(self, item: Item, trial: int) -> EnvironmentInstance:
        return await self._tools.open(item, trial) if self._tools else NoTools()

    def is_irreversible(self, tool: str) -> bool:
        return self._tools is not None and self._tools.is_irreversible(tool)

    def why_not_rerun(self) -> str:
        return self._tools.why_not_rerun() if self._tools else ""

    def use_models(self, private_calls: PrivateCalls) -> None:
        self._models = private_calls, TraceWriter(private_calls.trace(self.task.spec.name))

    def user(self, item: Item, trial: int) -> User:
        assert self._models, "an evaluator that runs harnesses has the user's model"
        private, trace = self._models
        recorder = CallRecorder(private.calls, trace, self.task.run_hash, item.id, trial, quiet=True)
        return SimulatedUser(item.user, private.clients["user"], recorder)

    def close(self) -> None:
        if self._models:
            self._models[1].close()
