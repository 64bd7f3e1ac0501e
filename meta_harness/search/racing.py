"""Feeds a candidate its items in a fixed order, and stops once a checkpoint shows that it has lost."""

import asyncio
import math
from collections.abc import Sequence

import numpy as np

from meta_harness.archive.score_table import ScoreTable
from meta_harness.evaluation.run import CandidateRun
from meta_harness.stats.racing import CHECK_EVERY, Race, Run
from meta_harness.workers.executor import all_of


def as_run(table: ScoreTable) -> Run:
    scores, tokens = np.full(table.size, np.nan), np.full(table.size, np.nan)
    for number, cost in table.costs("tokens").items():
        scores[number], tokens[number] = table.metric.direction.oriented(table.rows[number].score), cost
    return Run(scores, tokens)


def window_for(concurrency: int, racers: int) -> int:
    """How far past the last checkpoint a candidate may run: enough that the batch fills the call slots."""
    return CHECK_EVERY * max(1, math.ceil(concurrency / racers / CHECK_EVERY))


class Racer:
    """A decision sees exactly the first 8, 16, 24... items of the order, whichever replies came first."""

    def __init__(self, run: CandidateRun, race: Race, order: Sequence[int], window: int) -> None:
        self._run = run
        self._race = race
        self._order = order
        self._window = window
        self._started: list[asyncio.Task[None]] = []

    async def lost_to(self) -> tuple[str, ScoreTable] | None:
        """Race the candidate. If it loses, return the rival and the scores that decided it."""
        try:
            loss = await self._decide()
            await all_of(self._started)
            return loss
        finally:
            for task in self._started:
                task.cancel()
            await asyncio.gather(*self._started, return_exceptions=True)

    async def _decide(self) -> tuple[str, ScoreTable] | None:
        for checkpoint in range(CHECK_EVERY, len(self._order), CHECK_EVERY):
            self._start_up_to(checkpoint - CHECK_EVERY + self._window)
            while not all(task.done() for task in self._started[:checkpoint]):
                running = [task for task in self._started if not task.done()]
                if len(running) <= self._window // 2 and self._safe_whatever_is_pending():
                    self._start_up_to(len(self._started) + CHECK_EVERY)
                await asyncio.wait(
                    [t for t in self._started if not t.done()], return_when=asyncio.FIRST_COMPLETED
                )
            table = self._run.table.only(self._order[:checkpoint])
            if len(table.rows) < checkpoint:
                return None
            run = as_run(table)
            free = self._run.pays_for_calls_only and not np.nansum(run.tokens)
            if rival := self._race.beaten_by(run, free=free):
                return rival, table
        self._start_up_to(len(self._order))
        return None

    def _start_up_to(self, count: int) -> None:
        self._started += [
            asyncio.create_task(self._run.score(n)) for n in self._order[len(self._started) : count]
        ]

    def _safe_whatever_is_pending(self) -> bool:
        """A slow item need not hold up the next ones, if the candidate would survive even failing it."""
        numbers = list(self._order[: len(self._started)])
        table = self._run.table.only(numbers)
        if len(table.rows) < sum(task.done() for task in self._started) or not table.rows:
            return False
        run = as_run(table)
        pending = [number for number in numbers if number not in table.rows]
        run.scores[pending] = [table.metric.direction.oriented(self._run.worst(number)) for number in pending]
        run.tokens[pending] = np.nanmax(run.tokens)
        return self._race.beaten_by(run) is None
