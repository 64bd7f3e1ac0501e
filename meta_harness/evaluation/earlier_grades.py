"""The answers in a trace that another version of the task's scorer graded."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from meta_harness.archive.trace import Slot, read_attempts
from meta_harness.environments.tool_calls import ToolCallLog
from meta_harness.records.events import Event, Logged, Scored
from meta_harness.records.task import Item, Task
from meta_harness.scorers.grading import AnswerGrader
from meta_harness.scorers.registry import scorer_for
from meta_harness.scorers.versions import current_version


def needs_live_environment(task: Task) -> bool:
    """Whether the scorer looks at something that a trace does not hold: a container, or files that tools left."""
    return not scorer_for(task.spec).can_regrade_from_trace(task)


class EarlierGrades:
    """Finds outdated grades, and grades their answers again.

    The grades of the `train` items stand, because in online learning the harness has learned from them.
    """

    def __init__(self, task: Task, trace: Path, scores: Mapping[Slot, Scored], train: Sequence[Item]) -> None:
        self._task = task
        self._trace = trace
        self._version = current_version(task.spec)
        learned_from = {item.id for item in train}
        self.outdated = {
            slot: scored
            for slot, scored in scores.items()
            if not scored.holds_for(self._version) and scored.item not in learned_from
        }

    def can_regrade(self, item: Item, trial: int) -> bool:
        """Whether the item has an outdated grade that can be renewed without running the harness."""
        return (item.id, trial) in self.outdated and not self._needs_live_environment

    async def regrade(self, grader: AnswerGrader, item: Item, trial: int) -> Scored:
        """Grade the recorded answer with today's scorer. The harness does not run."""
        earlier, events = self.outdated[item.id, trial], self._attempts[item.id, trial]
        assert earlier.answer is not None
        logs = sorted((event for event in events if isinstance(event, Logged)), key=lambda log: log.branch)
        has_tools = earlier.steps is not None
        environment = ToolCallLog(events, is_replay=True).episodes[item.id, trial] if has_tools else None
        grade = await grader.grade(earlier.answer, item, logs, environment, trial)
        return earlier.model_copy(update={**dict(grade), "scorer_version": self._version})

    @cached_property
    def _needs_live_environment(self) -> bool:
        return needs_live_environment(self._task)

    @cached_property
    def _attempts(self) -> dict[Slot, list[Event]]:
        return read_attempts(self._trace)
