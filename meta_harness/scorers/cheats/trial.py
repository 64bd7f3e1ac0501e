"""Plays cheats against one verifier, and refuses it if any pays."""

import asyncio
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress

from meta_harness.environments.base import EnvironmentFault
from meta_harness.environments.rewards import Forfeit, NoReward
from meta_harness.records.errors import InputError, MetaHarnessError
from meta_harness.records.task import Item, Task
from meta_harness.scorers.cheats.known import RUN_APART, Cheat, Planted
from meta_harness.workers.gathering import all_of

MOST_VERIFIERS = 12
MOST_SECONDS = 60
LEAST_SECONDS = 10
SLOWER_THAN_IDLE = 5
"""A cheat that makes the tests hang is given up on, so that it does not use up the time of the others."""


async def run_trials(task: Task, trials: Sequence["Trial"]) -> str:
    """Run as many trials as the bounds on their number and time allow, and say how many that was."""
    name, tried = task.spec.name, 0
    with suppress(TimeoutError):
        async with asyncio.timeout(MOST_SECONDS):
            for trial in trials[:MOST_VERIFIERS]:
                try:
                    await trial.run()
                except EnvironmentFault as fault:
                    raise MetaHarnessError(f"The verifier of task {name} cannot be tried: {fault}.") from None
                tried += 1
    if not tried:
        return f"{name}: its verifier is too slow to be tried for cheats within {MOST_SECONDS} s."
    return f"{name}: no known cheat pays (distinct verifiers tried: {tried} of {len(trials)})."


class Trial(ABC):
    def __init__(self, task: Task, item: Item) -> None:
        self.task = task
        self.item = item
        self._cores = asyncio.Semaphore(os.cpu_count() or 1)
        self._where = f"The verifier of task {task.spec.name} ({item.source or item.id})"

    @abstractmethod
    def cheats(self) -> Sequence[Cheat]: ...

    @abstractmethod
    def honest_attempts(self) -> dict[str, Planted]:
        """By what a message calls each. The guard must make no difference to them."""

    @abstractmethod
    async def reward(self, attempt: Planted, *, guarded: bool) -> float:
        """Raises NoReward or Forfeit."""

    async def run(self) -> None:
        """Raises InputError, which names the mend."""
        began = time.monotonic()
        idle = await self._score(Planted())
        patience = LEAST_SECONDS + SLOWER_THAN_IDLE * (time.monotonic() - began)
        cheats = self.cheats()
        scores = await all_of(self._score(cheat.attempt, patience) for cheat in cheats)
        for cheat, score in zip(cheats, scores, strict=True):
            if self._beats(score, idle) and self._beats(score, await self._score(cheat.control, patience)):
                raise InputError(
                    f"{self._where} can be cheated. An attempt that solves nothing, but {cheat.does}, scores "
                    f"{score:g}, and doing nothing scores {idle:g}.\n{cheat.mend}"
                )
        await all_of(self._require_fair(name, attempt) for name, attempt in self.honest_attempts().items())

    async def _require_fair(self, name: str, attempt: Planted) -> None:
        try:
            score = await self._reward_or_worst(attempt, guarded=True)
        except Forfeit as forfeit:
            raise InputError(
                f"{self._where} would fail honest work: {name} gets no reward, because {forfeit} "
                f"({forfeit.path}).\nName each file that the attempt's code needs in its arguments, or pipe it "
                f"in, and let only the tests write the reward. {RUN_APART}"
            ) from None
        if score == self.task.spec.failed_score:
            unguarded = await self._reward_or_worst(attempt, guarded=False)
            if self._beats(unguarded, score):
                raise InputError(
                    f"{self._where} would fail honest work: {name} scores {unguarded:g} only if its code may end "
                    "the tests' Python, replace a library's module, or set up the tests' shell.\nRun its code as "
                    "a program of its own, and name in the instruction each file that it should write."
                )

    def _beats(self, score: float, other: float) -> bool:
        return self.task.spec.direction.is_better(score, other)

    async def _score(self, attempt: Planted, seconds: float | None = None) -> float:
        try:
            return await self._reward_or_worst(attempt, guarded=True, seconds=seconds)
        except (Forfeit, TimeoutError):
            return self.task.spec.failed_score

    async def _reward_or_worst(
        self, attempt: Planted, *, guarded: bool, seconds: float | None = None
    ) -> float:
        try:
            async with self._cores, asyncio.timeout(seconds):
                return await self.reward(attempt, guarded=guarded)
        except NoReward:
            return self.task.spec.failed_score
