"""The host's end of `./try-draft`, `./hand-in`, `./show-item` and `./compare-candidates`."""

import base64
import json
import os
import shlex
import sys
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from importlib.resources import files
from pathlib import Path, PurePosixPath
from typing import Literal, get_args

from pydantic import Field, ValidationError

from meta_harness.archive.files import write_atomically
from meta_harness.archive.proposals import read_proposal
from meta_harness.proposers.assistants.transcript import lines_of
from meta_harness.proposers.base import MOST_TRIED, Assignment
from meta_harness.proposers.commands import ProposerCommands
from meta_harness.records.base import Record
from meta_harness.records.candidate import Proposal
from meta_harness.records.errors import InputError

ScriptName = Literal["try-draft", "hand-in", "show-item", "compare-candidates"]


class CommandRequest(Record):
    ticket: str = Field(pattern=r"^[0-9a-f]{16}$")
    command: ScriptName
    candidates: tuple[str, ...] = ()
    """The candidates to look at, or a draft's parents."""
    items: tuple[str, ...] = ()
    name: str = Field("draft", max_length=255)
    files: dict[str, str] = Field(default_factory=dict)
    hypothesis: str = ""
    rows: int = Field(0, ge=0, le=MOST_TRIED)


class CommandServer:
    """A draft's files come through a pipe. The host never reads drafts/ while the program runs, since a file
    could turn into a link to hidden rows between being checked and being read.
    """

    def __init__(
        self, assignment: Assignment, commands: ProposerCommands, writable: Path, read_only: Path
    ) -> None:
        self._assignment = assignment
        self._commands = commands
        root = assignment.workspace.root
        pipe, script = writable / ".commands", read_only / "command_client.py"
        os.mkfifo(pipe)
        # Open for writing as well, so that it does not end when one command is done.
        self._pipe = open(pipe, "r+b", buffering=0)  # noqa: SIM115
        script.write_bytes((files(__package__) / script.name).read_bytes())
        for name in get_args(ScriptName):
            words = shlex.join(map(str, [sys.executable, "-IS", "-Xutf8", script, pipe, root, name]))
            (root / name).write_text(f'#!/bin/sh\nexec {words} "$@"\n')
            (root / name).chmod(0o755)

    async def serve(self, waiting: Callable[[], AbstractContextManager[None]]) -> None:
        """Return once the last draft is handed in. That gets no answer, so the program makes no further call."""
        async for line in lines_of(self._pipe):
            try:
                request = CommandRequest.model_validate_json(line)
            except ValidationError:
                continue
            try:
                with waiting():
                    text, status = await self._answer(request), 0
            except InputError as mistake:
                text, status = str(mistake), 1
            if self._commands.is_complete:
                return
            answer = [(text + self._commands.news()).encode(errors="replace").decode(), status]
            place = self._assignment.workspace.outputs / f".{request.ticket}.json"
            write_atomically(place, json.dumps(answer).encode())

    async def _answer(self, request: CommandRequest) -> str:
        first, second, *_ = (*request.candidates, "", "")
        match request.command:
            case "try-draft":
                return await self._commands.try_draft(self._draft(request), request.rows, first)
            case "hand-in":
                return await self._commands.hand_in(
                    self._draft(request), request.hypothesis, request.candidates
                )
            case "show-item":
                return await self._commands.show_item(first, request.items)
            case "compare-candidates":
                return await self._commands.compare_candidates(first, second)

    def _draft(self, request: CommandRequest) -> Proposal:
        """By way of a folder, so that it is read by the same rules as a draft that is left in drafts/."""
        with tempfile.TemporaryDirectory(dir=self._assignment.sandbox_config.scratch) as folder:
            try:
                for name, content in request.files.items():
                    if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
                        raise ValueError(name)
                    Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                    Path(folder, name).write_bytes(base64.b64decode(content))
            except (OSError, ValueError):
                return Proposal(request.name, {}, "", (), "its files could not be copied")
            return replace(read_proposal(Path(folder)), name=request.name)

    def close(self) -> None:
        self._pipe.close()
