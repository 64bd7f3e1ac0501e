"""The `Environment` type: the tools that a harness can act with, and the user that it can talk to."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol

from meta_harness.gateway.server import HttpRequest
from meta_harness.models.private_calls import PrivateCalls
from meta_harness.records.base import Files, Json
from meta_harness.records.calls import Spend, ToolSpec, Usage
from meta_harness.records.events import Said, ToolUsed
from meta_harness.records.resource import Resource
from meta_harness.records.settings import Settings
from meta_harness.records.task import Grade, Item, Task
from meta_harness.workers.executor import Executor, SandboxConfig


class EnvironmentFault(Exception):
    """The environment hung, died or could not be reached. The item stays unscored, to be done on resume."""


@dataclass(frozen=True)
class ProgramHost:
    """What a program that the harness starts with `ctx.run` gets from that harness."""

    files: Files
    resources: Sequence[Resource]
    answer: Callable[[HttpRequest], Awaitable[Any]]
    """Answers a request to the gateway as one of the harness's own."""
    calls_made: Callable[[], int]


class EnvironmentInstance(ABC):
    """The live state of one attempt. It stays open until the answer is graded, so a scorer can inspect it."""

    @abstractmethod
    async def call(self, name: str, arguments: Json) -> str:
        """Run one of the environment's tools. Parallel branches of a harness may call this at the same time.

        A tool's own error is returned, as text that starts with "Error:". Raises EnvironmentFault, or
        OverQuota to fail the item.
        """

    async def run_program(self, arguments: Json, host: ProgramHost) -> str:
        """Carry out `ctx.run`. It returns and raises as `call` does, and also raises what a model call does."""
        return "Error: only the items of a terminal task have a folder to run a program in."

    async def repeat(self, call: ToolUsed, result: str) -> None:
        """Do a recorded call again, for what it does to the item's state."""
        await self.call(call.name, call.arguments)

    async def files(self) -> Files | None:
        """Return the item's files as the tools have left them, or None if tools cannot change them."""
        return None

    @abstractmethod
    async def close(self) -> None: ...


class FilesGone(Exception):
    """A replay cannot make the item's final files again, so the recorded score is taken on trust."""


@dataclass
class RecordedEpisode:
    """How an item's last attempt went. A replay has this in place of a live instance."""

    calls: list[tuple[ToolUsed, str]] = field(default_factory=list)
    """Each call with its result, in the order in which the results came."""
    grade: Grade = field(default_factory=lambda: Grade(score=0))
    remake_files: Callable[[], Awaitable[Files | None]] | None = None
    trusted_because: str = ""
    """Set if the scorer needed files that could not be made again."""
    other_result: str = ""
    """Describes the first call that had another result when it ran again."""

    async def files(self) -> Files | None:
        """Make the item's final files again, by running the recorded calls. Raises FilesGone."""
        assert self.remake_files, "`rerun.py` prepares an episode before it is graded"
        return await self.remake_files()


class User(Protocol):
    """The other side of one conversation."""

    @property
    def used(self) -> Spend: ...

    async def reply(self, conversation: Sequence[Said]) -> "UserReply":
        """Answer the last message. Raises EnvironmentFault, or what a model call raises."""


class UserReply(NamedTuple):
    text: str
    is_last: bool
    """Whether the user leaves after this text, which may then be empty."""


class Environment(ABC):
    """One task's environment. It lists the tools, and opens a fresh instance for each attempt."""

    typical_turns: ClassVar[int] = 6
    typical_turn: ClassVar[Usage] = Usage(input_tokens=3_000, output_tokens=150)
    """Guesses at an item's model calls, for the plan of a sweep that has not run one yet."""

    def __init__(
        self, task: Task, settings: Settings, executor: Executor, sandbox_config: SandboxConfig
    ) -> None:
        self.task = task
        self.settings = settings
        self.executor = executor
        self.sandbox_config = sandbox_config

    @classmethod
    @abstractmethod
    def applies_to(cls, task: Task) -> bool:
        """Whether the task's items run in this kind of environment."""

    @classmethod
    @abstractmethod
    def require_available(cls, task: Task, settings: Settings) -> None:
        """Raise MetaHarnessError unless this machine can run every item. Asked before a sweep is created."""

    @classmethod
    @abstractmethod
    def may_act_outside(cls, task: Task) -> bool:
        """Whether an item may change something in the world, so that `check` must not run one."""

    @classmethod
    def describe(cls, settings: Settings) -> str:
        """Return what a proposer's brief should say about this kind, beyond how tools are called."""
        return ""

    @abstractmethod
    async def tools(self) -> Sequence[ToolSpec]:
        """List the tools. Raises MetaHarnessError if the task cannot run here at all."""

    @abstractmethod
    async def open(self, item: Item, trial: int) -> EnvironmentInstance:
        """Start a fresh instance, which the caller closes. Raises EnvironmentFault."""

    def advice_if_unused(self) -> str:
        """Return what to tell a harness that asked the model through the gateway, but never used the environment."""
        return ""

    def is_irreversible(self, tool: str) -> bool:
        """Whether a call of this tool cannot be undone, and so needs approval."""
        return False

    def why_not_rerun(self) -> str:
        """Say why a replay must not run recorded calls again. If it may, return nothing."""
        return ""

    def use_models(self, private_calls: PrivateCalls) -> None:  # noqa: B027
        """Take the way to the models that are part of an environment, such as a simulated user."""

    def user(self, item: Item, trial: int) -> User | None:
        """Return the user for a new attempt, or None if the task has none."""
        return None

    def close(self) -> None:  # noqa: B027
        """Release what all attempts have shared."""
