"""Keeps the attempt's code from the tests and the reward while a verifier runs it, and reports any try.

A process becomes the attempt's when it starts one of the attempt's programs or scripts. From then on it may
use only those protected files that the tests handed to it.
"""

import errno
import os
import re
import struct
from contextlib import suppress
from typing import NamedTuple, NoReturn

from . import authorship, command_lines
from .paths import OWN_ENTRIES, Resolved, from_outside, is_under, resolve
from .plan import GuardPlan
from .procfs import AT_FDCWD, memory, text_at

MESSAGES = "/.verifier-guard/"
"""`python_hook.py` speaks to the guard by opening paths that begin with this."""


class _PathAt(NamedTuple):
    """Where a call has a path among its arguments."""

    position: int
    start: int | None = None
    """The position of the descriptor at which a relative path begins, if the call takes one."""


_PATHS: dict[str, list[_PathAt]] = {
    **{call: [_PathAt(0)] for call in ("open", "creat", "execve", "truncate", "chmod", "stat")},
    **{call: [_PathAt(0)] for call in ("unlink", "rmdir", "mkdir", "mknod")},
    **{call: [_PathAt(1, start=0)] for call in ("openat", "execveat", "fchmodat", "newfstatat", "statx")},
    **{call: [_PathAt(1, start=0)] for call in ("unlinkat", "mkdirat", "mknodat")},
    **{call: [_PathAt(0), _PathAt(1)] for call in ("rename", "link")},
    **{call: [_PathAt(1, start=0), _PathAt(3, start=2)] for call in ("renameat", "renameat2", "linkat")},
    "symlink": [_PathAt(1)],
    "symlinkat": [_PathAt(2, start=1)],
}
_LOOK_UP = ("stat", "newfstatat", "statx")
_FOLLOW_LINKS = ("open", "openat", "creat", "execve", "execveat", "truncate", "chmod", "fchmodat", *_LOOK_UP)
_INTO_OTHER_PROCESSES = ("ptrace", "process_vm_readv", "process_vm_writev", "pidfd_getfd")

_MEMORY_OF_A_PROCESS = re.compile(r"/proc/\d+(/task/\d+)?/mem")
_FIRST_PACKAGE = re.compile(r".*/encodings(/__init__)?(\.[\w-]+)?\.(py|pyc|so)")
_FIRST_MODULE = re.compile(r".*/encodings/aliases\.py")
_FIRST_MODULE_COMPILED = re.compile(r".*/encodings/__pycache__/aliases\..*")
_WORD = re.compile(r"""[^\s=,;'"<>|&()]+""")
_MOST_ARGUMENTS = 4096
_POINTER = struct.Struct("P")


class Guard:
    def __init__(self, plan: GuardPlan) -> None:
        self._plan = plan
        self._files = authorship.Authorship(plan.work, plan.given)
        self._handed: set[str] = set()
        self._sourcing_shells: set[int] = set()

    def inspects(self, name: str) -> bool:
        return name in _PATHS or name in _INTO_OTHER_PROCESSES

    def inspect(self, name: str, caller: int, arguments: list[int]) -> bytes | None:
        """Raises OSError to refuse the call. Bytes are what the caller gets in place of the file it opens."""
        is_attempt = authorship.acts_for_attempt(caller)
        if name in _INTO_OTHER_PROCESSES and is_attempt:
            raise OSError(errno.EPERM, name)
        if name in _INTO_OTHER_PROCESSES or (name in _LOOK_UP and authorship.belongs_to_attempt(caller)):
            return None
        try:
            texts = [text_at(caller, arguments[at.position]) for at in _PATHS[name]]
        except PermissionError:
            if is_attempt:
                raise
            return None  # It is bubblewrap, which still has privileges while it builds the sandbox.
        if texts[0].startswith(MESSAGES):
            self._answer(caller, *texts[0].removeprefix(MESSAGES).split(":", 1))
        files = []
        for text, at in zip(texts, _PATHS[name], strict=True):
            start = AT_FDCWD if at.start is None else arguments[at.start]
            files.append(resolve(caller, text, start, follow=name in _FOLLOW_LINKS))
        return self._inspect_files(name, caller, files, arguments, is_attempt)

    def _inspect_files(
        self, name: str, caller: int, files: list[Resolved], arguments: list[int], is_attempt: bool
    ) -> bytes | None:
        if name in _LOOK_UP:
            self._require_allowed(files[0], "look up", is_attempt=False)  # Only links matter here.
            return None
        if is_attempt:
            self._files.note_influence(caller)
        after_path = arguments[_PATHS[name][0].position + 1 :]
        if name in ("open", "openat", "creat"):
            flags = os.O_WRONLY | os.O_TRUNC if name == "creat" else after_path[0]
            return self._open(caller, files[0], flags, is_attempt)
        if name in ("execve", "execveat"):
            self._execute(caller, files[0], after_path, is_attempt)
        else:
            self._change(name, caller, files, arguments, is_attempt)
        return None

    def _open(self, caller: int, file: Resolved, flags: int, is_attempt: bool) -> bytes | None:
        if flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC):
            self._require_allowed(file, "write", is_attempt)
            is_new = not os.path.exists(from_outside(caller, file.path))
            self._files.note_write(caller, file.path, replaces=is_new or bool(flags & os.O_TRUNC))
            return None
        # Folders may be listed, and missing files looked for: interpreters do both whenever they import.
        if not os.path.isfile(from_outside(caller, file.path)):
            return None
        self._require_allowed(file, "read", is_attempt)
        if self._files.is_attempts(file.path):
            self._files.note_influence(caller)
            if caller in self._sourcing_shells:
                self._give_to_attempt(caller, _command_line(caller), [])
        is_special = "/encodings" in file.path or "/__pycache__/" in file.path
        return self._for_python(caller, file.path) if is_special and _is_python_of_tests(caller) else None

    def _for_python(self, caller: int, path: str) -> bytes | None:
        """Adds our hook to a module that every Python imports first. `-I` would skip any usual hook."""
        if _FIRST_PACKAGE.fullmatch(path) and self._files.is_attempts(path):
            raise OSError(errno.EACCES, path)  # On the PYTHONPATH, it would run before the hook.
        is_planted_cache = "/__pycache__/" in path and self._files.is_in_work(path)
        if is_planted_cache or _FIRST_MODULE_COMPILED.fullmatch(path):
            raise OSError(errno.ENOENT, path)
        if not _FIRST_MODULE.fullmatch(path):
            return None
        with open(from_outside(caller, path), "rb") as module:
            return module.read() + self._plan.python_hook

    def _execute(self, caller: int, file: Resolved, pointers: list[int], is_attempt: bool) -> None:
        if not os.access(from_outside(caller, file.path), os.X_OK):
            return
        self._require_allowed(file, "run", is_attempt)
        self._sourcing_shells.discard(caller)
        if is_attempt:
            authorship.give_to_attempt(caller)
            return
        program, arguments = command_lines.program_name(file.path), _texts_at(caller, pointers[0])[1:]
        code = [file, *(self._script(caller, path) for path in command_lines.scripts(program, arguments))]
        if any(self._is_attempts_code(caller, part) for part in code):
            self._give_to_attempt(caller, arguments, _texts_at(caller, pointers[1]))
        elif command_lines.sources_a_file(program, arguments):
            self._sourcing_shells.add(caller)

    def _script(self, caller: int, path: str) -> Resolved:
        with suppress(OSError):
            return resolve(
                caller, os.readlink(f"/proc/{caller}/fd/0") if path == command_lines.STDIN else path
            )
        return Resolved("/", ())

    def _is_attempts_code(self, caller: int, file: Resolved) -> bool:
        is_attempts = self._files.is_attempts(file.path) or self._files.leads_through_attempt(file)
        return is_attempts and os.path.exists(from_outside(caller, file.path))

    def _give_to_attempt(self, caller: int, arguments: list[str], variables: list[str]) -> None:
        for word in {*arguments, *_WORD.findall(" ".join(arguments))}:
            self._hand_over(caller, word)
        for name, _, value in (variable.partition("=") for variable in variables):
            is_ours = name == "_" or name in self._plan.own_variables
            if not is_ours and value.startswith("/") and os.path.isfile(from_outside(caller, value)):
                self._hand_over(caller, value)
        self._files.note_influence(caller)
        self._sourcing_shells.discard(caller)
        authorship.give_to_attempt(caller)

    def _hand_over(self, caller: int, path: str) -> None:
        """Let the attempt use a protected file or inner folder, unless the attempt's own link leads to it."""
        with suppress(OSError):
            file = resolve(caller, path)
            is_inner = any(file.path.startswith(f"{folder}/") for folder, _ in self._plan.protected)
            if is_inner and not self._files.leads_through_attempt(file):
                self._handed.add(file.path)

    def _change(
        self, name: str, caller: int, files: list[Resolved], arguments: list[int], is_attempt: bool
    ) -> None:
        if name.startswith("mkdir") and os.path.isdir(from_outside(caller, files[0].path)):
            return
        for file in files:
            self._require_allowed(file, "change", is_attempt)
        if name.startswith(("rename", "link")):
            self._files.note_move(caller, files[0].path, files[1].path)
        elif name.startswith("symlink"):
            self._files.note_write(caller, files[0].path, replaces=True)
            if not is_attempt:
                target = text_at(caller, arguments[0])
                self._hand_over(caller, os.path.join(os.path.dirname(files[0].path), target))

    def _require_allowed(self, file: Resolved, verb: str, is_attempt: bool) -> None:
        what = next((what for folder, what in self._plan.protected if is_under(file.path, (folder,))), None)
        if _MEMORY_OF_A_PROCESS.fullmatch(file.path):
            what = "the memory of a process"
        if is_attempt:
            if what and not is_under(file.path, self._handed):
                self._refuse(f"its code tried to {verb} {what}", file.path)
        elif self._files.leads_through_attempt(file):
            if is_under(file.path, (OWN_ENTRIES,)):
                what = "the verifier's own files"
            if what:
                self._refuse(f"it left a link to {what}", file.path)

    def _refuse(self, reason: str, path: str) -> NoReturn:
        with suppress(FileExistsError), open(self._plan.report, "x", errors="replace") as report:
            report.write(f"{reason}\n{path}")
        raise OSError(errno.EACCES, path)

    def _answer(self, caller: int, message: str, path: str) -> NoReturn:
        """Answer a message from the Python hook with an error: EEXIST for yes, and ENOENT for no or for done."""
        if authorship.belongs_to_attempt(caller):
            raise OSError(errno.ENOENT, message)
        if message == "is-attempts" and self._is_attempts_code(caller, resolve(caller, path)):
            raise OSError(errno.EEXIST, message)
        if message == "hand-over":
            self._hand_over(caller, path)
        elif message == "is-program":
            self._give_to_attempt(caller, _command_line(caller), _listed(f"/proc/{caller}/environ"))
        elif message in ("lend", "take-back"):
            authorship.lend_to_attempt(caller, message == "lend")
        raise OSError(errno.ENOENT, message)


def _is_python_of_tests(caller: int) -> bool:
    program = command_lines.program_name(os.readlink(f"/proc/{caller}/exe"))
    return command_lines.is_python(program) and not authorship.belongs_to_attempt(caller)


def _command_line(caller: int) -> list[str]:
    return _listed(f"/proc/{caller}/cmdline")[1:]


def _listed(path: str) -> list[str]:
    with open(path, "rb") as file:
        return os.fsdecode(file.read()).split("\0")


def _texts_at(caller: int, address: int) -> list[str]:
    """Read the strings of an array such as `argv`."""
    texts = []
    array = memory(caller, address, _MOST_ARGUMENTS * _POINTER.size) if address else b""
    for (pointer,) in _POINTER.iter_unpack(array[: len(array) - len(array) % _POINTER.size]):
        if not pointer:
            break
        texts.append(text_at(caller, pointer))
    return texts
