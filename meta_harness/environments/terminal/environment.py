"""The environment of a terminal task. Its one tool is a shell, which runs locally or in Harbor."""

import asyncio
import os
import time
from collections.abc import Sequence
from functools import cache

from meta_harness.environments.base import Environment, EnvironmentInstance
from meta_harness.environments.terminal.backend import TerminalBackend
from meta_harness.environments.terminal.harbor import (
    PYTHON_VARIABLE,
    HarborBackend,
    harbor_python,
    harbor_version,
)
from meta_harness.environments.terminal.local import LocalBackend
from meta_harness.environments.terminal.task_config import TERMINAL_SCORER, TaskConfig, read_task_config
from meta_harness.records.base import Json
from meta_harness.records.calls import ToolSpec, Usage
from meta_harness.records.errors import InputError, MetaHarnessError
from meta_harness.records.settings import HarborSettings, Settings
from meta_harness.records.task import Item, Task
from meta_harness.sandbox.bubblewrap import Bubblewrap

SHELL = ToolSpec(
    name="shell",
    description=(
        "Run a bash command and get what it prints. Each call is a new shell in the task's folder, with no "
        "keyboard: files last from call to call, but variables and the current directory do not."
    ),
    parameters={"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]},
)
LONGEST_COMMAND = 100_000
"""The limit is in bytes. Harbor passes a command as one argument, and Linux allows little more."""
TIME_IS_UP = "Error: the task's time is used up, so no more commands run. Finish now."


def config_of(task: Task, item: Item) -> TaskConfig:
    return read_task_config(task.item_files.get(item.id, {}), item.source)


class TerminalInstance(EnvironmentInstance):
    """One attempt's shell. It keeps the time that the task allows for all commands together."""

    def __init__(self, backend: TerminalBackend, command_seconds: float, total_seconds: float | None) -> None:
        self.backend = backend
        self._seconds = command_seconds
        self._seconds_left = total_seconds or float("inf")
        self._one_at_a_time = asyncio.Lock()

    async def call(self, name: str, arguments: Json) -> str:
        """Commands run one at a time, so the trace gives the order in which to run them again."""
        command = arguments.get("command")
        if arguments.keys() != {"command"} or not isinstance(command, str) or "\0" in command:
            return "Error: shell takes one argument, `command`, which is text."
        if len(encoded := command.encode(errors="replace")) > LONGEST_COMMAND:
            return f"Error: a command may have {LONGEST_COMMAND:,} bytes. Split it."
        async with self._one_at_a_time:
            if self._seconds_left <= 0:
                return TIME_IS_UP
            began = time.monotonic()
            result = await self.backend.run(encoded.decode(), self._seconds)
            self._seconds_left -= time.monotonic() - began
        if result.over_quota:
            raise result.over_quota
        return str(result)

    async def close(self) -> None:
        await self.backend.close()


class TerminalEnvironment(Environment):
    typical_turns = 40
    typical_turn = Usage(
        input_tokens=30_000, cache_read_tokens=28_000, cache_write_tokens=2_000, output_tokens=500
    )
    _is_available = False

    @classmethod
    def applies_to(cls, task: Task) -> bool:
        return task.spec.scorer == TERMINAL_SCORER

    @classmethod
    def require_available(cls, task: Task, settings: Settings) -> None:
        require_backends(task, settings.harbor)

    @classmethod
    def may_act_outside(cls, task: Task) -> bool:
        return False

    @classmethod
    def describe(cls, settings: Settings) -> str:
        return (
            f"With the scorer `{TERMINAL_SCORER}`, the one tool is `shell(command=...)`, and hidden tests judge "
            "the files left behind when `solve` returns. The answer's text does not count. "
            f"A command may take {settings.limits.item_seconds:g} s."
        )

    @property
    def command_seconds(self) -> float:
        return self.sandbox_config.limits.item_seconds

    async def tools(self) -> Sequence[ToolSpec]:
        if not self._is_available:
            self.require_available(self.task, self.settings)
            self._is_available = True
        return [SHELL]

    async def open(self, item: Item, trial: int) -> TerminalInstance:
        seconds = config_of(self.task, item).agent_seconds
        return TerminalInstance(await self.backend(item), self.command_seconds, seconds)

    async def backend(self, item: Item) -> TerminalBackend:
        """Start a fresh backend for the item: a local one, unless its task.toml needs more than that offers."""
        files, config = self.task.item_files[item.id], config_of(self.task, item)
        if not config.needs:
            require_bubblewrap(self.task)
            return LocalBackend(self.sandbox_config, files, config)
        backend = HarborBackend(self.sandbox_config, files, self.settings.harbor)
        try:
            await backend.start()
        except BaseException:
            await backend.close()
            raise
        return backend


def require_backends(task: Task, harbor: HarborSettings) -> None:
    """Raise unless every item, of every split, can have the environment that it declares."""
    needs = {item.source: config_of(task, item).needs for items in task.splits.values() for item in items}
    if not all(needs.values()):
        require_bubblewrap(task)
    if not (in_harbor := sorted(name for name in needs if needs[name])):
        return
    problem = (
        f"{len(in_harbor)} of the {len(needs)} items of {task.spec.name} can only run in Harbor: "
        f"{in_harbor[0]} declares {', '.join(needs[in_harbor[0]])}."
    )
    if not harbor.environment:
        raise InputError(f"{problem} Choose one of its environments, such as harbor.environment=docker.")
    if not harbor_version(harbor_python()):
        raise InputError(
            f"{problem} Harbor is not installed for {harbor_python()}. On Python 3.12 or later, install the "
            f"`harbor` extra; or set {PYTHON_VARIABLE} to a Python that has it."
        )
    if missing := [name for name in harbor.variables if name not in os.environ]:
        raise InputError(f"harbor.variables names {missing[0]}, which is not set.")


def require_bubblewrap(task: Task) -> None:
    if problem := _bubblewrap_problem():
        raise MetaHarnessError(
            f"The shell of {task.spec.name} needs bubblewrap, whatever `sandbox` is set to, since nothing else "
            f"can give it /app and /tests: {problem}."
        )


@cache
def _bubblewrap_problem() -> str | None:
    return Bubblewrap().problem()
