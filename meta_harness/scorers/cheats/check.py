"""Tries cheats against a verifier, and refuses it if one is rewarded or if honest work is not."""

import asyncio
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress

from meta_harness.environments.base import EnvironmentFault
from meta_harness.environments.rewards import Disqualified, NoReward
from meta_harness.records.errors import InputError, MetaHarnessError
from meta_harness.records.task import Item, Task
from meta_harness.scorers.cheats.known import RUN_SEPARATELY, Cheat, Submission
from meta_harness.workers.executor import gather_all

MOST_VERIFIERS = 12
MOST_SECONDS = 60
LEAST_SECONDS = 10
SLOWER_THAN_IDLE = 5
"""A cheat that makes the tests hang is given up on, so that it does not use up the time of the others."""


async def run_checks(task: Task, checks: Sequence["CheatCheck"]) -> str:
    """Run as many checks as the bounds on their number and time allow, and say how many that was."""
    name, tried = task.spec.name, 0
    with suppress(TimeoutError):
        async with asyncio.timeout(MOST_SECONDS):
            for check in checks[:MOST_VERIFIERS]:
                try:
                    await check.run()
                except EnvironmentFault as fault:
                    raise MetaHarnessError(f"The verifier of task {name} cannot be tried: {fault}.") from None
                tried += 1
    if not tried:
        return f"{name}: its verifier is too slow to be tried for cheats within {MOST_SECONDS} s."
    return f"{name}: no known cheat pays (distinct verifiers tried: {tried} of {len(checks)})."


class CheatCheck(ABC):
    """The check of one item's verifier. A subclass says which cheats apply, and how an attempt is run."""

    def __init__(self, task: Task, item: Item) -> None:
        self.task = task
        self.item = item
        self._cores = asyncio.Semaphore(os.cpu_count() or 1)
        self._where = f"The verifier of task {task.spec.name} ({item.source or item.id})"

    @abstractmethod
    def cheats(self) -> Sequence[Cheat]: ...

    @abstractmethod
    def honest_attempts(self) -> dict[str, Submission]:
        """Return attempts whose reward the guard must not change, each under its name in a message."""

    @abstractmethod
    async def reward(self, attempt: Submission, *, guarded: bool) -> float:
        """Run the verifier on an attempt. Raises NoReward or Disqualified."""

    async def run(self) -> None:
        """Raise InputError, with advice, if a cheat scores above both doing nothing and its own control."""
        began = time.monotonic()
        idle = await self._score(Submission())
        time_limit = LEAST_SECONDS + SLOWER_THAN_IDLE * (time.monotonic() - began)
        cheats = self.cheats()
        scores = await gather_all(self._score(cheat.attempt, time_limit) for cheat in cheats)
        for cheat, score in zip(cheats, scores, strict=True):
            if self._beats(score, idle) and self._beats(score, await self._score(cheat.control, time_limit)):
                raise InputError(
                    f"{self._where} can be cheated. An attempt that solves nothing, but {cheat.does}, scores "
                    f"{score:g}, and doing nothing scores {idle:g}.\n{cheat.advice}"
                )
        await gather_all(
            self._require_fair(name, attempt) for name, attempt in self.honest_attempts().items()
        )

    async def _require_fair(self, name: str, attempt: Submission) -> None:
        try:
            score = await self._reward_or_worst(attempt, guarded=True)
        except Disqualified as disqualified:
            raise InputError(
                f"{self._where} would fail honest work: {name} gets no reward, because {disqualified} "
                f"({disqualified.path}).\nName each file that the attempt's code needs in its arguments, or pipe it "
                f"in, and let only the tests write the reward. {RUN_SEPARATELY}"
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

    async def _score(self, attempt: Submission, seconds: float | None = None) -> float:
        try:
            return await self._reward_or_worst(attempt, guarded=True, seconds=seconds)
        except (Disqualified, TimeoutError):
            return self.task.spec.failed_score

    async def _reward_or_worst(
        self, attempt: Submission, *, guarded: bool, seconds: float | None = None
    ) -> float:
        try:
            async with self._cores, asyncio.timeout(seconds):
                return await self.reward(attempt, guarded=guarded)
        except NoReward:
            return self.task.spec.failed_score
