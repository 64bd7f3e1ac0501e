"""Finds a program on this machine, and the parts of its installation that it needs to run in a sandbox."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from meta_harness.records.errors import InputError

OWN_PYTHON = ("python", "python3")


def absolute(word: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(word)))


def which(name: str) -> Path | None:
    found = sys.executable if name in OWN_PYTHON else shutil.which(os.path.expanduser(name))
    return absolute(found) if found else None


def interpreter_of(program: Path) -> Path | None:
    """Return the program that a script's `#!` line names, or None if it is not a script."""
    with program.open("rb") as file:
        first = file.readline(500)
    if not first.startswith(b"#!") or not (words := os.fsdecode(first[2:]).split()):
        return None
    if os.path.basename(words[0]) == "env":
        words = [word for word in words[1:] if not word.startswith("-") and "=" not in word] or words
    if not (found := which(words[0])):
        raise InputError(f"The program {program} needs {words[0]}, which was not found.")
    return found


def installed_files(program: Path) -> Iterator[Path]:
    """The paths that a program needs. Its whole prefix is never granted, as that may be the home folder."""
    real = program.resolve()
    yield program
    if node_modules := [folder for folder in real.parents if folder.name == "node_modules"]:
        yield node_modules[-1]  # The outermost one also holds the program's dependencies.
    if real.name == "node":
        # Where conda and Debian keep the rest of it.
        yield from (library.parent for library in real.parent.parent.glob("lib/libnode*"))
        yield from real.parent.parent.glob("share/nodejs")
    if real.name.startswith("python") and program != Path(sys.executable):
        environment = program.parent.parent
        parts = (environment / "pyvenv.cfg", environment / "lib", real.parent.parent / "lib")
        yield from filter(os.path.exists, parts)
