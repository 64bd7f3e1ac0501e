"""Runs a task's scorer under the rules that hold for every scorer: thinking is removed, and scores are bounded."""

import asyncio
from collections.abc import Sequence
from typing import Protocol

from meta_harness.blocks.thinking import without_thinking
from meta_harness.environments.base import Environment, EnvironmentInstance, FilesGone, RecordedEpisode
from meta_harness.records.errors import MetaHarnessError
from meta_harness.records.events import Logged
from meta_harness.records.interaction import NO_INTERACTION, Interaction
from meta_harness.records.task import Grade, Item, Task, TaskSpec
from meta_harness.scorers.base import Attempt, ScorerContext, ScorerFault
from meta_harness.scorers.judge import Judges
from meta_harness.scorers.registry import scorer_for
from meta_harness.workers.executor import Executor, SandboxConfig

MOST_FAULTS_BEFORE_SUCCESS = 8
"""A scorer that fails this often before it first succeeds is not given more paid answers to fail on."""
ONLY_THINKING = (
    "The reply holds only thinking and no answer. It may have been cut off by the limit on tokens."
)


def holds_thinking(text: str) -> bool:
    return without_thinking(text) != text


def vote_of(answer: str, spec: TaskSpec) -> str | None:
    """Return what an answer counts as in a majority vote, or None if this task's answers cannot be voted on."""
    return scorer_for(spec).canonical_form(without_thinking(answer))


class AnswerGrader(Protocol):
    """What an evaluation needs of a task's grader. A replay supplies its own."""

    async def load(self) -> None: ...

    async def grade(
        self,
        answer: str,
        item: Item,
        logs: Sequence[Logged],
        environment: EnvironmentInstance | RecordedEpisode | None,
        trial: int,
        interaction: Interaction,
    ) -> Grade: ...


class Grader:
    """Grades one task's answers with its scorer, which it loads once."""

    def __init__(
        self,
        task: Task,
        executor: Executor,
        judges: Judges | None,
        sandbox_config: SandboxConfig,
        environment: Environment | None,
    ) -> None:
        self._spec = task.spec
        self.scorer = scorer_for(task.spec)
        self._context = ScorerContext(task, executor, sandbox_config, judges, environment)
        self._loading = asyncio.Lock()
        self._loaded = False
        self._faults: list[str] | None = []
        """The scorer's faults so far, or None once it has graded an answer."""

    async def load(self) -> None:
        """Load the scorer. Raises if it cannot work at all, which is best found out before anything is spent."""
        async with self._loading:
            if not self._loaded:
                try:
                    await self.scorer.load(self._context)
                except ScorerFault as fault:
                    raise self._broken(f"cannot be loaded: {fault}") from None
                self._loaded = True
        if self._faults and len(self._faults) >= MOST_FAULTS_BEFORE_SUCCESS:
            raise self._broken(f"failed on every answer so far: {self._faults[0]}")

    def has_worked(self) -> None:
        """Stop counting faults. A resume begins with the items that the scorer failed on, so more will follow."""
        self._faults = None

    def _broken(self, how: str) -> MetaHarnessError:
        return MetaHarnessError(f"The scorer {self._spec.scorer} of task {self._spec.name} {how}")

    async def grade(
        self,
        answer: str,
        item: Item,
        logs: Sequence[Logged],
        environment: EnvironmentInstance | RecordedEpisode | None = None,
        trial: int = 0,
        interaction: Interaction = NO_INTERACTION,
    ) -> Grade:
        """Grade an answer. `environment` is the attempt's open instance, or in a replay the record of it."""
        if not any(map(holds_thinking, item.right_answers)):
            had_thinking, answer = holds_thinking(answer), without_thinking(answer)
            # Where a harness acts through tools, what it did may be graded and its last words may not.
            if had_thinking and not answer.strip() and environment is None:
                return Grade(score=self._spec.failed_score, feedback=ONLY_THINKING)
        try:
            grade = self._within_range(
                await self.scorer.grade(Attempt(answer, item, logs, environment, trial, interaction))
            )
        except FilesGone as gone:
            assert isinstance(environment, RecordedEpisode)
            environment.trusted_because = str(gone)
            return environment.grade
        except ScorerFault as fault:
            if self._faults is not None:
                self._faults.append(str(fault))
            raise
        self.has_worked()
        return grade

    def _within_range(self, grade: Grade) -> Grade:
        """No answer may score below a failure, or crashing would be a way to improve."""
        worst = self._spec.worst
        if not self._spec.direction.is_better(self._spec.failed_score, grade.score):
            return grade
        if worst is None:
            raise ScorerFault(
                f"it returned {grade.score:g}, below the 0 that a failed item gets; "
                "give the lowest score as `worst:` in task.yaml"
            )
        return grade.model_copy(
            update={"score": worst, "metrics": {**grade.metrics, "unclipped": grade.score}}
        )

    async def close(self) -> None:
        await self.scorer.close()
