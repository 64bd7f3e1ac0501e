"""What an item may use of this machine besides the system's programs: its repository's tools, and an assistant."""

import os
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from meta_harness.records.errors import InputError
from meta_harness.records.file_names import MARKS
from meta_harness.records.repository import RepositorySettings
from meta_harness.sandbox.installs import installed_files, interpreter_of, which
from meta_harness.sandbox.interpreter import Interpreter, interpreter_at
from meta_harness.sandbox.mounted import ReadOnly

ASSISTANTS = {"claude": "@anthropic-ai/claude-code", "codex": "@openai/codex"}
"""The programs that a harness may ask for, each with its name on npm."""
PYTHON_VARIABLE = "META_HARNESS_TEST_PYTHON"
MOST_REDIRECTED = 1000
"""Bubblewrap takes only so many arguments."""
WORKDIR = Path("/app")
_SYSTEM_SITES = ("usr/lib/python3*/*-packages", "usr/local/lib/python3*/*-packages")
_COMMON_NAMES = {"benchmarks", "conftest", "docs", "examples", "scripts", "setup", "test", "tests", "tools"}
"""Careless packages install folders with these names, so one of them is no sign of a copy of the project."""


def assistant_files(name: str) -> ReadOnly:
    return _assistant_files(name, os.environ.get("PATH"))


@cache
def _assistant_files(name: str, search_path: str | None) -> ReadOnly:
    """Its links are followed only once, so an update that moves them does not change the version in mid-sweep."""
    if not (program := which(name)):
        raise InputError(
            f"A harness runs `{name}`, which is not on your PATH. Install it with `npm install -g {ASSISTANTS[name]}`."
        )
    return _program_files(program)


def _program_files(program: Path) -> ReadOnly:
    runnable = list(filter(None, (program, interpreter_of(program))))
    files = [path for each in runnable for path in installed_files(each)]
    return ReadOnly.in_place(files, programs=[each.parent for each in runnable])


def own_modules(folder: Path) -> set[str]:
    """Name the Python packages and modules that a repository provides."""
    roots = (folder, folder / "src", folder / "lib")
    packages = {file.parent.name for root in roots for file in root.glob("*/__init__.py")}
    return packages | {file.stem for root in roots for file in root.glob("*.py")}


def _system_sites() -> list[Path]:
    return [site for pattern in _SYSTEM_SITES for site in Path("/").glob(pattern)]


def _copies_in(sites: Sequence[Path], modules: set[str]) -> list[Path]:
    places = [site / name for site in sites for name in sorted(modules - _COMMON_NAMES)]
    packages = [place for place in places if (place / "__init__.py").exists()]
    return packages + [file for place in places if (file := Path(f"{place}.py")).exists()]


def without_system_copies(modules: set[str]) -> ReadOnly:
    """Hide the system's own install of the project, which may be a later version than the item."""
    return ReadOnly(hide=tuple(_copies_in(_system_sites(), modules)))


class Toolchain:
    """The environment that a repository's tests need, as an item's sandbox sees it."""

    def __init__(self, settings: RepositorySettings) -> None:
        """Raises InputError if a part is missing here, or would show an item later work."""
        self._checkout = Path(settings.path)
        self._read = [Path(path) for path in settings.read]
        self._python: Interpreter | None = None
        if python := settings.python and os.environ.get(PYTHON_VARIABLE, settings.python):
            if not os.path.exists(python):
                raise InputError(
                    f"The tests need the Python environment {python}, which is not there. "
                    f"Set {PYTHON_VARIABLE} to one with the same packages."
                )
            self._python = interpreter_at(os.path.abspath(python))
        for path in self._read:
            self._require_harmless(path)

    def _require_harmless(self, path: Path) -> None:
        if not path.is_absolute() or not path.exists():
            raise InputError(f"The tests are to read {path}, which is not an absolute path that exists.")
        real = path.resolve()
        holds_later_work = self._checkout.is_relative_to(real) or real.is_relative_to(self._checkout / ".git")
        is_ours = any(os.path.exists(folder / mark) for folder in (real, *real.parents) for mark in MARKS)
        if holds_later_work or is_ours or Path.home().resolve().is_relative_to(real):
            raise InputError(
                f"Items may not read {path}: it holds the repository, your home, a task or a sweep. "
                "Name only the folder that the tests need."
            )

    def require_no_installed_copy(self, modules: set[str]) -> None:
        if copies := _copies_in(self._python.sites if self._python else _system_sites(), modules):
            raise InputError(
                f"{copies[0].parent} holds an installed copy of the repository's `{copies[0].stem}`. The tests would "
                "import that copy and not the item's, and an assistant could read later work in it. Uninstall it, or "
                "install it in editable mode, with `pip install -e .` in the repository."
            )

    def inner_folders(self) -> list[Path]:
        """Return the folders that lie at the top of the checkout, such as `node_modules` and `.venv`."""
        python = [self._python.executable.parent.parent] if self._python else []
        return [path for path in (*self._read, *python) if path.parent == self._checkout]

    def files(self) -> ReadOnly:
        found = ReadOnly()
        if python := self._python:
            found = ReadOnly.in_place(python.read, python.hide, [python.executable.parent])
        for path in self._read:
            if path.is_file() and os.access(path, os.X_OK) and path != Path(sys.executable):
                found |= _program_files(path)
            elif path.parent == self._checkout:
                # Links in there that lead to the repository's own packages then lead to the item's.
                place = WORKDIR / path.name
                found |= ReadOnly({place: path}, programs=tuple(place / n for n in _program_folders(path)))
            else:
                found |= ReadOnly.in_place([path], programs=[path / name for name in _program_folders(path)])
        return found

    def redirection(self, names: list[str]) -> ReadOnly:
        """Make the checkout's own path lead to these entries of the item's folder, as an editable install needs."""
        if self._checkout.is_relative_to(WORKDIR):
            return ReadOnly()
        mounted = self.files().binds
        places = (self._checkout / name for name in names[:MOST_REDIRECTED])
        free = (place for place in places if not any(path.is_relative_to(place) for path in mounted))
        return ReadOnly(links={place: str(WORKDIR / place.name) for place in free})


def _program_folders(folder: Path) -> Iterator[str]:
    return (name for name in ("bin", ".bin") if (folder / name).is_dir())
