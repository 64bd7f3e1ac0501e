"""Scores a terminal item by its tests. What they print is never feedback, since it would quote them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from meta_harness.environments.base import EnvironmentFault, Recorded
from meta_harness.environments.rewards import Forfeit, NoReward
from meta_harness.environments.terminal.declared import VerifierOptions
from meta_harness.environments.terminal.machine import Machine
from meta_harness.environments.terminal.shells import TIME_IS_UP, Shell, Shells, declared_by
from meta_harness.records.errors import InputError
from meta_harness.records.task import Grade, Item, TaskSpec
from meta_harness.scorers.base import Attempt, ScorerFault

SOLUTION = "solution/solve.sh"


def checked_reward(reward: float, spec: TaskSpec) -> float:
    """One that the tests cannot give was written by the code under test. `worst` clips low ones."""
    best = VerifierOptions.model_validate(spec.scorer_options).best
    if reward > best:
        raise NoReward(f"the reward is above {best:g}, the `best` of the task's scorer_options")
    if reward < 0 and spec.worst is None:
        raise NoReward("the reward is below 0, and the task names no `worst`")
    return reward


class Verifier:
    def __init__(self, shells: Shells) -> None:
        self._shells = shells
        self._task = shells.task

    async def load(self) -> None:
        """The shells check, before anything is spent, that the task can run."""

    async def close(self) -> None:
        """Each machine is closed with its item."""

    async def grade(self, attempt: Attempt) -> Grade:
        """A replay runs the recorded commands again, but never starts Harbor: a sweep may be a stranger's."""
        item, environment = attempt.item, attempt.environment
        if isinstance(environment, Shell):
            return await self._grade(item, environment.machine)
        assert isinstance(environment, Recorded)
        if declared_by(self._task, item).needs:
            return environment.grade
        async with self._fresh(item) as machine:
            shell = Shell(machine, self._shells.command_seconds, None)
            for call, result in environment.calls:
                if call.name == "shell" and result != TIME_IS_UP:
                    await shell.call(call.name, call.arguments)
            return await self._grade(item, machine)

    async def _grade(self, item: Item, machine: Machine) -> Grade:
        try:
            return Grade(score=await self._reward(machine))
        except Forfeit as forfeit:
            return forfeit.grade(self._task.spec)
        except NoReward as missing:
            if not await self._works_otherwise(item):
                raise ScorerFault(f"{missing}. `meta-harness check` shows what it prints") from None
            feedback = f"The state left behind broke the tests, which otherwise work: {missing}."
            return Grade(score=self._task.spec.failed_score, feedback=feedback)

    async def _reward(self, machine: Machine) -> float:
        return checked_reward(await machine.verify(), self._task.spec)

    async def _works_otherwise(self, item: Item) -> bool:
        """Under Harbor that proves nothing: tests there use the network, which fails now and then."""
        if declared_by(self._task, item).needs:
            return False
        try:
            await self._references(item)
        except (NoReward, Forfeit):
            return False
        return True

    async def _references(self, item: Item) -> tuple[float, float | None]:
        """The rewards for doing nothing, and for the item's own solution if it has one."""
        async with self._fresh(item) as machine:
            idle = await self._reward(machine)
        if SOLUTION not in self._task.item_files[item.id]:
            return idle, None
        async with self._fresh(item) as machine:
            await machine.solve()
            return idle, await self._reward(machine)

    async def try_out(self) -> str:
        """Every local item, and one of Harbor's, since each of those may have an image to build."""
        await self._shells.tools()
        items = sorted((item for rows in self._task.splits.values() for item in rows), key=lambda i: i.source)
        harbor = [item for item in items if declared_by(self._task, item).needs]
        rewards = []
        for item in (item for item in items if item not in harbor[1:]):
            where = f"{self._task.spec.name}, {item.source}"
            try:
                idle, solved = await self._references(item)
            except Forfeit as forfeit:
                raise InputError(
                    f"{where}: honest work gets no reward, because {forfeit} ({forfeit.path}). "
                    "Name each file that its code needs in the arguments, or pipe it in."
                ) from None
            except (NoReward, EnvironmentFault) as error:
                raise InputError(
                    f"{where}: {error}.\n{getattr(error, 'output', '')[-2000:]}".strip()
                ) from None
            if solved is not None and self._task.spec.sign * (solved - idle) <= 0:
                raise InputError(f"{where}: its solution scores {solved:g}, and doing nothing {idle:g}.")
            rewards.append((idle, solved))
        own = [solved for _, solved in rewards if solved is not None]
        solutions = f"the solutions score {sum(own) / len(own):.3g} and " if own else ""
        nothing = sum(idle for idle, _ in rewards) / len(rewards)
        return (
            f"{self._task.spec.name}: on {len(rewards)} items, {solutions}doing nothing scores {nothing:.3g}."
        )

    @asynccontextmanager
    async def _fresh(self, item: Item) -> AsyncIterator[Machine]:
        machine = await self._shells.machine(item)
        try:
            yield machine
        finally:
            await machine.close()
