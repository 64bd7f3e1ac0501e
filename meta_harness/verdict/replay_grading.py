"""Grades a replay's answers, and tells a score that a mended scorer changes from a real difference."""

from collections.abc import Mapping, Sequence

from meta_harness.archive.trace import Slot
from meta_harness.environments.base import EnvironmentInstance, RecordedEpisode
from meta_harness.models.clients import NotRecorded
from meta_harness.records.events import Logged, Scored
from meta_harness.records.task import Grade, Item, TaskSpec
from meta_harness.scorers.base import ScorerFault
from meta_harness.scorers.grading import Grader


class ReplayGrader:
    """Where an older version gave a score, the replay goes on with that one, as online learning did."""

    def __init__(self, grader: Grader, spec: TaskSpec, recorded: Mapping[Slot, Scored]) -> None:
        self._grader = grader
        self._spec = spec
        self._recorded = recorded
        self.changes: dict[Slot, str] = {}
        """What today's version makes of each answer that it scores otherwise."""

    async def load(self) -> None:
        await self._grader.load()

    async def grade(
        self,
        answer: str,
        item: Item,
        logs: Sequence[Logged],
        environment: EnvironmentInstance | RecordedEpisode | None = None,
        trial: int = 0,
    ) -> Grade:
        earlier = self._recorded.get((item.id, trial))
        if not earlier or earlier.answer != answer or not self._may_differ(earlier, answer):
            return await self._grader.grade(answer, item, logs, environment, trial)
        self._grader.has_worked()
        try:
            score = (await self._grader.grade(answer, item, logs, environment, trial)).score
            today = "" if score == earlier.score else f"would score {score:g}"
        except NotRecorded:
            today = "would be put to the judge in other words"
        except ScorerFault as fault:
            today = f"could not be graded: {fault}"
        if today:
            self.changes[item.id, trial] = f"{answer!r:.80} scored {earlier.score:g}, and {today}"
        return Grade(score=earlier.score, feedback=earlier.feedback, metrics=earlier.metrics)

    def _may_differ(self, earlier: Scored, answer: str) -> bool:
        scorer = self._grader.scorer
        return not earlier.holds_for(scorer.version) and scorer.may_differ_by_version(answer)
