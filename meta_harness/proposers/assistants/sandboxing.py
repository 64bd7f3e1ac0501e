"""Finds a program on this machine, and makes the sandbox that it runs in.

That holds the workspace, the least of the program's install that lets it run, and a home that starts empty.
"""

import asyncio
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from subprocess import TimeoutExpired
from typing import Any

from meta_harness.archive.files import remove_tree
from meta_harness.proposers.base import with_resource_limits
from meta_harness.proposers.workspace import shell_variables
from meta_harness.records.errors import InputError, MetaHarnessError
from meta_harness.records.file_names import MARKS, holds_keys
from meta_harness.sandbox.base import Grants, Process
from meta_harness.sandbox.gateway_socket import GatewaySocket
from meta_harness.sandbox.installs import absolute, installed_files, interpreter_of, which
from meta_harness.workers.executor import SandboxConfig

STARTING_SECONDS = 120


@dataclass(frozen=True)
class Install:
    argv: tuple[str, ...]
    read: tuple[Path, ...]
    hide: tuple[Path, ...]
    search_path: tuple[Path, ...]
    """Where its interpreter is."""


def locate(words: Sequence[str], read: Sequence[str], private: Sequence[Path], advice: str) -> Install:
    """An argument that names a file is granted too, and made absolute: the program starts elsewhere."""
    if not (program := which(words[0])):
        raise InputError(f"The proposer's program {words[0]!r} was not found, or is not executable. {advice}")
    files = {word: absolute(word) for word in words[1:] if os.path.isfile(absolute(word))}
    named = [*files.values(), *map(absolute, read)]
    for path in named:
        _require_harmless(path, private)
    interpreters = list(filter(None, [interpreter_of(program)]))
    installed = [path for runnable in (program, *interpreters) for path in installed_files(runnable)]
    hidden = [copy for folder in installed for copy in folder.glob("python*/site-packages/meta_harness")]
    return Install(
        argv=(str(program), *(str(files.get(word, word)) for word in words[1:])),
        read=(*installed, *named),
        hide=(*hidden, *(path for folder in named for path in _secrets_in(folder))),
        search_path=tuple(interpreter.parent for interpreter in interpreters),
    )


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


class AssistantSandbox:
    def __init__(
        self, sandbox_config: SandboxConfig, install: Install, root: Path, writable: Sequence[Path]
    ) -> None:
        """The first of `writable` is the temporary folder."""
        self.install = install
        self.home = root / ".home"
        self.read_only = root / ".given"
        self.brief = self.read_only / "brief.md"
        self.instructions = self.read_only / "instructions.md"
        self._sandbox_config = sandbox_config
        folders = (Path(sys.executable).parent, *install.search_path, "/usr/local/bin", "/usr/bin", "/bin")
        env = {
            "HOME": str(self.home),
            "PATH": os.pathsep.join(map(str, dict.fromkeys(folders))),
            **shell_variables(root),
            "OPENSSL_CONF": os.devnull,  # Node will not start if the system's is there and cannot be read.
        }
        hide = (*sandbox_config.hide, *install.hide)
        self._grants = Grants(root, (root, *install.read), (*writable, self.home), hide, env)
        self.home.mkdir()
        self.read_only.mkdir()

    def spawn(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        gateway_socket: GatewaySocket | None = None,
        **streams: Any,
    ) -> Process:
        grants = replace(self._grants, env={**self._grants.env, **env}, gateway_socket=gateway_socket)
        return self._sandbox_config.sandbox.spawn(
            with_resource_limits(self._sandbox_config.limits, argv), grants, **streams
        )

    async def output_of(self, *arguments: str) -> str:
        """Run the program for something that needs no model, such as its version, and return what it prints."""
        argv, scratch = (*self.install.argv, *arguments), self._sandbox_config.scratch
        with tempfile.TemporaryFile(dir=scratch) as stdout, tempfile.TemporaryFile(dir=scratch) as stderr:
            process = self.spawn(argv, {}, stdout=stdout, stderr=stderr)
            try:
                status = await asyncio.to_thread(process.popen.wait, STARTING_SECONDS)
                problem = f"ended with status {status}" if status else ""
            except TimeoutExpired:
                problem = f"did not end within {STARTING_SECONDS} s"
            finally:
                process.kill()
            stdout.seek(0)
            stderr.seek(0)
            if problem:
                raise MetaHarnessError(
                    f"In the sandbox, `{' '.join(argv)}` {problem}: {stderr.read(600).decode(errors='replace')}\n"
                    "If it needs files that it was not granted, name them in proposer.read."
                )
            return stdout.read().decode(errors="replace")

    def close(self) -> None:
        remove_tree(self.home)
        remove_tree(self.read_only)
