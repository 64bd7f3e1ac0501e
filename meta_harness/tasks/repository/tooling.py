"""Works out what a repository's test command needs from this machine, and which files decide what it runs."""

import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from meta_harness.environments.terminal.local import VARIABLES
from meta_harness.records.errors import InputError
from meta_harness.records.repository import RepositorySettings
from meta_harness.tasks.repository.commits import TESTS, Checkout

RUNNER_SETTINGS = (
    *("**/pytest.ini", "**/.pytest.ini", "**/pytest.toml", "**/.pytest.toml"),
    *("pyproject.toml", "setup.cfg", "tox.ini"),
    *("package.json", ".npmrc", "jest.config.*", "vitest.config.*", ".mocharc*"),
)
MAKEFILES = ("Makefile", "makefile", "GNUmakefile")
PLACEHOLDER = "{tests}"


def settings_for(
    checkout: Checkout, command: str, python: Path | None, read: Sequence[Path]
) -> RepositorySettings:
    words = _words(command)
    name = os.path.expanduser(next((word for word in words if "=" not in word), ""))
    program = _program(checkout, name)
    environment = (
        Path(os.path.abspath(python.expanduser()))
        if python
        else _python_environment(checkout, program, is_named="/" in name)
    )
    needed = [Path(os.path.abspath(path.expanduser())) for path in read]
    if (checkout.root / "node_modules").is_dir() and not checkout.is_tracked("node_modules"):
        needed.append(checkout.root / "node_modules")
    if program and _needs_granting(program, checkout, environment):
        needed.append(program)
    for path in needed:
        if path.is_relative_to(checkout.root) and checkout.is_tracked(str(path)):
            raise InputError(f"--read {path} is part of the repository, so it would show an item later work.")
    return RepositorySettings(
        path=str(checkout.root),
        tests=tuple(dict.fromkeys([*TESTS, *RUNNER_SETTINGS, *_scripts(checkout, words)])),
        python=str(environment) if environment else None,
        read=tuple(dict.fromkeys(map(str, needed))),
    )


def command_in_item(command: str, settings: RepositorySettings) -> str:
    """Return the command with the Python environment's programs named plainly, as they are first on the PATH.

    A path through the item's folder could be changed by the attempt.
    """
    if settings.python:
        programs = Path(settings.python, "bin")
        relative = os.path.relpath(programs, settings.path)
        for spelling in (str(programs), f"./{relative}", relative):
            command = command.replace(f"{spelling}/", "")
    return command


def _words(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"--test cannot be read as a shell command: {error}.") from None
    if not words:
        raise InputError("--repo needs --test COMMAND, the command that runs the repository's tests.")
    return words


def _program(checkout: Checkout, name: str) -> Path | None:
    found = shutil.which(checkout.root / name if "/" in name else name)
    return Path(os.path.abspath(found)) if found else None


def _python_environment(checkout: Checkout, program: Path | None, *, is_named: bool) -> Path | None:
    """Take the one that the command names, else the repository's own, else the one that is in use."""
    of_program = [program.parent.parent] if program else []
    own = [checkout.root / ".venv", checkout.root / "venv"]
    active = [Path(os.environ["VIRTUAL_ENV"])] if os.environ.get("VIRTUAL_ENV") else []
    folders = [*of_program, *own, *active] if is_named else [*own, *of_program, *active]
    return next(filter(_is_environment, folders), None)


def _is_environment(folder: Path) -> bool:
    has_mark = (folder / "pyvenv.cfg").is_file() or (folder / "conda-meta").is_dir()
    return has_mark and (folder / "bin/python").exists()


def _needs_granting(program: Path, checkout: Checkout, environment: Path | None) -> bool:
    if program.is_relative_to(checkout.root) or (
        environment and (environment / "bin" / program.name).exists()
    ):
        return False
    return program.resolve() != program or str(program.parent) not in VARIABLES["PATH"].split(":")


def _scripts(checkout: Checkout, words: list[str]) -> Iterator[str]:
    """Yield the repository's own files that the command runs. An attempt could have them report success."""
    if "make" in words:
        yield from MAKEFILES
    for word in map(os.path.normpath, words):
        if (
            not word.startswith(("/", ".."))
            and os.path.isfile(checkout.root / word)
            and checkout.is_tracked(word)
        ):
            yield word
