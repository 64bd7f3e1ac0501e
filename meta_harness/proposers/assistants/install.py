"""Finds a program on this machine, and the least that a sandbox must read in order to run it."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from meta_harness.records.errors import InputError
from meta_harness.records.file_names import MARKS, holds_keys

OWN_PYTHON = ("python", "python3")


@dataclass(frozen=True)
class Install:
    argv: tuple[str, ...]
    read: tuple[Path, ...]
    hide: tuple[Path, ...]
    search_path: tuple[Path, ...]
    """Where its interpreter is."""


def locate(words: Sequence[str], read: Sequence[str], private: Sequence[Path], advice: str) -> Install:
    """An argument that names a file is granted too, and made absolute: the program starts elsewhere."""
    if not (program := _which(words[0])):
        raise InputError(f"The proposer's program {words[0]!r} was not found, or is not executable. {advice}")
    files = {word: _absolute(word) for word in words[1:] if os.path.isfile(_absolute(word))}
    named = [*files.values(), *map(_absolute, read)]
    for path in named:
        _require_harmless(path, private)
    interpreters = list(filter(None, [_interpreter(program)]))
    installed = [path for runnable in (program, *interpreters) for path in _installed_files(runnable)]
    hidden = [copy for folder in installed for copy in folder.glob("python*/site-packages/meta_harness")]
    return Install(
        argv=(str(program), *(str(files.get(word, word)) for word in words[1:])),
        read=(*installed, *named),
        hide=(*hidden, *(path for folder in named for path in _secrets_in(folder))),
        search_path=tuple(interpreter.parent for interpreter in interpreters),
    )


def _absolute(word: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(word)))


def _which(name: str) -> Path | None:
    found = sys.executable if name in OWN_PYTHON else shutil.which(os.path.expanduser(name))
    return _absolute(found) if found else None


def _interpreter(program: Path) -> Path | None:
    with program.open("rb") as file:
        first = file.readline(500)
    if not first.startswith(b"#!") or not (words := os.fsdecode(first[2:]).split()):
        return None
    if os.path.basename(words[0]) == "env":
        words = [word for word in words[1:] if not word.startswith("-") and "=" not in word] or words
    if not (found := _which(words[0])):
        raise InputError(f"The proposer's program {program} needs {words[0]}, which was not found.")
    return found


def _installed_files(program: Path) -> Iterator[Path]:
    """The paths that a program needs. Its whole prefix is never granted, as that may be the home folder."""
    real = program.resolve()
    yield program
    yield from [folder for folder in real.parents if folder.name == "node_modules"][-1:]
    if real.name == "node":
        # Where conda and Debian keep the rest of it.
        yield from (library.parent for library in real.parent.parent.glob("lib/libnode*"))
        yield from real.parent.parent.glob("share/nodejs")
    if real.name.startswith("python") and program != Path(sys.executable):
        environment = program.parent.parent
        parts = (environment / "pyvenv.cfg", environment / "lib", real.parent.parent / "lib")
        yield from filter(os.path.exists, parts)


def _require_harmless(path: Path, private: Sequence[Path]) -> None:
    if not path.exists():
        raise InputError(f"proposer.read names {path}, which does not exist.")
    real, here = path.resolve(), Path.cwd().resolve()
    around = (real, *real.parents)
    withheld = {place.resolve() for place in private} - {here}
    if Path.home().resolve().is_relative_to(real) or here.is_relative_to(real):
        what = "holds your home or working folder"
    elif any(p in withheld or any(os.path.exists(p / mark) for mark in MARKS) for p in around):
        what = "is part of a task or a sweep"
    elif holds_keys(real.name):
        what = "is a file of keys"
    else:
        return
    raise InputError(
        f"The proposer may not read {path}: it {what}. Keep the program in a folder of its own, and name that."
    )


def _secrets_in(granted: Path) -> Iterator[Path]:
    """Tasks, sweeps and key files in a granted folder, and `.git`, whose history may hold any of them."""
    for folder, folders, files in os.walk(granted):
        if any(mark in files for mark in MARKS):
            folders.clear()
            yield Path(folder)
        else:
            yield from (Path(folder, name) for name in files + folders if holds_keys(name) or name == ".git")
            folders[:] = [name for name in folders if name != ".git"]
