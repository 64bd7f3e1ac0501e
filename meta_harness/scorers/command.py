"""Scores by a fixed command, which runs in a fresh sandbox once the harness has finished."""

import asyncio
import os
import tempfile
from dataclasses import replace
from pathlib import Path

from meta_harness.archive.files import remove_tree, write_folder
from meta_harness.environments.base import Recorded
from meta_harness.environments.rewards import (
    Forfeit,
    NoReward,
    modules_named,
    read_reward,
    require_no_trespass,
)
from meta_harness.environments.scripts import run_script
from meta_harness.environments.tools import ToolEnvironment
from meta_harness.records.base import Files, to_json
from meta_harness.records.task import Grade, Item, Task
from meta_harness.sandbox.base import Grants
from meta_harness.sandbox.guarding import Guarded
from meta_harness.scorers.base import Attempt, ScorerFault
from meta_harness.scorers.command_options import OPTIONS_FILE, CommandOptions
from meta_harness.workers.executor import SandboxConfig

CANNOT_RUN = (126, 127)
"""The statuses with which a shell says that it could not start a program."""
FEEDBACK = 2000


class CommandScorer:
    def __init__(self, task: Task, sandbox_config: SandboxConfig) -> None:
        self._task = task
        self._sandbox_config = sandbox_config
        self.options = CommandOptions.model_validate_json(task.code[OPTIONS_FILE])
        # Its limit is by the clock, so it must not have to share a core with many others.
        self._cores = asyncio.Semaphore(os.cpu_count() or 1)

    async def load(self) -> None:
        """Nothing is kept between items."""

    async def grade(self, attempt: Attempt) -> Grade:
        if isinstance(attempt.environment, Recorded):
            return attempt.environment.grade  # A replay runs no tool, so the files that they left are gone.
        untouched = files = self._task.item_files.get(attempt.item.id, {})
        if isinstance(attempt.environment, ToolEnvironment):
            files = await attempt.environment.files()
        try:
            return await self.run(attempt.answer, attempt.item, files)
        except Forfeit as forfeit:
            return forfeit.grade(self._task.spec)
        except NoReward as missing:
            if not await self._works_otherwise(attempt, untouched):
                shown = f": {missing.output[-FEEDBACK:]}" if self.options.show_output else ""
                advice = shown or ". Set `show_output: true` under scorer_options to see what it prints"
                raise ScorerFault(f"{missing}{advice}") from None
            feedback = f"This answer broke the verify command, which otherwise works: {missing}."
            return Grade(score=self._task.spec.failed_score, feedback=feedback)

    async def _works_otherwise(self, attempt: Attempt, files: Files) -> bool:
        """Whether it gives a reward for an empty answer, and for the target if there is one."""
        try:
            for answer in dict.fromkeys(("", attempt.item.target or "")):
                await self.run(answer, attempt.item, files)
        except (NoReward, Forfeit):
            return False
        return True

    async def run(self, answer: str, item: Item, files: Files, *, guarded: bool = True) -> Grade:
        """Raises NoReward or Forfeit. Only the trial of the command does without the guard."""
        home = Path(tempfile.mkdtemp(prefix="command-", dir=self._sandbox_config.scratch)).resolve()
        try:
            async with self._cores:
                grants = self._prepared(home, answer, item, files)
                if guarded:
                    grants = replace(grants, guarded=self._guard(home, item))
                return await self._verify(home, grants)
        finally:
            await asyncio.to_thread(remove_tree, home)

    def _guard(self, home: Path, item: Item) -> Guarded:
        protected = {"task": "the task's files", "item": "the item's target", "result": "the reward"}
        given = self._task.item_files.get(item.id, {})
        return Guarded(
            protected={str(home / name): what for name, what in protected.items()},
            work=tuple(str(home / name) for name in ("given/answer", "work", "tmp")),
            report=home / "trespass",
            expected_modules=modules_named([self.options.command, item.input, *given]),
            own_variables=("ITEM", "REWARD"),
        )

    def _prepared(self, home: Path, answer: str, item: Item, files: Files) -> Grants:
        folders = {
            "task": self._task.code,
            "item": {
                "item.json": to_json(item.model_dump(include={"id", "input", "target", "accepted", "row"}))
            },
            "given": {
                "answer": answer.encode(errors="replace"),
                "input": item.input.encode(errors="replace"),
            },
            "work": files,
            "tmp": {},
            "result": {},
        }
        for name, content in folders.items():
            write_folder(home / name, content)
        paths = {
            "TASK": "task",
            "ANSWER": "given/answer",
            "INPUT": "given/input",
            "ITEM": "item/item.json",
            "REWARD": "result/reward",
        }
        return Grants(
            cwd=home / "work",
            read=(home / "task", home / "item", home / "given"),
            write=(home / "tmp", home / "work", home / "result"),
            hide=self._sandbox_config.hide,
            env={"PYTHONHASHSEED": "0", **{name: str(home / path) for name, path in paths.items()}},
        )

    async def _verify(self, home: Path, grants: Grants) -> Grade:
        options, sandbox_config = self.options, self._sandbox_config
        ran = await run_script(
            sandbox_config.sandbox, grants, options.command, sandbox_config.limits, options.seconds
        )
        require_no_trespass(grants.guarded)
        output = str(ran).replace(f"{home}/", "")
        if ran.stopped:
            raise NoReward(f"the command was stopped {ran.stopped}", output)
        if options.reward == "file":
            score = read_reward(home / "result/reward", output)
        elif ran.status in CANNOT_RUN:
            raise NoReward(f"the command could not run a program (status {ran.status})", output)
        else:
            score = float(ran.status == 0)
        return Grade(score=score, feedback=output[-FEEDBACK:] if options.show_output else "")

    async def close(self) -> None:
        """Nothing is kept between items."""
