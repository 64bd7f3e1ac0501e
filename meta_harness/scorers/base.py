"""What a scorer is given, and what it has to offer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from meta_harness.environments.base import Environment, Recorded
from meta_harness.records.events import Logged
from meta_harness.records.task import Grade, Item


class ScorerFault(Exception):
    """The scorer is to blame, so the item stays unscored. The message goes in a trace."""


@dataclass(frozen=True)
class Attempt:
    answer: str
    item: Item
    logs: Sequence[Logged]
    environment: Environment | Recorded | None
    trial: int


class Scorer(Protocol):
    async def load(self) -> None:
        """Called once before any grade. Raises ScorerFault if it cannot work at all."""

    async def grade(self, attempt: Attempt) -> Grade:
        """Raises ScorerFault."""

    async def close(self) -> None: ...


class AnswerGrader(Protocol):
    """What an evaluation needs of a task's grader. A replay supplies its own."""

    async def load(self) -> None: ...

    async def grade(
        self,
        answer: str,
        item: Item,
        logs: Sequence[Logged],
        environment: Environment | Recorded | None,
        trial: int,
    ) -> Grade: ...
