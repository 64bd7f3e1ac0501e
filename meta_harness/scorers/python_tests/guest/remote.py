"""What the tests see of an answer: stand-ins for its functions, classes and objects."""

import builtins
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from .pipe import ValuePipe

_ALONE = ("len", "iter", "next", "bool", "str", "repr", "hash", "neg", "getitem", "setitem", "delitem")
_WITH_ANOTHER = ("eq", "ne", "lt", "le", "gt", "ge", "add", "sub", "mul", "truediv", "and", "or")
"""These reach the answer only between two of its own objects. It could otherwise claim to equal any value."""


class Abort(BaseException):
    """The tests cannot go on. This is no `Exception`, so that a test that expects an error does not take it for one."""


class Remote:
    """An object in the answer's process."""

    def __init__(self, pipe: "TestsPipe", number: int) -> None:
        vars(self).update(_pipe=pipe, _number=number)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._pipe.call(self, arguments, keywords)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name not in ("__name__", "__doc__"):
            raise AttributeError(name)
        return self._pipe.ask("getattr", self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        self._pipe.ask("setattr", self, name, value)

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(value, Remote) and bool(self._pipe.ask("isinstance", value, self))


def _forwarded(name: str) -> Callable[..., Any]:
    def method(self: Remote, *others: Any) -> Any:
        if name in _WITH_ANOTHER and not isinstance(others[0], Remote):
            return NotImplemented
        return self._pipe.ask(f"{name}_" if name in ("and", "or") else name, self, *others)

    return method


for _name in (*_ALONE, *_WITH_ANOTHER):
    setattr(Remote, f"__{_name}__", _forwarded(_name))


class TestsPipe(ValuePipe):
    def __init__(self, reading: str, writing: str) -> None:
        super().__init__(reading, writing)
        self._stand_ins: dict[int, Any] = {}
        self.requests = 0
        self.lost = ""
        """Why the answer can no longer be reached. The tests have then failed, whatever they catch."""
        self.unsupported = ""
        self.raised: list[Exception] = []
        """The exceptions that came from the answer."""

    def reference(self, value: Any) -> Any:
        if isinstance(value, Remote):
            return ["yours", value._number]
        if not (callable(value) or isinstance(value, Iterator)):
            self.unsupported = type(value).__name__
            raise Abort
        return super().reference(value)

    def stand_in(self, number: int, *details: Any) -> Any:
        if number not in self._stand_ins:
            if details:
                name, bases = details
                self._stand_ins[number] = type(str(name), (self._error_class(bases[0]),), {})
            else:
                self._stand_ins[number] = Remote(self, int(number))
        return self._stand_ins[number]

    def _error_class(self, encoded: Any) -> type[Exception]:
        """An answer can raise the built-in exceptions and its own, but not `SystemExit` or one that skips a test."""
        kind = getattr(builtins, encoded, None) if isinstance(encoded, str) else self.stand_in(*encoded[1:])
        if not (isinstance(kind, type) and issubclass(kind, Exception)):
            self._lose(f"The answer raised {str(encoded)[:40]}, and so ended before the tests did.")
        return kind

    def call(self, function: Remote, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        result, after = self._request("call", (function, arguments, keywords))
        if after:
            for before, now in zip(
                (*arguments, *keywords.values()), (*after[0], *after[1].values()), strict=False
            ):
                _update(before, now)
        return result

    def ask(self, operation: str, *arguments: Any) -> Any:
        return self._request(operation, arguments)[0]

    def _request(self, operation: str, arguments: tuple[Any, ...]) -> tuple[Any, Any]:
        self.requests += 1
        self._send("ask", operation, self.encode(arguments))
        return self.reply(may_stop=operation == "next")

    def reply(self, *, may_stop: bool = False) -> tuple[Any, Any]:
        """Wait for the answer's reply. Until it comes, the answer may call the functions that it was given."""
        while True:
            try:
                kind, first, second = self.receive()
                if kind == "value":
                    return self.decode(first), self.decode(second)
                content = self._error(first, second, may_stop) if kind == "error" else self.decode(second)
            except EOFError:
                self._lose("The answer's process ended before the tests did.")
            except Exception:
                self._lose("The answer sent the tests something that is no value.")
            if kind == "error":
                self.raised.append(content)
                raise content
            try:
                self._serve(first, content)
            except Abort:
                self._lose("The answer asked the tests for an object that they cannot send.")

    def _error(self, encoded: Any, content: Any, may_stop: bool) -> Exception:
        kind = self._error_class(encoded)
        if issubclass(kind, StopIteration) and not may_stop:  # It would quietly end a test's loop over `map`.
            kind = RuntimeError
        error = kind.__new__(kind)
        message, *arguments = content
        error.args = tuple(arguments)
        if str(error) != message:  # The class words its message from more than its arguments.
            error.args = (str(message),)
            if isinstance(error, SyntaxError):
                error.msg = str(message)
        return error

    def _serve(self, operation: str, arguments: Any) -> None:
        """Only calling and iterating are served. An attribute of a function would lead to the tests."""
        target, *rest = arguments
        if not any(target is own for own in self._own.values()):
            self._lose("The answer asked for something that the tests did not give it.")
        try:
            value = next(target) if operation == "next" else target(*rest[0], **rest[1])
        except StopIteration:
            self._send("stop", None)
        else:
            self._send("value", self.encode(value))

    def _send(self, *message: Any) -> None:
        try:
            self.send(*message)
        except OSError:
            self._lose("The answer's process ended before the tests did.")

    def _lose(self, why: str) -> NoReturn:
        self.lost = self.lost or why
        raise Abort


def _update(before: Any, now: Any) -> None:
    """Change an argument in place, as the answer changed its copy."""
    if type(before) is not type(now):
        return
    if isinstance(before, list | bytearray) or type(before).__name__ == "ndarray":
        before[:] = now
    elif isinstance(before, dict | set):
        before.clear()
        before.update(now)
    elif isinstance(before, deque):
        before.clear()
        before.extend(now)
