"""Runs one candidate through one stage, on all the sweep's tasks."""

import asyncio
from collections.abc import Iterable

from meta_harness.archive.reader import Archive
from meta_harness.archive.score_table import ScoreTable, numbered_items, row_of
from meta_harness.archive.trace import Slot, read_scores
from meta_harness.environments.registry import environment_class
from meta_harness.evaluation.evaluation import Evaluation
from meta_harness.evaluation.evaluator import Evaluator
from meta_harness.models.clients import StandIn
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import Outage, Stuck
from meta_harness.records.events import Scored, Unscored
from meta_harness.records.progress import Progress
from meta_harness.records.stage import SEARCH, Stage
from meta_harness.records.task import Task
from meta_harness.scorers.registry import uses_judge
from meta_harness.stats.metric import GradedItem
from meta_harness.workers.executor import Fault, gather_all


def time_or_memory_failures(scores: dict[Slot, Scored]) -> dict[Slot, Scored]:
    """Return the failures by a limit on time or memory. Running the item again might not repeat them."""
    return {slot: scored for slot, scored in scores.items() if scored.failure in ("time", "memory")}


def train_scores_among(scores: dict[Slot, Scored], task: Task) -> dict[Slot, Scored]:
    train = {item.id for item in task.splits["train"]}
    return {slot: scored for slot, scored in scores.items() if scored.item in train}


class CandidateRun:
    def __init__(
        self,
        evaluator: Evaluator,
        archive: Archive,
        candidate: Candidate,
        stage: Stage,
        stand_in: StandIn | None,
        progress: Progress,
    ) -> None:
        self.candidate = candidate
        self.pays_for_calls_only = not any(uses_judge(t) or environment_class(t) for t in evaluator.tasks)
        self._stage = stage
        self._metric = archive.metric
        self._progress = progress
        self._label = candidate.id if stage.name == SEARCH else f"{candidate.id} on {stage.name}"
        self._items = numbered_items(evaluator.tasks, stage)
        self._evaluations: dict[str, Evaluation] = {}
        files = archive.harness(candidate)
        # Only a starting harness's first stage checks the model's settings. Later, that would end a whole search.
        is_first_stage = stage.name == SEARCH or archive.manifest.command == "transfer"
        starting = is_first_stage and candidate.is_starting
        for task in evaluator.tasks:
            name = task.spec.name
            # Online learning has to go as it did in the search, or this would be another harness.
            searched = read_scores(archive.trace(candidate, name)) if task.spec.learning == "online" else {}
            settled = time_or_memory_failures(searched)
            if not stage.alters_model:
                settled |= train_scores_among(searched, task)
            trace = archive.trace(candidate, name, stage.name)
            self._evaluations[name] = Evaluation(
                evaluator,
                task,
                files,
                trace,
                settled=settled,
                starting=starting,
                is_users_code=candidate.is_starting,
                stand_in=stand_in,
            )
        self._rows: dict[int, GradedItem] = {}
        for number in range(self.size):
            self._update(number)

    @property
    def size(self) -> int:
        return len(self._items)

    @property
    def table(self) -> ScoreTable:
        return ScoreTable(dict(sorted(self._rows.items())), self.size, self._metric)

    @property
    def unscored(self) -> list[Unscored]:
        return [event for evaluation in self._evaluations.values() for event in evaluation.unscored]

    @property
    def stuck(self) -> bool:
        """Whether every item that is unscored now was also left so by an earlier try: a resume will not help."""
        return all(
            event.item in e.unscored_before for e in self._evaluations.values() for event in e.unscored
        )

    def shortfall(self) -> str:
        count, fault = len(self.unscored), self.unscored[0].fault
        items = "1 item is" if count == 1 else f"{count} items are"
        return f"{items} unscored through the {fault}'s fault"

    def outage(self) -> Outage:
        first = self.unscored[0]
        message = f"{self._label}: {self.shortfall()}. {first.item}: {first.reason}"
        if self.stuck and all(event.fault == "scorer" for event in self.unscored):
            return Stuck(
                f"{message}\nThat happened before, so resuming as it is will not help. Mend the row, the "
                "scorer or the judge, and `rescore` this sweep; or start a new sweep with another baseline."
            )
        if first.fault == "scorer":
            return Outage(
                f"{message}\nThe sweep has its own copy of the scorer. After mending yours, `rescore` it."
            )
        return Outage(message)

    async def learn(self) -> Fault | None:
        """Load the harness and let it learn. Return the first fault, if there is one."""
        names = {task.spec.name: None for task, _ in self._items}
        ends = await gather_all(
            self._evaluations[n].learned(trial) for n in names for trial in self._stage.trials
        )
        return next((end for end in ends if isinstance(end, Fault)), None)

    async def score(self, number: int) -> None:
        task, item = self._items[number]
        await gather_all(self._evaluations[task.spec.name].score(item, trial) for trial in self._stage.trials)
        self._update(number)
        self._progress.working(self._label, len(self._rows), self.size)

    async def score_all(self, numbers: Iterable[int] | None = None) -> None:
        await gather_all(map(self.score, range(self.size) if numbers is None else numbers))

    def worst(self, number: int) -> float:
        """Return what this item scores if it fails."""
        return self._items[number][0].spec.failed_score

    def _update(self, number: int) -> None:
        task, item = self._items[number]
        if row := row_of(task.spec.name, item, self._stage, self._evaluations[task.spec.name].scores):
            self._rows[number] = row

    async def __aenter__(self) -> "CandidateRun":
        self._progress.working(self._label, len(self._rows), self.size)
        return self

    async def __aexit__(self, *error: object) -> None:
        self._progress.finished(self._label)
        await asyncio.gather(*(evaluation.close() for evaluation in self._evaluations.values()))
