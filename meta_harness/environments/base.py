"""The world in which a harness acts on one item, through tools."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from meta_harness.records.base import Json
from meta_harness.records.calls import ToolSpec
from meta_harness.records.events import ToolUsed
from meta_harness.records.task import Grade, Item


class EnvironmentFault(Exception):
    """The environment hung, died or could not be reached. The item stays unscored, to be done on resume."""


class Environment(Protocol):
    """One attempt's live world. It stays open until the answer is graded, so a verifier can inspect it."""

    async def call(self, name: str, arguments: Json) -> str:
        """`name` is always one of the tools; parallel branches may call at once. A tool's own error is
        returned, as text that starts with "Error:". Raises EnvironmentFault, or OverQuota to fail the item.
        """

    async def close(self) -> None: ...


@dataclass
class Recorded:
    """What a replay has in place of an environment: how the item's last attempt went."""

    calls: list[tuple[ToolUsed, str]] = field(default_factory=list)
    """With their results, in the order in which those came."""
    grade: Grade = field(default_factory=lambda: Grade(score=0))


class Environments(Protocol):
    """One task's source of them. A replay uses recorded results, and the harness reaches none of these."""

    async def tools(self) -> Sequence[ToolSpec]:
        """Asked before anything is spent. Raises MetaHarnessError if the task cannot run here at all."""

    async def open(self, item: Item, trial: int) -> Environment:
        """A fresh one each time. Raises EnvironmentFault."""

    async def close(self) -> None: ...
