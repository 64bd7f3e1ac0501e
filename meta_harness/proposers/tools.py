"""The agent's tools. The shell and the file tools run in the sandbox, so no path or link can lead them out of it."""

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
from meta_harness.proposers.commands import HANDED_IN, ProposerCommands
from meta_harness.proposers.workspace import shell_variables
from meta_harness.records.base import Json, Record
from meta_harness.records.calls import ToolCall, ToolSpec
from meta_harness.records.candidate import Proposal
from meta_harness.records.errors import InputError, suggestion
from meta_harness.sandbox.base import Grants

PAGE = 16_000
"""The most characters that one tool result holds."""


class ShellArguments(Record):
    """Run a bash command in the workspace, with no network. `python` can import the blocks. Long output is cut."""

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


class ShowItemArguments(Record):
    """Show all that happened when a candidate ran on some search items: prompts, replies, logs and the grade."""

    candidate: str = Field(description="An id, a number, or `leader`.")
    items: tuple[str, ...] = Field(description="Up to 10, such as search-007 or learn-0. One is shown uncut.")


class CompareCandidatesArguments(Record):
    """Show how the first candidate differs from the second, in its results and in its source."""

    first: str
    second: str = Field("", description="By default the first one's parent.")


class TryDraftArguments(Record):
    """Validate a draft, and run it and its parent with the real model on train rows that they do not learn from."""

    name: str = Field(description="The folder's name in drafts/.")
    items: int = Field(3, ge=0, le=MOST_TRIED, description="Rows of each task. Their calls are paid for.")
    parent: str = Field("", description="The candidate to compare with. By default the leader.")


class HandInArguments(Record):
    """Have a draft scored. An invalid one comes back to be mended. Handing in the last one ends your work."""

    name: str = Field(description="The folder's name in drafts/.")
    hypothesis: str = Field("", description="The change, and then why it should help.")
    parents: tuple[str, ...] = Field((), description="The candidates that it builds on, the main one first.")
    notes: str = Field("", description="Lines to add to notes/notes.md.")


ARGUMENTS: dict[str, type[Record]] = {
    "shell": ShellArguments,
    "read": ReadArguments,
    "write": WriteArguments,
    "edit": EditArguments,
    "glob": GlobArguments,
    "grep": GrepArguments,
    "show_item": ShowItemArguments,
    "compare_candidates": CompareCandidatesArguments,
    "try_draft": TryDraftArguments,
    "hand_in": HandInArguments,
}


def _spec(name: str, arguments: type[Record]) -> ToolSpec:
    """The schema is part of every request, so the titles that only repeat a name are left out."""
    schema = arguments.model_json_schema()
    for part in (schema, *schema["properties"].values()):
        del part["title"]
    return ToolSpec(name=name, description=schema.pop("description"), parameters=schema)


class AgentTools:
    def __init__(self, assignment: Assignment, seconds: float) -> None:
        self.commands = ProposerCommands(assignment)
        self.specs = tuple(
            _spec(name, arguments)
            for name, arguments in ARGUMENTS.items()
            if name != "show_item" or self.commands.shows_traces
        )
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
        if isinstance(arguments, ShellArguments):
            return await self._run(["bash", "-c", 'eval "$(cat)"'], arguments.command, output)
        try:
            answer = await self._command(arguments, output)
        except InputError as mistake:
            answer = str(mistake)
        if answer is None:
            return await self._file_tool(call.name, arguments.model_dump(), output)
        output.write_text(answer, "utf-8", errors="replace")
        return _page(output)

    async def redo(self, call: ToolCall, place: str, result: str) -> None:
        """Repeat a call from before an interruption, for the sake of the files that it wrote or handed in."""
        if call.name in ("shell", "write", "edit", "try_draft"):
            await self.use(call, place)
        elif call.name == "hand_in" and result.startswith(HANDED_IN):
            await self.use(call, place)
            # It is in the archive, even if a repeated command has now written it differently.
            self.commands.handed_in.add(Path(str(call.arguments["name"])).name)
        elif call.name == "hand_in":
            await self._add_notes(
                str(call.arguments.get("notes") or ""), self._workspace.outputs / f"{place}.txt"
            )

    async def _command(self, arguments: Record, output: Path) -> str | None:
        """Return None for a tool that the host does not answer."""
        match arguments:
            case ShowItemArguments():
                return await self.commands.show_item(arguments.candidate, arguments.items)
            case CompareCandidatesArguments():
                return await self.commands.compare_candidates(arguments.first, arguments.second)
            case TryDraftArguments():
                return await self.commands.try_draft(
                    self._draft(arguments.name), arguments.items, arguments.parent
                )
            case HandInArguments():
                await self._add_notes(arguments.notes, output)
                draft = self._draft(arguments.name)
                return await self.commands.hand_in(draft, arguments.hypothesis, arguments.parents)
        return None

    async def _add_notes(self, text: str, output: Path) -> None:
        if text.strip():
            await self._file_tool("append", {"path": "notes/notes.md", "text": text}, output)

    def _draft(self, name: str) -> Proposal:
        drafts = {folder.name: folder for folder in self._workspace.draft_folders()}
        if not (folder := drafts.get(Path(name).name)):
            raise InputError(f"drafts/ has no folder {name!r}. It holds: {', '.join(drafts) or 'nothing'}.")
        return read_proposal(folder)

    async def _file_tool(self, name: str, arguments: Json, output: Path) -> str:
        order = json.dumps({"tool": name, "page": PAGE - 1000, **arguments})
        return await self._run([sys.executable, "-IS", "-Xutf8", "-c", self._file_tools], order, output)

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
