"""The host's end of `./try-draft`."""

import base64
import os
import shlex
import sys
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib.resources import files
from pathlib import Path, PurePosixPath

from pydantic import Field, ValidationError

from meta_harness.archive.files import write_atomically
from meta_harness.archive.proposals import read_proposal
from meta_harness.proposers.assistants.transcript import lines_of
from meta_harness.proposers.base import MOST_TRIED, Assignment
from meta_harness.records.base import Record
from meta_harness.records.candidate import Proposal

TRY_COMMAND = "./try-draft"


class TryRequest(Record):
    ticket: str = Field(pattern=r"^[0-9a-f]{16}$")
    items: int = Field(ge=1, le=MOST_TRIED)
    files: dict[str, str]


class TryServer:
    """A draft's files come through a pipe. The host never reads drafts/ while the program runs, since a file
    could turn into a link to hidden rows between being checked and being read.
    """

    def __init__(self, assignment: Assignment, writable: Path, read_only: Path) -> None:
        self._assignment = assignment
        workspace, pipe, script = assignment.workspace, writable / ".try-draft", read_only / "try_command.py"
        os.mkfifo(pipe)
        # Open for writing as well, so that it does not end when one command is done.
        self._pipe = open(pipe, "r+b", buffering=0)  # noqa: SIM115
        script.write_bytes((files(__package__) / script.name).read_bytes())
        words = shlex.join(map(str, [sys.executable, "-IS", "-Xutf8", script, pipe, workspace.outputs]))
        (workspace.root / TRY_COMMAND).write_text(f'#!/bin/sh\nexec {words} "$@"\n')
        (workspace.root / TRY_COMMAND).chmod(0o755)

    async def serve(self, waiting: Callable[[], AbstractContextManager[None]]) -> None:
        async for line in lines_of(self._pipe):
            try:
                request = TryRequest.model_validate_json(line)
            except ValidationError:
                continue
            with waiting():
                answer = await self._assignment.try_draft(self._draft(request), request.items)
            place = self._assignment.workspace.outputs / f"try-{request.ticket}.txt"
            write_atomically(place, answer.encode(errors="replace"))

    def _draft(self, request: TryRequest) -> Proposal:
        """By way of a folder, so that it is read by the same rules as when it is submitted."""
        with tempfile.TemporaryDirectory(dir=self._assignment.sandbox_config.scratch) as folder:
            try:
                for name, content in request.files.items():
                    if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
                        raise ValueError(name)
                    Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                    Path(folder, name).write_bytes(base64.b64decode(content))
            except (OSError, ValueError):
                return Proposal("draft", {}, "", (), "its files could not be copied")
            return read_proposal(Path(folder))

    def close(self) -> None:
        self._pipe.close()
