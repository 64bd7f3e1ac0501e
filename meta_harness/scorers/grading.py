"""Chooses a task's scorer, and holds every kind to the same rules."""

import asyncio
from collections.abc import Sequence

from meta_harness.blocks.thinking import without_thinking
from meta_harness.environments.base import Environment, Environments, Recorded
from meta_harness.environments.terminal.shells import Shells
from meta_harness.records.errors import InputError, MetaHarnessError
from meta_harness.records.events import Logged
from meta_harness.records.task import Grade, Item, Task
from meta_harness.scorers.base import Attempt, Scorer, ScorerFault
from meta_harness.scorers.command import CommandScorer
from meta_harness.scorers.command_options import COMMAND
from meta_harness.scorers.judge import Judges, JudgeScorer
from meta_harness.scorers.math import MathScorer
from meta_harness.scorers.sandboxed import SandboxedScorer
from meta_harness.scorers.text import TextScorer
from meta_harness.scorers.text_scorers import BUILT_IN
from meta_harness.scorers.verifier import Verifier
from meta_harness.workers.executor import Executor, SandboxConfig

HOPELESS = 8
"""A scorer that fails this often before it first succeeds is not given more paid answers to fail on."""
ONLY_THINKING = (
    "The reply holds only thinking and no answer. It may have been cut off by the limit on tokens."
)


def holds_thinking(text: str) -> bool:
    return without_thinking(text) != text


def scorer_of(
    task: Task,
    executor: Executor,
    judges: Judges | None,
    sandbox_config: SandboxConfig,
    environments: Environments | None,
) -> Scorer:
    spec = task.spec
    if isinstance(environments, Shells):
        return Verifier(environments)
    if spec.scorer == COMMAND:
        return CommandScorer(task, sandbox_config)
    if spec.scorer in BUILT_IN:
        return TextScorer(spec)
    if spec.scorer == "math":
        return MathScorer(spec, executor)
    if spec.judged:
        if not judges:
            raise InputError(f"Task {spec.name} is judged, but the sweep's settings name no judge.")
        return JudgeScorer(task, judges)
    return SandboxedScorer(executor, task.code, spec.scorer)


class Grader:
    def __init__(
        self,
        task: Task,
        executor: Executor,
        judges: Judges | None,
        sandbox_config: SandboxConfig,
        environments: Environments | None,
    ) -> None:
        self._spec = task.spec
        self.scorer = scorer_of(task, executor, judges, sandbox_config, environments)
        self._loading = asyncio.Lock()
        self._loaded = False
        self._faults: list[str] | None = []

    async def load(self) -> None:
        """Raises if the scorer cannot work at all, which is best found out before anything is spent."""
        async with self._loading:
            if not self._loaded:
                try:
                    await self.scorer.load()
                except ScorerFault as fault:
                    raise self._broken(f"cannot be loaded: {fault}") from None
                self._loaded = True
        if self._faults and len(self._faults) >= HOPELESS:
            raise self._broken(f"failed on every answer so far: {self._faults[0]}")

    def has_worked(self) -> None:
        """A resume begins with just the items that the scorer failed on, which says nothing of the rest."""
        self._faults = None

    def _broken(self, how: str) -> MetaHarnessError:
        return MetaHarnessError(f"The scorer {self._spec.scorer} of task {self._spec.name} {how}")

    async def grade(
        self,
        answer: str,
        item: Item,
        logs: Sequence[Logged],
        environment: Environment | Recorded | None = None,
        trial: int = 0,
    ) -> Grade:
        """`environment` is the item's, still open. A replay has its record, and a task without tools none."""
        if not any(map(holds_thinking, item.right_answers)):
            had_thinking, answer = holds_thinking(answer), without_thinking(answer)
            # Where a harness acts through tools, what it did may be graded and its last words may not.
            if had_thinking and not answer.strip() and environment is None:
                return Grade(score=self._spec.failed_score, feedback=ONLY_THINKING)
        try:
            grade = self._within_range(
                await self.scorer.grade(Attempt(answer, item, logs, environment, trial))
            )
        except ScorerFault as fault:
            if self._faults is not None:
                self._faults.append(str(fault))
            raise
        self.has_worked()
        return grade

    def _within_range(self, grade: Grade) -> Grade:
        """No answer may score below a failure, or crashing would be a way to improve."""
        worst = self._spec.worst
        if self._spec.sign * (grade.score - (worst or 0)) >= 0:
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
