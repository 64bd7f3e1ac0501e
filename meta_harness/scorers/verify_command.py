"""Runs the command of the scorer `command` on one answer, in a fresh sandbox, and reads its reward."""

import asyncio
import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveFloat

from meta_harness.archive.files import remove_tree
from meta_harness.archive.modes import write_with_modes
from meta_harness.environments.rewards import (
    NoReward,
    modules_named,
    read_reward,
    require_no_forbidden_change,
)
from meta_harness.environments.scripts import run_script
from meta_harness.records.base import Files, Record, to_json
from meta_harness.records.task import Grade, Item, Task
from meta_harness.sandbox.base import Grants
from meta_harness.sandbox.guarding import Guarded
from meta_harness.workers.executor import SandboxConfig

OPTIONS_FILE = ".command.json"
"""The options are frozen with the task's code, not in its spec: a command may hold what the answer should be."""
CANNOT_RUN = (126, 127)
"""The statuses with which a shell says that it could not start a program."""
FEEDBACK_CHARACTERS = 2000


class CommandOptions(Record):
    command: str = Field(min_length=1)
    reward: Literal["status", "file"] = "status"
    seconds: PositiveFloat = 60
    show_output: bool = False


class VerifyCommand:
    def __init__(self, task: Task, sandbox_config: SandboxConfig) -> None:
        self._task = task
        self._sandbox_config = sandbox_config
        self.options = CommandOptions.model_validate_json(task.code[OPTIONS_FILE])
        # The command's limit is by the clock, so it must not have to share a core with many others.
        self._cores = asyncio.Semaphore(os.cpu_count() or 1)

    async def run(self, answer: str, item: Item, files: Files, *, guarded: bool = True) -> Grade:
        """Run the command on an answer and its files. Raises NoReward or Disqualified.

        `guarded` is false only in the check for cheats, which measures what difference the guard makes.
        """
        home = Path(tempfile.mkdtemp(prefix="command-", dir=self._sandbox_config.scratch)).resolve()
        try:
            async with self._cores:
                grants = self._write_files(home, answer, item, files)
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
            report=home / "forbidden-change",
            expected_modules=modules_named([self.options.command, item.input, *given]),
            own_variables=("ITEM", "REWARD"),
        )

    def _write_files(self, home: Path, answer: str, item: Item, files: Files) -> Grants:
        """Write the folders that the command sees, and return its access to them."""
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
            write_with_modes(home / name, content)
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
        result = await run_script(
            sandbox_config.sandbox, grants, options.command, sandbox_config.limits, options.seconds
        )
        require_no_forbidden_change(grants.guarded)
        output = str(result).replace(f"{home}/", "")
        if result.stopped:
            raise NoReward(f"the command was stopped {result.stopped}", output)
        if options.reward == "file":
            score = read_reward(home / "result/reward", output)
        elif result.status in CANNOT_RUN:
            raise NoReward(f"the command could not run a program (status {result.status})", output)
        else:
            score = float(result.status == 0)
        return Grade(score=score, feedback=output[-FEEDBACK_CHARACTERS:] if options.show_output else "")
