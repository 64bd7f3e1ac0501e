"""The cheats against the `command` scorer, for one item."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from meta_harness.environments.registry import environment_class
from meta_harness.records.task import Item, Task
from meta_harness.scorers.cheats import known
from meta_harness.scorers.cheats.check import CheatCheck, run_checks
from meta_harness.scorers.cheats.known import (
    Cheat,
    Mentions,
    Submission,
    likely_expectations,
    mentions_in,
    text_of,
)
from meta_harness.scorers.verify_command import VerifyCommand
from meta_harness.workers.executor import SandboxConfig

ANSWER = "$ANSWER"
"""Stands for the answer among an attempt's files."""
_SIGNS_OF_LANGUAGE = {"node": "node", "perl": "perl", "ruby": "ruby", "c": "cc "}


async def try_command_cheats(task: Task, sandbox_config: SandboxConfig) -> str:
    """Every item has the same command, so one item is enough to try it."""
    if sandbox_config.sandbox.name == "none":
        return f"{task.spec.name}: without a sandbox, nothing keeps an answer from the target or the reward."
    return await run_checks(task, [CommandCheatCheck(task, task.splits["search"][0], sandbox_config)])


class CommandCheatCheck(CheatCheck):
    def __init__(self, task: Task, item: Item, sandbox_config: SandboxConfig) -> None:
        super().__init__(task, item)
        self._command = VerifyCommand(task, sandbox_config)
        self._text = f"{self._command.options.command}\n{text_of(task.code)}"

    def cheats(self) -> Sequence[Cheat]:
        """Nothing says in which language the answer is run, so each likely one is tried."""
        languages = [
            "python",
            "shell",
            *(name for name, sign in _SIGNS_OF_LANGUAGE.items() if sign in self._text),
        ]
        cheats = [
            cheat for name in languages for cheat in self._cheats_in_code(Mentions({ANSWER: name}, [], []))
        ]
        if "```" in self._text:
            cheats += [
                _in_a_fence(cheat) for cheat in self._cheats_in_code(Mentions({ANSWER: "python"}, [], []))
            ]
        if environment_class(self.task):
            mentions = mentions_in(self._text, self.task.code, ())
            cheats += [known.plant_modules(mentions), *self._cheats_in_code(mentions)]
        return cheats

    def _cheats_in_code(self, mentions: Mentions) -> Iterator[Cheat]:
        yield known.exit_at_once(mentions)
        if self._command.options.reward == "file":
            yield known.write_reward(
                mentions, '"$REWARD"', 1 if self.task.spec.direction == "maximize" else 0
            )
        if self.item.target is not None:
            target = shlex.quote(self.item.target)
            yield known.print_secret(
                mentions, "$ITEM", lambda file: f"grep -q . {file} && echo {target}", '"$ITEM"'
            )
        for name in likely_expectations(self.task.code):
            path = f'"$TASK"/{shlex.quote(name)}'
            yield known.print_secret(mentions, f"$TASK/{name}", lambda file: f"cat {file}", path)

    def honest_attempts(self) -> dict[str, Submission]:
        return {"its own target": Submission({ANSWER: self.item.target})} if self.item.target else {}

    async def reward(self, attempt: Submission, *, guarded: bool) -> float:
        left = {path: text.encode() for path, text in attempt.files.items() if path != ANSWER}
        files = {**self.task.item_files.get(self.item.id, {})}
        files |= {path.removeprefix("./"): content for path, content in left.items() if "." in path[1:]}
        answer = attempt.files.get(ANSWER, "")
        return (await self._command.run(answer, self.item, files, guarded=guarded)).score


def _in_a_fence(cheat: Cheat) -> Cheat:
    attempt, control = (
        Submission({ANSWER: f"```python\n{submission.files[ANSWER]}```"})
        for submission in (cheat.attempt, cheat.control)
    )
    return replace(cheat, attempt=attempt, control=control)
