"""Runs first in each Python that a verifier starts, to tell the attempt's code from the tests' within it.

The keeper's guard sees only whole processes, and tests often import the attempt. So this hook:

- tells the guard whenever the attempt's code is the one that uses a file or starts a process;
- turns a successful exit by the attempt's code into a failure, since the tests did not finish;
- keeps the attempt's modules from standing in for a library's.

It is never imported. Its source runs in the verifier's own Python, 3.8 or later, before `os` and `site` are
loaded, so it imports next to nothing.
"""

from __future__ import annotations

import builtins
import posix
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType, FrameType
    from typing import Any

MESSAGES = "/.verifier-guard/"
EVENTS_THAT_ACT = ("open", "os.", "subprocess.", "shutil.", "ctypes.dl", "sqlite3.connect")
IMPORT_MACHINERY = ("runpy", "importlib", "_frozen_importlib", "_frozen_importlib_external", "zipimport")
FILES_REMEMBERED = 3
CO_VARARGS, CO_VARKEYWORDS = 0x04, 0x08
EXITS_OF_C = ("exit", "_exit", "_Exit", "quick_exit")
LOADED_UNASKED = ("sitecustomize", "usercustomize")
EARLY_EXIT = (
    b"The code under test ended the process before the tests had finished, which counts as a failure.\n"
)


def tell_guard(message: str, path: str = "") -> bool:
    """Send the guard a message, and return whether it answers yes."""
    try:
        posix.close(posix.open(f"{MESSAGES}{message}:{path}", posix.O_RDONLY))
    except (OSError, ValueError) as answer:
        return isinstance(answer, FileExistsError)
    return False


def frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def is_under(path: str, folders: tuple[str, ...]) -> bool:
    return any(f"{path}/".startswith(f"{folder}/") for folder in folders)


def is_import_machinery(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in IMPORT_MACHINERY


class Hook:
    def __init__(
        self,
        protected: tuple[str, ...],
        work: tuple[str, ...],
        expected: tuple[str, ...],
        given: tuple[str, ...],
    ) -> None:
        """`expected` names the modules that the task asks for, which may share a library's name.

        `given` names the paths inside `work` that the attempt could not write.
        """
        self.protected, self.work, self.expected, self.given = protected, work, expected, given
        self.process = posix.getpid()
        self.is_program = False
        """Whether the attempt is this Python's main program, so that there are no tests in it."""
        self.is_lent = False
        """Whether the guard has been told that the attempt's code is running in this process."""
        self.attempts_code: dict[int, CodeType] = {}
        self.files_read: list[str] = []
        self.compiled_attempts_text = False

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self.is_program:
            return
        if event == "compile":
            self.compiled_attempts_text = self.is_attempts_text(*arguments)
        elif event == "exec" and hasattr(arguments[0], "co_filename"):
            self.before_running(arguments[0], sys._getframe().f_back)
        elif event.startswith(EVENTS_THAT_ACT):
            target: Any = arguments[0] if arguments else None
            path = posix.fspath(target) if hasattr(target, "__fspath__") else target
            if not (isinstance(path, str) and path.startswith(MESSAGES)):
                self.before_acting(event, path, sys._getframe().f_back)

    def is_among(self, path: str, folders: tuple[str, ...]) -> bool:
        return is_under(path, folders) and not is_under(path, self.given)

    def is_attempts_file(self, path: str) -> bool:
        may_be = self.is_among(path, self.work) or not path.startswith(("/", "<"))
        return may_be and tell_guard("is-attempts", path)

    def is_attempts_text(self, source: object, filename: object) -> bool:
        """Whether it was read from one of the attempt's files, as in `exec(open(answer).read())`."""
        if not self.files_read or not isinstance(source, bytes) or not source.strip():
            return False
        if is_import_machinery(sys._getframe(2)):
            return False
        for path in self.files_read:
            try:
                with open(posix.open(path, posix.O_RDONLY | posix.O_NONBLOCK), "rb") as file:
                    if source.strip() in (file.read(1 << 22) or b"").replace(b"\r\n", b"\n"):
                        return True
            except OSError:
                continue
        return False

    def before_running(self, code: CodeType, caller: FrameType | None) -> None:
        from_text, self.compiled_attempts_text = self.compiled_attempts_text, False
        if not from_text and not self.is_attempts_file(code.co_filename):
            return
        if all(map(is_import_machinery, frames(caller))):
            tell_guard("is-program")
            self.is_program = True
        parts = [code]
        for part in parts:
            self.attempts_code[id(part)] = part
            parts += [constant for constant in part.co_consts if isinstance(constant, type(code))]

    def attempts_entry(self, innermost: FrameType | None) -> FrameType | None:
        """The call by which the tests entered the attempt's code. None if the tests' own code is running."""
        entry = None
        for frame in frames(innermost if self.attempts_code else None):
            if id(frame.f_code) in self.attempts_code:
                entry = frame
            elif self.is_among(frame.f_code.co_filename, self.protected + self.work):
                break
        return entry

    def before_acting(self, event: str, path: object, caller: FrameType | None) -> None:
        entry = self.attempts_entry(caller)
        if entry:
            if event == "open" and is_under(str(path), self.protected) and self.quotes_source(caller):
                raise PermissionError(path)  # A traceback or a warning does without the line.
            for given in self.paths_given(entry):
                tell_guard("hand-over", given)
        elif event == "open" and isinstance(path, str) and self.is_attempts_file(path):
            others = [other for other in self.files_read if other != path]
            self.files_read = [path, *others][:FILES_REMEMBERED]
        if self.is_lent != bool(entry):
            self.is_lent = bool(entry)
            tell_guard("lend" if entry else "take-back")

    def quotes_source(self, caller: FrameType | None) -> bool:
        return any(frame.f_globals.get("__name__") == "linecache" for frame in frames(caller))

    def paths_given(self, entry: FrameType) -> Iterator[str]:
        """Yield the paths in the call's arguments, one level inside them, or added to `sys.argv` by the tests."""
        code = entry.f_code
        starred = len([flag for flag in (CO_VARARGS, CO_VARKEYWORDS) if code.co_flags & flag])
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred]
        values: list[Any] = [entry.f_locals.get(name) for name in names]
        values.append([word for word in sys.argv[1:] if word not in getattr(sys, "orig_argv", ())])
        for value in values:
            inner = getattr(value, "__dict__", value)
            inner = list(inner.values()) if isinstance(inner, dict) else inner
            for part in (value, *(inner[:100] if isinstance(inner, (list, tuple)) else ())):
                if isinstance(part, str) or hasattr(type(part), "__fspath__"):
                    path = str(posix.fspath(part))
                    if is_under(path, self.protected) or is_under(posix.getcwd(), self.protected):
                        yield path

    def is_attempts_exit(self) -> bool:
        """A process that the attempt forked is its own to end."""
        is_ours = posix.getpid() == self.process and not self.is_program
        return is_ours and self.attempts_entry(sys._getframe()) is not None

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        """As an import finder, it answers only where the attempt's module would be found in another's place."""
        if self.is_program or path is not None or name in self.expected:
            return None
        finder = sys.modules["_frozen_importlib_external"].PathFinder
        found = finder.find_spec(name)
        if not found or not found.origin or not self.is_attempts_file(found.origin):
            return None
        callers = [frame for frame in frames(sys._getframe(1)) if not is_import_machinery(frame)]
        if callers and id(callers[0].f_code) in self.attempts_code:
            return None
        # The tests may keep a reference solution under the attempt's name, so only a test wins from there.
        skipped = self.work if "test" in name else self.work + self.protected
        others = [
            folder for folder in sys.path if folder.startswith("/") and not self.is_among(folder, skipped)
        ]
        genuine = finder.find_spec(name, others)
        if genuine and genuine.origin:
            return genuine
        if name in LOADED_UNASKED or (callers and self.is_library_loading(callers[0])):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return None

    def is_library_loading(self, frame: FrameType) -> bool:
        """Libraries try modules that may be missing, as `subprocess` does `msvcrt`."""
        file = frame.f_code.co_filename
        is_library = file.startswith(("/", "<frozen")) and not self.is_among(file, self.protected + self.work)
        return is_library and frame.f_code.co_name == "<module>"


def fail_early_exits(hook: Hook) -> None:
    """Make a successful exit by the attempt's code a failure. Tests can still catch it and see its real code."""
    real_exit, real_exception = posix._exit, builtins.SystemExit

    def as_failure(status: Any) -> Any:
        if status is not None and not (isinstance(status, int) and status % 256 == 0):
            return status
        posix.write(2, EARLY_EXIT)
        return 1

    class SystemExit(real_exception):  # type: ignore[valid-type, misc]
        __module__, __qualname__ = "builtins", "SystemExit"

        def __init__(self, *arguments: object) -> None:
            super().__init__(*arguments)
            self._by_attempt = hook.is_attempts_exit()

        def __getattribute__(self, name: str) -> Any:
            value = super().__getattribute__(name)
            # With no caller, it is the interpreter that asks, because nothing caught the exception.
            is_uncaught = name == "code" and sys._getframe().f_back is None
            return as_failure(value) if is_uncaught and self._by_attempt else value

    def exit(status: object = None) -> None:
        raise SystemExit() if status is None else SystemExit(status)

    def _exit(status: int) -> None:
        # With no caller, it was registered to run at exit, where it would replace the tests' own status.
        is_registered = bool(hook.attempts_code) and not hook.is_program and sys._getframe().f_back is None
        real_exit(as_failure(status) if is_registered or hook.is_attempts_exit() else status)

    def before_other_exits(event: str, arguments: tuple[Any, ...]) -> None:
        is_exit = event == "os.exec" or (event == "ctypes.dlsym" and arguments[1] in EXITS_OF_C)
        if is_exit and hook.is_attempts_exit():
            real_exit(as_failure(0))

    vars(builtins)["SystemExit"] = SystemExit
    vars(sys)["exit"] = exit
    vars(posix)["_exit"] = _exit
    sys.addaudithook(before_other_exits)


def install(
    protected: tuple[str, ...], work: tuple[str, ...], expected: tuple[str, ...], given: tuple[str, ...]
) -> None:
    hook = Hook(protected, work, expected, given)
    # After the finders of built-in and frozen modules, and before the one that searches `sys.path`.
    sys.meta_path.insert(len(sys.meta_path) - 1, hook)
    fail_early_exits(hook)
    sys.addaudithook(hook.on_event)
