"""The tools with which an assistant is the proposer. Their docstrings are what it is told."""

import asyncio
import re
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import BaseModel, Field

from meta_harness.api import operations, workspace_commands
from meta_harness.api.this_machine.state import external_workspace
from meta_harness.api.wiring import OpenOptions
from meta_harness.archive.files import inside, write_atomically, write_folder
from meta_harness.archive.proposals import proposal_text
from meta_harness.archive.reader import Archive
from meta_harness.mcp.reading import candidate_lines
from meta_harness.proposers.base import MOST_TRIED
from meta_harness.proposers.workspace import Workspace
from meta_harness.records.errors import InputError

T = TypeVar("T")
AFTER_BRIEF = """
## Through this server

When the drafts are written, call `tell`. If you cannot reach the workspace, read the archive with the other \
tools, give `try_draft` and `tell` each harness's files, and give `tell` your notes.
"""


class File(BaseModel):
    path: str = Field(description="Relative to the harness folder, such as harness.py.")
    content: str


class Draft(BaseModel):
    name: str = Field(description="A short name that says the idea.")
    files: list[File] = Field(description="The whole harness, with its harness.py.")
    hypothesis: str = Field("", description="What goes wrong now, and why this should fix it.")
    parents: list[str] = Field([], description="The ids of the candidates that it builds on.")


class ProposingTools:
    """`tell` takes no path: a folder of the assistant's choice could be `private/`, to be read back later."""

    def __init__(self, root: Path, options: OpenOptions) -> None:
        archive = Archive(root)
        self._root = root
        self._options = options
        self._workspace = Workspace(archive, external_workspace(archive))
        self._lock = asyncio.Lock()
        self._running: set[asyncio.Task[object]] = set()

    async def ask(self) -> str:
        """Begin an iteration: get the brief, which says what to write and where, and your notes so far."""

        async def work() -> str:
            brief = await operations.ask(self._root, self._options)
            notes = self._workspace.merged_notes()["notes.md"].strip()
            full_notes = "" if notes in brief.text else f"\nYour notes in full:\n\n{notes}"
            return brief.text + AFTER_BRIEF + full_notes

        return await self._one_at_a_time(work)

    async def try_draft(self, harness: Draft, items: Annotated[int, Field(ge=0, le=MOST_TRIED)] = 3) -> str:
        """Validate a harness, and run it and its first parent on `items` train rows. This spends the budget.

        With `items=0` it runs for free on the search items, if it makes the same requests as its parent did.
        """

        async def work() -> str:
            if not self._workspace.root.is_dir():
                raise InputError("Call `ask` first.")
            with tempfile.TemporaryDirectory(dir=self._workspace.root) as scratch:
                folder = _write_draft(harness, Path(scratch))
                return await workspace_commands.try_draft(folder, items, self._options)

        return await self._one_at_a_time(work)

    async def tell(self, harnesses: tuple[Draft, ...] = (), notes: str = "") -> str:
        """Have new harnesses checked and scored: those given here, or else the workspace's drafts.

        This spends the sweep's budget and can take minutes. If the call times out, scoring goes on: do not
        send them again, but call `ask`, which waits for it. `notes` replaces your notes.
        """

        async def work() -> str:
            with tempfile.TemporaryDirectory() as scratch:
                given = [_write_draft(draft, Path(scratch, str(n))) for n, draft in enumerate(harnesses)]
                folders = given or self._drafts()
                if notes:
                    file = inside(self._workspace.root, "notes") / "notes.md"
                    write_atomically(file, notes.encode(errors="replace"))
                return candidate_lines(await operations.tell(self._root, folders, self._options))

        return await self._one_at_a_time(work)

    def _drafts(self) -> list[Path]:
        if inside(self._workspace.root, "drafts").is_dir() and (folders := self._workspace.draft_folders()):
            return folders
        raise InputError("There are no drafts. Give `harnesses`, or write them where `ask` says.")

    async def _one_at_a_time(self, work: Callable[[], Awaitable[T]]) -> T:
        """Run `work` alone, since a sweep has one writer. It is paid for, so it goes on if the client gives up."""

        async def alone() -> T:
            async with self._lock:
                return await work()

        task = asyncio.create_task(alone())
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return await asyncio.shield(task)


def _write_draft(draft: Draft, parent: Path) -> Path:
    if not re.fullmatch(r"\w[\w.-]{0,63}", draft.name):
        raise InputError(f"{draft.name!r} cannot be a name. Use up to 64 letters, digits and hyphens.")
    files = {"proposal.md": proposal_text(draft.hypothesis, draft.parents)}
    files |= {file.path: file.content.encode(errors="replace") for file in draft.files}
    try:
        write_folder(parent / draft.name, files)
    except (InputError, OSError, ValueError):
        raise InputError(f"The paths in {draft.name} must be distinct and stay inside its folder.") from None
    return parent / draft.name
