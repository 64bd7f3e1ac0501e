"""The environment of a task that brings its own tools. Each attempt has a sandboxed worker that runs them."""

import asyncio
import json
import os
from base64 import b64decode
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from meta_harness.archive.files import read_folder, under
from meta_harness.archive.modes import as_subfolder, subfolder, with_modes_of
from meta_harness.environments.base import Environment, EnvironmentFault, EnvironmentInstance
from meta_harness.environments.tool_guest.outages import IN_WORDS
from meta_harness.models.endpoint import variable
from meta_harness.records.base import Files, Json, digest
from meta_harness.records.calls import ToolSpec
from meta_harness.records.errors import InputError, suggestion
from meta_harness.records.events import Event, Printed
from meta_harness.records.settings import Settings
from meta_harness.records.task import Item, Task, ToolGrants, Tooling
from meta_harness.workers.executor import (
    Access,
    Executor,
    Fault,
    Job,
    JobLimit,
    JobMethod,
    SandboxConfig,
    Worker,
    retry_on_node_loss,
)
from meta_harness.workers.quota import OverQuota

GUEST = "_meta_harness_tools"
RETRY_PAUSES = (0.5, 2.0, 8.0)
"""Seconds to wait before each further try of a call whose service was down."""
SHORTEST_SECRET = 6
"""A shorter value, such as `1` or `true`, is a switch, and masking it would garble results."""


def _tooling_of(task: Task) -> Tooling:
    assert task.tools, "only a task with tools has this environment"
    return task.tools


def _access_for(task: Task) -> Access:
    """Return what the tools may reach. Raises InputError unless this machine has all of it."""
    tooling = _tooling_of(task)
    grants, where = tooling.settings.grants, f"The tools of task {task.spec.name}"
    if tooling.settings.mcp and not find_spec("mcp"):
        raise InputError(f"{where} are an MCP server, which needs the `mcp` package. Install it.")
    env = {name: variable(name) or "" for name in grants.env}
    if unset := [name for name, value in env.items() if not value]:
        raise InputError(f"{where} need the variable {unset[0]}. Set it, or put it in a .env file.")
    if absent := [path for path in grants.read if not os.path.exists(os.path.expanduser(path))]:
        raise InputError(f"{where} need to read {absent[0]}, which does not exist on this machine.")
    read = tuple(Path(path).expanduser() for path in grants.read)
    return Access(env, grants.network, read)


class ToolEnvironment(Environment):
    def __init__(
        self, task: Task, settings: Settings, executor: Executor, sandbox_config: SandboxConfig
    ) -> None:
        super().__init__(task, settings, executor, sandbox_config)
        self.tooling = _tooling_of(task)
        # Tools with a grant run on this machine, whichever executor the harnesses use.
        has_grants = self.tooling.settings.grants != ToolGrants()
        self.starting = asyncio.Semaphore(executor.host.cores if has_grants else executor.cores)
        self._listing = asyncio.Lock()
        self._tools: list[ToolSpec] = []
        guest = read_folder(Path(__file__).with_name("tool_guest"))
        self._code = {**under(GUEST, guest), **under("tools", self.tooling.code)}

    @classmethod
    def applies_to(cls, task: Task) -> bool:
        return task.tools is not None

    @classmethod
    def require_available(cls, task: Task, settings: Settings) -> None:
        _access_for(task)

    @classmethod
    def may_act_outside(cls, task: Task) -> bool:
        declared = _tooling_of(task).settings
        return bool(declared.irreversible) or declared.grants.network

    def is_irreversible(self, tool: str) -> bool:
        return tool in self.tooling.settings.irreversible

    def why_not_rerun(self) -> str:
        """A sweep may be somebody else's, and a replay asks for no trust. So it uses no grant."""
        if grants := str(self.tooling.settings.grants):
            return f"the tools are granted {grants}"
        if self.tooling.settings.mcp and not find_spec("mcp"):
            return "the tools need the `mcp` package, which is not installed"
        return ""

    async def tools(self) -> list[ToolSpec]:
        async with self._listing:
            self._tools = self._tools or await retry_on_node_loss(self._list)
        return self._tools

    async def _list(self) -> list[ToolSpec]:
        """Load the tools with a search item's files, since a tool may read its files as it loads."""
        where = f"The tools of task {self.task.spec.name}"
        worker = await self.open(self.task.splits["search"][0], 0)
        try:
            # A parameter's default may be a secret.
            listing = worker.masked(json.dumps(await worker.run("tools", {}), ensure_ascii=False))
            tools = [ToolSpec(**tool) for tool in json.loads(listing)]
        except EnvironmentFault as fault:
            raise InputError(f"{where} cannot be loaded: {fault}") from None
        finally:
            await worker.close()
        if not (names := [tool.name for tool in tools]):
            raise InputError(f"{where} are empty: no public function or MCP tool was found.")
        for name in self.tooling.settings.irreversible:
            if name not in names:
                raise InputError(f"{where} have no {name!r} to mark irreversible. {suggestion(name, names)}")
        return tools

    async def open(self, item: Item, trial: int) -> "ToolWorker":
        files = {**self._code, **as_subfolder("item/", self.task.item_files.get(item.id, {}))}
        access = _access_for(self.task)
        return ToolWorker(self, files, access, int(digest([item.id, trial])[:7], 16))


class ToolWorker(EnvironmentInstance):
    """Runs one attempt's tools. It starts with the first call, and runs one call at a time."""

    def __init__(self, environment: ToolEnvironment, files: Files, access: Access, seed: int) -> None:
        self._environment = environment
        self._files = files
        self._access = access
        self._seed = seed
        self._one_at_a_time = asyncio.Lock()
        self._worker: Worker | None = None
        self._failure = ""
        self._last_printed = ""
        self._logged_outage = ""

    async def call(self, name: str, arguments: Json) -> str:
        """Try again after an outage, unless the tool is irreversible: that call may have taken effect."""
        pauses = [] if self._environment.is_irreversible(name) else list(RETRY_PAUSES)
        while "outage" in (outcome := await self._call_once(name, arguments)):
            if not pauses:
                raise EnvironmentFault(
                    f"the tool {name} could not reach its service: {self.masked(outcome['outage'])}"
                )
            await asyncio.sleep(pauses.pop(0))
        return self.masked(str(outcome["result"]))

    async def _call_once(self, name: str, arguments: Json) -> Json:
        self._logged_outage = ""
        try:
            outcome: Json = await self.run("call", {"name": name, "arguments": arguments})
        except EnvironmentFault as fault:
            raise EnvironmentFault(f"the tool {name} broke down: {fault}") from None
        result = outcome.get("result", "")
        # A server built on the MCP SDK keeps an exception's text out of its reply, and only logs it.
        from_server = self._environment.tooling.settings.mcp and result.startswith("Error:")
        if from_server and (self._logged_outage or IN_WORDS.search(result)):
            return {"outage": self._logged_outage or result[:300]}
        return outcome

    async def files(self) -> Files:
        """The worker sends only the files that have changed."""
        left = await self.run("files", {})
        files = {
            name: self._files[f"item/{name}"] if text is None else b64decode(text)
            for name, text in left.items()
        }
        return with_modes_of(subfolder(self._files, "item/"), files)

    async def run(self, method: JobMethod, arguments: Json) -> Any:
        """Call a method of the `ToolProgram` in the sandbox. After one failure, every later call fails too."""
        async with self._one_at_a_time:
            if not self._failure:
                try:
                    return await (self._worker or await self._start()).run(
                        self._job(method, arguments, "tool")
                    )
                except Fault as fault:
                    if isinstance(fault, OverQuota) and method != "tools":
                        raise
                    said = f"; it last printed: {self._last_printed}" if self._last_printed else ""
                    self._failure = f"{self.masked(fault.event.reason)}{said}"
            raise EnvironmentFault(self._failure)

    async def _start(self) -> Worker:
        settings = self._environment.tooling.settings
        async with self._environment.starting:
            self._worker = await self._environment.executor.start(self._files, self._seed, self._access)
            loading = {"folder": self._worker.folder, "python": settings.python, "mcp": settings.mcp}
            await self._worker.run(self._job("tools_from", {"package": GUEST, **loading}, "item"))
        return self._worker

    def _job(self, method: JobMethod, arguments: Json, limit: JobLimit) -> Job:
        self._seed += 1
        return Job(method, arguments, self._seed, limit, note=self._note_output)

    def _note_output(self, event: Event) -> None:
        if isinstance(event, Printed) and event.text.strip():
            self._last_printed = self.masked(event.text).strip().splitlines()[-1][:300]
            if named := IN_WORDS.search(event.text):
                self._logged_outage = named[0]

    def masked(self, text: str) -> str:
        """Replace the value of each granted variable with `${NAME}`, so that no secret reaches a trace."""
        for name, value in sorted(self._access.env.items(), key=lambda pair: -len(pair[1])):
            if len(value) >= SHORTEST_SECRET:
                for form in (json.dumps(value, ensure_ascii=False)[1:-1], value):
                    text = text.replace(form, f"${{{name}}}")
        return text

    async def close(self) -> None:
        worker, self._worker, self._failure = self._worker, None, "its environment is closed"
        if worker:
            await worker.close()
