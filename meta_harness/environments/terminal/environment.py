"""The environment of a terminal task. Its one tool is a shell, which runs locally or in Harbor."""

import asyncio
import os
import shutil
import time
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from meta_harness.environments.base import Environment, EnvironmentInstance, ProgramHost
from meta_harness.environments.terminal.backend import TerminalBackend
from meta_harness.environments.terminal.commit_backend import CommitBackend
from meta_harness.environments.terminal.harbor import (
    PYTHON_VARIABLE,
    HarborBackend,
    harbor_python,
    harbor_version,
)
from meta_harness.environments.terminal.local import VARIABLES, LocalBackend
from meta_harness.environments.terminal.programs import ProgramCall, ProgramLimits, as_tool_result
from meta_harness.environments.terminal.task_config import (
    SOLUTION,
    TERMINAL_SCORER,
    TaskConfig,
    read_task_config,
)
from meta_harness.environments.terminal.toolchain import Toolchain, own_modules
from meta_harness.gateway.server import serving
from meta_harness.records.base import Json
from meta_harness.records.calls import ToolSpec, Usage
from meta_harness.records.errors import InputError, MetaHarnessError
from meta_harness.records.events import ToolUsed
from meta_harness.records.settings import HarborSettings, Settings
from meta_harness.records.task import Item, Task
from meta_harness.sandbox.bubblewrap import Bubblewrap
from meta_harness.workers.executor import SandboxConfig

B = TypeVar("B", bound=TerminalBackend)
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
PROGRAMS_PER_CORE = 2
TIME_IS_UP = "Error: the task's time is used up, so no more commands run. Finish now."


def config_of(task: Task, item: Item) -> TaskConfig:
    return read_task_config(task.item_files.get(item.id, {}), item.source)


def needs_harbor(task: Task, item: Item) -> bool:
    return bool(config_of(task, item).needs)


class TerminalInstance(EnvironmentInstance):
    """One attempt's shell. It keeps the time that the task allows for all commands together."""

    def __init__(
        self, terminal: "TerminalEnvironment", backend: TerminalBackend, total_seconds: float | None
    ) -> None:
        self.backend = backend
        self._terminal = terminal
        self._seconds = terminal.sandbox_config.limits.item_seconds
        self._total_seconds = total_seconds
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

    async def repeat(self, call: ToolUsed, result: str) -> None:
        if call.name == SHELL.name and result != TIME_IS_UP:
            # It had time enough when it was recorded.
            self._seconds_left = self._total_seconds or float("inf")
            await self.call(call.name, call.arguments)

    async def run_program(self, arguments: Json, host: ProgramHost) -> str:
        if not isinstance(self.backend, LocalBackend):
            raise InputError("A harness calls `ctx.run`, which does not work for items that need Harbor.")
        try:
            call = ProgramCall.model_validate(arguments)
        except ValidationError as error:
            first = error.errors()[0]
            return f"Error: {'.'.join(map(str, first['loc']))}: {first['msg']}."
        async with self._one_at_a_time, self._terminal.running_programs:
            if self._seconds_left <= 0:
                return TIME_IS_UP
            limits, model = self._program_limits(host), self._terminal.settings.model.name
            async with serving(limits) as served:
                program = self.backend.run_program(call, host, model, served.gateway_socket)
                running = asyncio.ensure_future(limits.within_time(program))
                try:
                    result = await served.until(running)
                finally:
                    await asyncio.wait([running])  # Its processes have to be gone before anything else runs.
            if self._total_seconds:
                self._seconds_left = limits.stopwatch.seconds_left
        return as_tool_result(result)

    def _program_limits(self, host: ProgramHost) -> ProgramLimits:
        limits = self._terminal.sandbox_config.limits
        if self._total_seconds:
            return ProgramLimits(
                host, limits, self._seconds_left, f"[agent] timeout_sec={self._total_seconds:g}"
            )
        return ProgramLimits(host, limits, self._seconds, f"limits.item_seconds={self._seconds:g}")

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
        if task.repository:
            require_system_git()
            settings_of_tests = task.repository.settings
            Toolchain(settings_of_tests).require_no_installed_copy(own_modules(Path(settings_of_tests.path)))

    @classmethod
    def may_act_outside(cls, task: Task) -> bool:
        return False

    @classmethod
    def describe(cls, settings: Settings) -> str:
        return (
            f"With the scorer `{TERMINAL_SCORER}`, the one tool is `shell(command=...)`, and hidden tests judge "
            "the files left behind when `solve` returns. The answer's text does not count. "
            f"A command may take {settings.limits.item_seconds:g} s. "
            "`ctx.run(command)` runs a program there whose own model calls count as the harness's."
        )

    def advice_if_unused(self) -> str:
        return (
            "The harness called the model, but ran nothing in the item's folder. An assistant or a shell that it "
            "starts itself cannot see the item's files: start it with `ctx.run(command)`, or use `ctx.tools['shell']`."
        )

    @cached_property
    def running_programs(self) -> asyncio.Semaphore:
        """Limits how many run at once. A coding assistant needs some hundred MB, and runs the project's tests."""
        return asyncio.Semaphore(PROGRAMS_PER_CORE * (os.cpu_count() or 1))

    async def tools(self) -> Sequence[ToolSpec]:
        if not self._is_available:
            self.require_available(self.task, self.settings)
            self._is_available = True
        return [SHELL]

    async def open(self, item: Item, trial: int) -> TerminalInstance:
        seconds = config_of(self.task, item).agent_seconds
        return TerminalInstance(self, await self.backend(item), seconds)

    async def backend(self, item: Item) -> TerminalBackend:
        """Start a fresh backend for the item: a local one, unless its task.toml needs more than that offers."""
        if not needs_harbor(self.task, item):
            return await local_backend(self.task, item, self.sandbox_config)
        return await started(
            HarborBackend(self.sandbox_config, self.task.item_files[item.id], self.settings.harbor)
        )


async def local_backend(
    task: Task, item: Item, sandbox_config: SandboxConfig, *, guarded: bool = True
) -> LocalBackend:
    require_bubblewrap(task.spec.name)
    files, config = task.item_files[item.id], config_of(task, item)
    if task.repository and config.commit:
        return await started(CommitBackend(sandbox_config, files, config, task.repository, guarded=guarded))
    return await started(LocalBackend(sandbox_config, files, config, guarded=guarded))


async def started(backend: B) -> B:
    try:
        await backend.start()
    except BaseException:
        await backend.close()
        raise
    return backend


def require_backends(task: Task, harbor: HarborSettings) -> None:
    """Raise unless every item, of every split, can have the environment that it declares."""
    needs = {item.source: config_of(task, item).needs for item in task.items}
    if not all(needs.values()):
        require_bubblewrap(task.spec.name)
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


def require_system_git() -> None:
    if not shutil.which("git", path=VARIABLES["PATH"]):
        raise MetaHarnessError(
            "Items that are made from commits need git in /usr/bin or /usr/local/bin. Install it."
        )


def has_solution(task: Task, item: Item) -> bool:
    return SOLUTION in task.item_files[item.id] or config_of(task, item).commit is not None


def require_bubblewrap(name: str) -> None:
    if problem := _bubblewrap_problem():
        raise MetaHarnessError(
            f"The shell of {name} needs bubblewrap, whatever `sandbox` is set to, since nothing else "
            f"can give it /app and /tests: {problem}."
        )


@cache
def _bubblewrap_problem() -> str | None:
    return Bubblewrap().problem()
