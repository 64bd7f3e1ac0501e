"""The scorer `verifier`: a terminal item's tests give the reward."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from statistics import fmean
from typing import NamedTuple

from pydantic import FiniteFloat

from meta_harness.environments.base import EnvironmentFault, RecordedEpisode
from meta_harness.environments.rewards import Disqualified, NoReward, checked_reward
from meta_harness.environments.terminal.backend import TerminalBackend
from meta_harness.environments.terminal.environment import (
    TerminalEnvironment,
    TerminalInstance,
    has_solution,
    needs_harbor,
)
from meta_harness.records.errors import InputError
from meta_harness.records.task import Grade, Item, Task
from meta_harness.scorers.base import Attempt, Scorer, ScorerContext, ScorerFault, ScorerOptions
from meta_harness.scorers.cheats.terminal import try_terminal_cheats
from meta_harness.workers.executor import SandboxConfig


class VerifierOptions(ScorerOptions):
    best: FiniteFloat = 1
    """The highest reward that the tests can give."""


class ReferenceRewards(NamedTuple):
    idle: float
    """The reward for doing nothing."""
    solved: float | None
    """The reward for the item's own solution, if it has one."""


class VerifierScorer(Scorer):
    """What the tests print is never given as feedback, since it would quote them."""

    version = 2
    options_type = VerifierOptions
    options: VerifierOptions
    description = "Hidden tests check the state that the harness leaves behind. Its final words do not count."
    needs_target = False
    scores_zero_to_one = False
    runs_task_code = True
    has_verifier = True

    async def load(self, context: ScorerContext) -> None:
        assert isinstance(context.environment, TerminalEnvironment)
        self._terminal = context.environment
        self._task = context.task

    def can_regrade_from_trace(self, task: Task) -> bool:
        """Recorded commands can run again in a local shell, but a Harbor container is gone."""
        return not any(needs_harbor(task, item) for item in task.items)

    async def try_cheats(self, task: Task, sandbox_config: SandboxConfig) -> str:
        return await try_terminal_cheats(task, sandbox_config, self.options.best)

    async def grade(self, attempt: Attempt) -> Grade:
        """A replay runs the recorded commands again, but never starts Harbor: a sweep may be a stranger's."""
        item, environment = attempt.item, attempt.environment
        if isinstance(environment, TerminalInstance):
            return await self._grade(item, environment.backend)
        assert isinstance(environment, RecordedEpisode)
        if needs_harbor(self._task, item):
            return environment.grade
        async with self._fresh_backend(item) as backend:
            shell = TerminalInstance(self._terminal, backend, None)
            for call, result in environment.calls:
                await shell.repeat(call, result)
            return await self._grade(item, backend)

    async def _grade(self, item: Item, backend: TerminalBackend) -> Grade:
        try:
            return Grade(score=await self._reward(backend))
        except Disqualified as disqualified:
            return disqualified.grade(self.spec)
        except NoReward as missing:
            if not await self._works_otherwise(item):
                raise ScorerFault(f"{missing}. `meta-harness check` shows what it prints") from None
            feedback = f"The state left behind broke the tests, which otherwise work: {missing}."
            return Grade(score=self.spec.failed_score, feedback=feedback)

    async def _reward(self, backend: TerminalBackend) -> float:
        return checked_reward(await backend.verify(), self.options.best, self.spec)

    async def _works_otherwise(self, item: Item) -> bool:
        """Whether the tests give a reward on a fresh backend.

        Under Harbor that would prove nothing, since tests there use the network, which fails now and then.
        """
        if needs_harbor(self._task, item):
            return False
        try:
            await self._reference_rewards(item)
        except (NoReward, Disqualified):
            return False
        return True

    async def _reference_rewards(self, item: Item) -> ReferenceRewards:
        async with self._fresh_backend(item) as backend:
            idle = await self._reward(backend)
        if not has_solution(self._task, item):
            return ReferenceRewards(idle, None)
        async with self._fresh_backend(item) as backend:
            await backend.solve()
            return ReferenceRewards(idle, await self._reward(backend))

    async def self_check(self) -> str:
        """Try every local item, but only one of Harbor's, since each of those may have an image to build."""
        await self._terminal.tools()
        items = sorted(self._task.items, key=lambda i: i.source)
        harbor = [item for item in items if needs_harbor(self._task, item)]
        rewards = [await self._check_item(item) for item in items if item not in harbor[1:]]
        solved = [each.solved for each in rewards if each.solved is not None]
        solutions = f"the solutions score {fmean(solved):.3g} and " if solved else ""
        idle = fmean(each.idle for each in rewards)
        return f"{self.spec.name}: on {len(rewards)} items, {solutions}doing nothing scores {idle:.3g}."

    async def _check_item(self, item: Item) -> ReferenceRewards:
        """Raise InputError unless the tests give a reward, and a better one for the item's own solution."""
        where = f"{self.spec.name}, {item.source}"
        try:
            idle, solved = await self._reference_rewards(item)
        except Disqualified as disqualified:
            raise InputError(
                f"{where}: honest work gets no reward, because {disqualified} ({disqualified.path}). "
                "Name each file that its code needs in the arguments, or pipe it in."
            ) from None
        except NoReward as missing:
            raise InputError(f"{where}: {missing}.\n{missing.output[-2000:]}".strip()) from None
        except EnvironmentFault as fault:
            raise InputError(f"{where}: {fault}.") from None
        if solved is not None and not self.spec.direction.is_better(solved, idle):
            raise InputError(f"{where}: its solution scores {solved:g}, and doing nothing {idle:g}.")
        return ReferenceRewards(idle, solved)

    @asynccontextmanager
    async def _fresh_backend(self, item: Item) -> AsyncIterator[TerminalBackend]:
        backend = await self._terminal.backend(item)
        try:
            yield backend
        finally:
            await backend.close()
