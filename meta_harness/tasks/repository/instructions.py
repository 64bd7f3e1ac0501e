"""Makes the starting harness: a bundled assistant, with the repository's own instructions and skills."""

import os
import shutil
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec

from meta_harness.archive.editable import EDITABLE_FILE, INSTRUCTIONS, editable_patterns
from meta_harness.archive.modes import EXECUTABLE, mode_of, target_inside, with_modes
from meta_harness.archive.proposals import read_proposal
from meta_harness.records.base import Files
from meta_harness.records.errors import InputError, suggestion
from meta_harness.records.file_names import MARKS, holds_keys
from meta_harness.tasks.bundled import bundled_root
from meta_harness.tasks.repository.commits import Checkout

PROGRAMS = {"claude_code": "claude", "codex": "codex"}
"""The program of each bundled harness."""


def choose_assistant(checkout: Checkout, wanted: str | None) -> str:
    """Unless the user says, go by which is installed, and then by whose instructions the repository has."""
    if wanted:
        if wanted not in PROGRAMS:
            raise InputError(f"--assistant {wanted} is not known. {suggestion(wanted, PROGRAMS)}")
        return wanted
    if len(installed := [name for name, program in PROGRAMS.items() if shutil.which(program)]) == 1:
        return installed[0]
    has = {name for name in ("CLAUDE.md", ".claude", "AGENTS.md") if os.path.lexists(checkout.root / name)}
    return "codex" if has == {"AGENTS.md"} else "claude_code"


def starting_harness(checkout: Checkout, assistant: str) -> Files:
    files = dict(read_proposal(bundled_root("candidates") / assistant).files)
    editable = GitIgnoreSpec.from_lines(editable_patterns((), files)[0])
    names = [name for name in checkout.files() if os.path.lexists(checkout.root / name)]
    waiting = [
        n for n in names if editable.match_file(INSTRUCTIONS + n) and not _is_left_out(checkout.root, n)
    ]
    taken, modes = set(waiting), dict[str, int | str]()
    while waiting:
        name = waiting.pop()
        path, place = checkout.root / name, INSTRUCTIONS + name
        if path.is_symlink():
            modes[place] = target = _target(path, checkout.root)
            linked = os.path.normpath(PurePosixPath(name).parent / target)
            if not editable.match_file(INSTRUCTIONS + linked):
                files[EDITABLE_FILE] += f"/{INSTRUCTIONS}{linked}\n".encode()
            reached = {
                n
                for n in names
                if PurePosixPath(n).is_relative_to(linked) and not _is_left_out(checkout.root, n)
            }
            waiting += reached - taken
            taken |= reached
        elif path.is_file():
            files[place] = path.read_bytes()
            if mode_of(path) == EXECUTABLE:
                modes[place] = EXECUTABLE
    return with_modes(files, modes)


def _is_left_out(root: Path, name: str) -> bool:
    """A task or a sweep in the repository has copies of the instructions."""
    folders = [root / folder for folder in PurePosixPath(name).parents[:-1]]
    return holds_keys(PurePosixPath(name).name) or any((f / mark).exists() for f in folders for mark in MARKS)


def _target(link: Path, root: Path) -> str:
    if not (target := target_inside(link, root)):
        raise InputError(f"{link} is a link that leads out of the repository. Put a copy in its place.")
    return target
