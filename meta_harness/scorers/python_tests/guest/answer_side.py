"""Runs an answer's code, and then does what the tests ask of it. Nothing that it sends is trusted."""

import builtins
import json
import operator
import os
import sys
import textwrap
from types import CodeType, ModuleType
from typing import Any

from .pipe import ValuePipe

_OPERATIONS: dict[str, Any] = {
    **vars(operator),
    **{name: getattr(builtins, name) for name in ("getattr", "setattr", "isinstance", "len", "iter", "next")},
    **{name: getattr(builtins, name) for name in ("bool", "str", "repr", "hash", "int", "float")},
    "call": lambda function, arguments, keywords: function(*arguments, **keywords),
}


class Callback:
    """A function or an iterator that the tests passed in."""

    def __init__(self, pipe: "AnswerPipe", number: int) -> None:
        self.pipe, self.number = pipe, number

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.pipe.ask("call", self, arguments, keywords)

    def __iter__(self) -> "Callback":
        return self

    def __next__(self) -> Any:
        return self.pipe.ask("next", self)


class AnswerPipe(ValuePipe):
    def reference(self, value: Any) -> Any:
        if isinstance(value, Callback):
            return ["yours", value.number]
        if isinstance(value, type) and issubclass(value, Exception):
            bases = [self.encode_error_class(base) for base in value.__bases__ if issubclass(base, Exception)]
            return [*super().reference(value), value.__name__, bases]
        return super().reference(value)

    def encode_error_class(self, kind: type) -> Any:
        if getattr(builtins, kind.__name__, None) is kind or not issubclass(kind, Exception):
            return kind.__name__
        return self.reference(kind)

    def stand_in(self, number: int, *details: Any) -> Callback:
        return Callback(self, number)

    def ask(self, operation: str, *arguments: Any) -> Any:
        self.send("ask", operation, self.encode(arguments))
        kind, value = self.serve()
        if kind == "stop":
            raise StopIteration
        return self.decode(value)

    def serve(self) -> list[Any]:
        """Do what the tests ask, until they send a reply instead."""
        while (message := self.receive())[0] == "ask":
            try:
                arguments = self.decode(message[2])
                result = _OPERATIONS[message[1]](*arguments)
                # The tests may look at what a function did to its arguments.
                after = self.encode(arguments[1:]) if message[1] == "call" else None
                self.send(
                    "value", self.encode(result), after if after != ["tuple", message[2][1][1:]] else None
                )
            except BaseException as error:
                self.send_error(error)
        return message

    def send_error(self, error: BaseException) -> None:
        arguments = [part for part in error.args if type(part) in (str, int, float)]
        self.send("error", self.encode_error_class(type(error)), [str(error)[:2000], *arguments])


def _program(answer: str, start: str) -> list[CodeType]:
    """Compile the answer. Where the input is the start of a function, the answer may go on from there.

    A reply often loses the indentation of its first line, or of all its lines.
    """
    start = f"{start.rstrip()}\n" if start else ""
    wholes = [[f"{start}{filler}", answer] for filler in ("", "        pass")]
    bodies = [[start + body] for body in (answer, f"    {answer}", textwrap.indent(answer, "    "))]
    errors = []
    for sources in [*wholes, *bodies] if start else [[answer], [textwrap.dedent(answer)]]:
        try:
            return [compile(source, "solution.py", "exec", dont_inherit=True) for source in sources]
        except SyntaxError as error:
            errors.append(error)
    # With a start, report the error of the answer as the function's body, with its own indentation.
    raise errors[len(wholes)] if start else errors[-1]


def main(job_file: str, reading: str, writing: str) -> None:
    with open(job_file, "rb") as file:
        job = json.load(file)
    pipe = AnswerPipe(reading, writing)
    pipe.send("started")
    # What the answer prints must not stop it at the limit on output.
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    module = sys.modules["solution"] = ModuleType("solution")
    try:
        for code in _program(job["answer"], job["start"]):
            exec(code, vars(module))
        pipe.send("value", pipe.encode((module, [name for name in vars(module) if name[:2] != "__"])), None)
    except BaseException as error:
        pipe.send_error(error)
    try:
        pipe.serve()
    finally:
        os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
