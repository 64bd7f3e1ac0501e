"""The one tool of a terminal task, and the choice of a machine for each item."""

import asyncio
import os
import time
from collections.abc import Sequence
from functools import cache

from meta_harness.environments.terminal.declared import Declared, read_declared
from meta_harness.environments.terminal.harbor import (
    PYTHON_VARIABLE,
    HarborMachine,
    harbor_python,
    harbor_version,
)
from meta_harness.environments.terminal.local import LocalMachine
from meta_harness.environments.terminal.machine import Machine
from meta_harness.records.base import Json
from meta_harness.records.calls import ToolSpec
from meta_harness.records.errors import InputError, MetaHarnessError
from meta_harness.records.settings import HarborSettings
from meta_harness.records.task import Item, Task
from meta_harness.sandbox.bubblewrap import Bubblewrap
from meta_harness.workers.executor import SandboxConfig

SHELL = ToolSpec(
    name="shell",
    description=(
        "Run a bash command and get what it prints. Each call is a new shell in the task's folder, with no "
        "keyboard: files last from call to call, but variables and the current directory do not."
    ),
    parameters={"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]},
)
LONGEST_COMMAND = 100_000
"""In bytes. Harbor passes a command as one argument, and Linux allows little more."""
TIME_IS_UP = "Error: the task's time is used up, so no more commands run. Finish now."


def declared_by(task: Task, item: Item) -> Declared:
    return read_declared(task.item_files.get(item.id, {}), item.source)


class Shell:
    def __init__(self, machine: Machine, command_seconds: float, total_seconds: float | None) -> None:
        self.machine = machine
        self._seconds = command_seconds
        self._left = total_seconds or float("inf")
        self._turn = asyncio.Lock()

    async def call(self, name: str, arguments: Json) -> str:
        """Commands run one at a time, so the trace gives the order in which to run them again."""
        command = arguments.get("command")
        if arguments.keys() != {"command"} or not isinstance(command, str) or "\0" in command:
            return "Error: shell takes one argument, `command`, which is text."
        if len(encoded := command.encode(errors="replace")) > LONGEST_COMMAND:
            return f"Error: a command may have {LONGEST_COMMAND:,} bytes. Split it."
        async with self._turn:
            if self._left <= 0:
                return TIME_IS_UP
            began = time.monotonic()
            ran = await self.machine.run(encoded.decode(), self._seconds)
            self._left -= time.monotonic() - began
        if ran.over_quota:
            raise ran.over_quota
        return str(ran)

    async def close(self) -> None:
        await self.machine.close()


class Shells:
    def __init__(self, task: Task, sandbox_config: SandboxConfig, harbor: HarborSettings) -> None:
        self.task = task
        self.command_seconds = sandbox_config.limits.item_seconds
        self._sandbox_config = sandbox_config
        self._harbor = harbor
        self._runnable = False

    async def tools(self) -> Sequence[ToolSpec]:
        if not self._runnable:
            require_machines(self.task, self._harbor)
            self._runnable = True
        return [SHELL]

    async def open(self, item: Item, trial: int) -> Shell:
        seconds = declared_by(self.task, item).agent_seconds
        return Shell(await self.machine(item), self.command_seconds, seconds)

    async def machine(self, item: Item) -> Machine:
        files, declared = self.task.item_files[item.id], declared_by(self.task, item)
        if not declared.needs:
            require_bubblewrap(self.task)
            return LocalMachine(self._sandbox_config, files, declared)
        machine = HarborMachine(self._sandbox_config, files, self._harbor)
        try:
            await machine.start()
        except BaseException:
            await machine.close()
            raise
        return machine

    async def close(self) -> None:
        """Each shell is closed with its item."""


def require_machines(task: Task, harbor: HarborSettings) -> None:
    """Raises unless every item, of every split, can have the environment that it declares."""
    needs = {item.source: declared_by(task, item).needs for items in task.splits.values() for item in items}
    if not all(needs.values()):
        require_bubblewrap(task)
    if not (demanding := sorted(name for name in needs if needs[name])):
        return
    problem = (
        f"{len(demanding)} of the {len(needs)} items of {task.spec.name} can only run in Harbor: "
        f"{demanding[0]} declares {', '.join(needs[demanding[0]])}."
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
            f"can give it /app and /tests: {problem}. Install bubblewrap, and allow user namespaces."
        )


@cache
def _bubblewrap_problem() -> str | None:
    return Bubblewrap().problem()
