"""Which sweep the tools act on, and the tools with which an assistant chooses one."""

import asyncio
import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from types import MethodType
from typing import Any

from meta_harness.api.operations import own_command
from meta_harness.api.wiring import OpenOptions
from meta_harness.archive.reader import Archive
from meta_harness.archive.view import shows_traces
from meta_harness.mcp.proposing import ProposingTools
from meta_harness.mcp.reading import ReadingTools
from meta_harness.records.errors import InputError

Tool = Callable[..., Any]
READING: tuple[Tool, ...] = (
    ReadingTools.list_candidates,
    ReadingTools.show_candidate,
    ReadingTools.diff_candidates,
    ReadingTools.compare_candidates,
    ReadingTools.list_files,
    ReadingTools.read_file,
)
READING_TRACES: tuple[Tool, ...] = (ReadingTools.read_trace, ReadingTools.list_items)
PROPOSING: tuple[Tool, ...] = (ProposingTools.ask, ProposingTools.try_draft, ProposingTools.tell)

HOW_TO_START = """
To start one, run this in a shell. `tickets` is a bundled task, and `model=local` needs no key.

    {command} run tickets model=local proposer=external

It scores the starting harnesses, which can take minutes, and prints the sweep's folder for `open_sweep`.
Every other command, such as `init` for the user's own data or `finish` for the verdict, begins in the same way."""


class Sweeps:
    def __init__(self, options: OpenOptions) -> None:
        self._options = options
        self._current: Path | None = None
        self._ids: dict[Path, str] = {}
        self.opened: dict[Path, dict[str, Tool]] = {}
        """Each sweep's tools are kept, because its scoring may go on after another sweep is opened."""

    def choose(self, sweep: Path) -> Archive:
        archive = Archive(sweep)
        root = self._current = archive.root
        # A folder may have been removed and used for another sweep.
        if self._ids.get(root) != archive.manifest.id:
            self.opened[root] = _tools_for(archive, self._options)
            self._ids[root] = archive.manifest.id
        return archive

    def tools(self) -> dict[str, Tool]:
        if self._current is None:
            raise InputError("No sweep is open. Call `list_sweeps`, and then `open_sweep`.")
        return self.opened[self._current]

    def list_sweeps(self) -> str:
        """The sweeps in this project's runs/ folder, and the shell command that starts a new one."""
        lines = []
        for folder in sorted(Path("runs").glob("*/")):
            try:
                lines.append(f"{folder}: {_description(Archive(folder))}")
            except InputError:
                continue
        listing = "\n".join(lines) or "There is no sweep in runs/ yet."
        return f"{listing}\n{HOW_TO_START.format(command=own_command())}"

    def open_sweep(self, folder: str) -> str:
        """Choose the sweep that the other tools act on, by its folder, such as runs/tickets."""
        archive = self.choose(Path(folder))
        first = "ask" if archive.manifest.takes_proposals else "list_candidates"
        return f"The sweep is open: {_description(archive)} Go on with `{first}`."

    def forwarding_tools(self) -> list[Tool]:
        """Return every tool that a sweep can have. Some assistants ask for the list only once, before any is open."""
        return [self._forwarding(method) for method in (*READING, *READING_TRACES, *PROPOSING)]

    def _forwarding(self, method: Tool) -> Tool:
        # Binding it takes `self` out of the signature that the assistant sees.
        @wraps(MethodType(method, self))
        async def forward(**arguments: Any) -> str:
            if tool := self.tools().get(method.__name__):
                return await call_tool(tool, arguments)
            needed = "proposer=external" if method in PROPOSING else "feedback=traces"
            raise InputError(f"`{method.__name__}` needs a sweep that was started with {needed}.")

        return forward


async def call_tool(tool: Tool, arguments: dict[str, Any]) -> str:
    waits = inspect.iscoroutinefunction(tool)
    text: str = await (tool(**arguments) if waits else asyncio.to_thread(tool, **arguments))
    return text


def _tools_for(archive: Archive, options: OpenOptions) -> dict[str, Tool]:
    reading = ReadingTools(archive.root)
    tools = [MethodType(method, reading) for method in READING]
    if shows_traces(archive):
        tools += [MethodType(method, reading) for method in READING_TRACES]
    if archive.manifest.takes_proposals:
        proposing = ProposingTools(archive.root, options)
        tools += [MethodType(method, proposing) for method in PROPOSING]
    return {tool.__name__: tool for tool in tools}


def _description(archive: Archive) -> str:
    manifest = archive.manifest
    tasks = ", ".join(task.name for task in manifest.tasks)
    use = "You can propose to it." if manifest.takes_proposals else "You can only read it."
    return f"{tasks} with {manifest.settings.model.name}. {use}"
