"""The agent's tools. All but `try_draft` run in the sandbox, so no path or link can lead them out of it."""

import asyncio
import json
import sys
import tempfile
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from subprocess import STDOUT, TimeoutExpired
from typing import Any

from pydantic import Field, ValidationError

from meta_harness.archive.proposals import read_proposal
from meta_harness.proposers.base import MOST_TRIED, Assignment, with_resource_limits
from meta_harness.proposers.workspace import shell_variables
from meta_harness.records.base import Record
from meta_harness.records.calls import ToolCall, ToolSpec
from meta_harness.records.errors import suggestion
from meta_harness.sandbox.base import Grants

PAGE = 16_000
"""The most characters that one tool result holds."""


class ShellArguments(Record):
    """Run a bash command in the workspace, with no network. `python` can import the blocks."""

    command: str


class ReadArguments(Record):
    """Read a page of a text file. Long lines are cut, unless you ask for a single one."""

    path: str
    offset: int = Field(1, ge=1, description="The first line, counting from 1.")
    limit: int = Field(400, ge=1, description="The most lines to show.")
    column: int = Field(0, ge=0, description="Characters to skip in each line, to page through a long one.")


class WriteArguments(Record):
    """Create or replace a file under drafts/, notes/ or tmp/. Missing folders are made."""

    path: str
    content: str


class EditArguments(Record):
    """Replace text that occurs exactly once in a file."""

    path: str
    old: str
    new: str


class GlobArguments(Record):
    """List the files that match a pattern such as archive/candidates/*/harness/**/*.py, with their sizes."""

    pattern: str
    offset: int = Field(0, ge=0, description="Matches to skip.")


class GrepArguments(Record):
    """Find lines that match a Python regular expression, in a file, a folder or a glob."""

    pattern: str
    path: str = "archive"
    offset: int = Field(0, ge=0, description="Matches to skip.")


class TryDraftArguments(Record):
    """Validate a draft, and run it with the real model on train rows that it does not learn from."""

    name: str = Field(description="The folder's name in drafts/.")
    items: int = Field(3, ge=1, le=MOST_TRIED, description="Rows of each task. Their calls are paid for.")


ARGUMENTS: dict[str, type[Record]] = {
    "shell": ShellArguments,
    "read": ReadArguments,
    "write": WriteArguments,
    "edit": EditArguments,
    "glob": GlobArguments,
    "grep": GrepArguments,
    "try_draft": TryDraftArguments,
}


def _spec(name: str, arguments: type[Record]) -> ToolSpec:
    # The title is part of every request, so changing it would keep a resume from reusing recorded replies.
    schema = arguments.model_json_schema() | {"title": arguments.__name__.removesuffix("Arguments")}
    return ToolSpec(name=name, description=schema.pop("description"), parameters=schema)


TOOLS = tuple(_spec(name, arguments) for name, arguments in ARGUMENTS.items())


class AgentTools:
    def __init__(self, assignment: Assignment, seconds: float) -> None:
        self._assignment = assignment
        self._workspace = workspace = assignment.workspace
        self._seconds = seconds
        env = shell_variables(workspace.root)
        self._grants = Grants(
            workspace.root, (workspace.root,), workspace.writable, assignment.sandbox_config.hide, env
        )
        self._file_tools = (files(__package__) / "file_tools.py").read_text("utf-8")

    async def use(self, call: ToolCall, place: str) -> str:
        """Every mistake comes back as text that the model can act on."""
        if call.name not in ARGUMENTS:
            return f"There is no tool {call.name!r}. {suggestion(call.name, ARGUMENTS)}"
        try:
            arguments = ARGUMENTS[call.name].model_validate(call.arguments)
        except ValidationError as error:
            return "Wrong arguments. " + " ".join(f"{e['loc'][0]}: {e['msg']}." for e in error.errors())
        output = self._workspace.outputs / f"{place}.txt"
        if isinstance(arguments, TryDraftArguments):
            output.write_text(await self._try(arguments), "utf-8", errors="replace")
            return _page(output)
        if isinstance(arguments, ShellArguments):
            return await self._run(["bash", "-c", 'eval "$(cat)"'], arguments.command, output)
        order = json.dumps({"tool": call.name, "page": PAGE - 1000, **arguments.model_dump()})
        return await self._run([sys.executable, "-IS", "-Xutf8", "-c", self._file_tools], order, output)

    async def redo(self, call: ToolCall, place: str) -> None:
        """Repeat a call from before an interruption, for the sake of the files that it wrote."""
        if call.name in ("shell", "write", "edit"):
            await self.use(call, place)

    async def _try(self, arguments: TryDraftArguments) -> str:
        drafts = {folder.name: folder for folder in self._workspace.draft_folders()}
        if not (folder := drafts.get(Path(arguments.name).name)):
            return f"drafts/ has no folder {arguments.name!r}. It holds: {', '.join(drafts) or 'nothing'}."
        return await self._assignment.try_draft(read_proposal(folder), arguments.items)

    async def _run(self, argv: Sequence[str], given: str, output: Path) -> str:
        sandbox_config = self._assignment.sandbox_config
        with tempfile.TemporaryFile(dir=sandbox_config.scratch) as stdin, output.open("wb") as stdout:
            stdin.write(given.encode(errors="replace"))
            stdin.seek(0)
            streams: dict[str, Any] = {"stdin": stdin, "stdout": stdout, "stderr": STDOUT}
            process = sandbox_config.sandbox.spawn(
                with_resource_limits(sandbox_config.limits, argv), self._grants, **streams
            )
        try:
            status = await asyncio.to_thread(process.popen.wait, self._seconds)
            ending = f"\n[exit status {status}]" if status else ""
        except TimeoutExpired:
            ending = f"\n[stopped after {self._seconds:g} s]"
        finally:
            process.kill()
        # The workspace moves between runs, and a transcript is shared, so results name no absolute path.
        return (_page(output).replace(str(self._workspace.root), ".") + ending).strip("\n") or "(no output)"


def _page(output: Path) -> str:
    size = output.stat().st_size
    with output.open("rb") as file:
        if size <= 4 * PAGE and len(text := file.read().decode(errors="replace")) <= PAGE:
            return text
        file.seek(0)
        head = file.read(PAGE * 3 // 4).decode(errors="replace")
        file.seek(-PAGE // 5, 2)
        tail = file.read().decode(errors="replace")
    return f"{head}\n[cut: all {size:,} bytes are in outputs/{output.name}; read or grep it]\n{tail}"
