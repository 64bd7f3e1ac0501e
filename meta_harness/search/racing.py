"""Plans a race, feeds the candidate its items in a fixed order, and stops once a checkpoint shows that it has lost."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from meta_harness.archive.item_orders import read_order, save_order
from meta_harness.archive.score_table import ScoreTable
from meta_harness.evaluation.run import CandidateRun
from meta_harness.evaluation.session import Session
from meta_harness.records.candidate import Candidate
from meta_harness.records.manifest import CostUnit
from meta_harness.stats.mean import Mean
from meta_harness.stats.metric_racing import MetricRace
from meta_harness.stats.racing import CHECK_EVERY, Race, RaceToSave, Run, item_order
from meta_harness.verdict.scoring_cost import can_spare_trials
from meta_harness.workers.executor import gather_all

HISTORY = 60
"""How many of the latest candidates tell a race which items are hard, and which tell candidates apart."""


@dataclass(frozen=True)
class RacePlan:
    order: Sequence[int]
    race: Race | MetricRace | None = None
    """None if the candidate runs every item whatever happens."""
    window: int = CHECK_EVERY
    only_hopeless: bool = False
    cost_unit: CostUnit = "tokens"


def as_run(table: ScoreTable, unit: CostUnit) -> Run:
    scores, costs = np.full(table.size, np.nan), np.full(table.size, np.nan)
    metric = table.metric
    for number, cost in table.costs(unit).items():
        row = table.rows[number]
        score = metric.item_score(row) if isinstance(metric, Mean) else row.score
        scores[number], costs[number] = metric.direction.oriented(score), cost
    return Run(scores, costs, {} if isinstance(metric, Mean) else table.rows)


def window_for(concurrency: int, racers: int) -> int:
    """How far past the last checkpoint a candidate may run: enough that the batch fills the call slots."""
    return CHECK_EVERY * max(1, math.ceil(concurrency / racers / CHECK_EVERY))


class RacePlanner:
    """Decides against whom a candidate races, how hard, and in which order it gets the items."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._archive = session.archive
        self._sizes = [len(task.splits["search"]) for task in session.archive.tasks]
        self._run_of = lru_cache(2 * HISTORY)(self._read_run)

    def plan(self, candidate: Candidate) -> RacePlan:
        """Siblings are no rivals, so the plan is the same whichever of them have been scored by now."""
        settings, archive = self._session.settings, self._archive
        others = [
            other
            for other in archive.candidates()
            if other.iteration != candidate.iteration or (candidate.tuned and not other.tuned)
        ]
        rivals = archive.frontier(c for c in archive.eligible(others) if c.lead != "lost")
        if not (candidate.iteration and settings.race and archive.metric.supports_racing and rivals):
            return RacePlan(self._order(candidate))
        concluded = [c for c in others if c.status in ("scored", "stopped")]
        is_mean = isinstance(archive.metric, Mean)
        history = [self._run_of(c.id) for c in concluded[-HISTORY:]] if is_mean else []
        groups = [item.group for task in archive.tasks for item in task.splits["search"]]
        race = self._race({c.id: self._run_of(c.id) for c in rivals}, history, groups)
        is_cheap = can_spare_trials(self._session, rivals[0], candidate.iteration)
        # A candidate that has begun keeps its order, whatever has been scored since.
        if not is_cheap and not archive.stages(candidate):
            save_order(archive, candidate, race.order(self._shuffled(candidate)))
        # Count a whole iteration, not what has been handed in, so that a resume starts the same items.
        window = window_for(settings.model.concurrency, settings.proposals * settings.trials)
        return RacePlan(self._order(candidate), race, window, is_cheap, archive.manifest.cost_unit)

    def _race(self, rivals: dict[str, Run], history: list[Run], groups: list[str]) -> Race | MetricRace:
        goal, metric, baseline = self._archive.goal, self._archive.metric, None
        if goal.saves:
            name = self._archive.require_baseline().id
            baseline = (name, self._run_of(name))
        if not isinstance(metric, Mean):
            return MetricRace(metric, rivals, baseline, goal.margin)
        if not baseline:
            return Race(self._sizes, rivals, history, groups)
        return RaceToSave(self._sizes, rivals, history, groups, baseline=baseline, margin=goal.margin)

    def _order(self, candidate: Candidate) -> list[int]:
        return read_order(self._archive, candidate) or self._shuffled(candidate)

    def _shuffled(self, candidate: Candidate) -> list[int]:
        return item_order(self._sizes, self._session.settings.seed, candidate.iteration)

    def _read_run(self, name: str) -> Run:
        """Leave out the items that ran after the deciding checkpoint, since those depend on timing."""
        candidate = self._archive.find(name)
        table = ScoreTable.on(self._archive, candidate, "search")
        return as_run(table.only(self._order(candidate)[: candidate.items]), self._archive.manifest.cost_unit)


class Racer:
    """A decision sees exactly the first 8, 16, 24... items of the order, whichever replies came first."""

    def __init__(self, run: CandidateRun, plan: RacePlan) -> None:
        assert plan.race
        self._run = run
        self._race = plan.race
        self._plan = plan
        self._started: list[asyncio.Task[None]] = []

    async def lost_to(self) -> tuple[str, ScoreTable] | None:
        """Race the candidate. If it loses, return the rival and the scores that decided it."""
        try:
            loss = await self._decide()
            await gather_all(self._started)
            return loss
        finally:
            for task in self._started:
                task.cancel()
            await asyncio.gather(*self._started, return_exceptions=True)

    async def _decide(self) -> tuple[str, ScoreTable] | None:
        for checkpoint in range(CHECK_EVERY, len(self._plan.order), CHECK_EVERY):
            self._start_up_to(checkpoint - CHECK_EVERY + self._plan.window)
            while not all(task.done() for task in self._started[:checkpoint]):
                running = [task for task in self._started if not task.done()]
                if len(running) <= self._plan.window // 2 and self._safe_whatever_is_pending(checkpoint):
                    self._start_up_to(len(self._started) + CHECK_EVERY)
                await asyncio.wait(
                    [t for t in self._started if not t.done()], return_when=asyncio.FIRST_COMPLETED
                )
            table = self._run.table.only(self._plan.order[:checkpoint])
            if len(table.rows) < checkpoint:
                return None
            run = as_run(table, self._plan.cost_unit)
            # Stopping a candidate that costs nothing saves only time.
            free = self._run.pays_for_calls_only and not np.nansum(run.costs)
            if rival := self._race.beaten_by(run, only_hopeless=self._plan.only_hopeless or free):
                return rival, table
        self._start_up_to(len(self._plan.order))
        return None

    def _start_up_to(self, count: int) -> None:
        self._started += [
            asyncio.create_task(self._run.score(n)) for n in self._plan.order[len(self._started) : count]
        ]

    def _safe_whatever_is_pending(self, checkpoint: int) -> bool:
        """A slow item need not hold up the next ones, if the candidate would survive even failing it."""
        if isinstance(self._race, MetricRace):
            counts = range(checkpoint, len(self._started) + 1)
            return not any(map(self._race.decides_after, counts))
        numbers = list(self._plan.order[: len(self._started)])
        table = self._run.table.only(numbers)
        if len(table.rows) < sum(task.done() for task in self._started) or not table.rows:
            return False
        run = as_run(table, self._plan.cost_unit)
        pending = [number for number in numbers if number not in table.rows]
        worst = [0 if table.metric.joins_trials else self._run.worst(number) for number in pending]
        run.scores[pending] = list(map(table.metric.direction.oriented, worst))
        run.costs[pending] = np.nanmax(run.costs)
        return self._race.beaten_by(run, only_hopeless=self._plan.only_hopeless) is None
