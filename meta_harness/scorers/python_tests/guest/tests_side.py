"""Runs an item's tests against an answer in another sandbox, and writes the result. No code of the answer runs here."""

import ast
import builtins
import inspect
import json
import os
import random
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from .remote import TestsPipe

TESTS_FILE = "hidden_tests.py"


def _namespace(pipe: TestsPipe, job: dict[str, Any], tests: ast.Module) -> dict[str, Any]:
    """Return the tests' globals. An answer replaces `abs` or `math` only if the item asks for that name."""
    module, defined = pipe.reply()[0]
    names: dict[str, Any] = {"__name__": "__main__"}
    for statement in job["given"]:
        with suppress(Exception):  # An import that only the item's own solution needs may be missing.
            exec(statement, names)
    taken = []
    for name in sorted({node.id for node in ast.walk(tests) if isinstance(node, ast.Name)} - names.keys()):
        is_asked_for = name in job["asked_for"]
        if name in sys.stdlib_module_names and not is_asked_for and _is_module_in(tests, name):
            names[name] = import_module(name)
        elif name in defined and (is_asked_for or not hasattr(builtins, name)):
            names[name] = getattr(module, name)
            taken.append(name)
    solution = sys.modules["solution"] = ModuleType("solution")
    # With `from solution import *`, an answer must not replace what the tests define or import.
    bound = {getattr(node, "asname", None) or getattr(node, "name", None) for node in ast.walk(tests)}
    exported = [name for name in taken if name not in bound or name in job["asked_for"]]
    vars(solution).update(__getattr__=lambda name: getattr(module, name), __all__=exported)
    return names


def _is_module_in(tests: ast.Module, name: str) -> bool:
    """Whether the tests use the name as in `math.pi`. A function may well be named `select` or `calendar`."""
    holders = (node.value for node in ast.walk(tests) if isinstance(node, ast.Attribute))
    return any(isinstance(holder, ast.Name) and holder.id == name for holder in holders)


def _run(pipe: TestsPipe, job: dict[str, Any]) -> None:
    """Run the module, and then its `test` functions and test classes. The first failure is raised."""
    tests = ast.parse(job["tests"], TESTS_FILE)
    names = _namespace(pipe, job, tests)
    if "unittest" in job["tests"]:
        import_module("unittest").main = lambda *arguments, **keywords: None  # type: ignore[attr-defined]
    random.seed(0)
    try:
        exec(compile(tests, TESTS_FILE, "exec", dont_inherit=True), names)
    except SystemExit as end:
        if end.code:
            raise
    called = {
        node.func.id
        for node in ast.walk(tests)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
    }
    for name, value in list(names.items()):
        if inspect.isfunction(value) and name.startswith("test") and name not in called:
            if value.__code__.co_filename == TESTS_FILE:
                _run_function(value)
        elif inspect.isclass(value) and value.__module__ == "__main__":
            _run_class(value)


def _run_function(test: Any) -> None:
    if any(parameter.default is parameter.empty for parameter in inspect.signature(test).parameters.values()):
        raise NotImplementedError("a test function takes arguments, and nothing calls it")
    test()


def _run_class(cls: Any) -> None:
    if (unittest := sys.modules.get("unittest")) and issubclass(cls, unittest.TestCase):
        cls.setUpClass()
        for case in unittest.defaultTestLoader.loadTestsFromTestCase(cls):
            with suppress(unittest.SkipTest):
                case.debug()
    elif cls.__name__.startswith("Test"):
        for name in dir(cls):
            if name.startswith("test"):
                _run_function(getattr(cls(), name))


def _outcome(pipe: TestsPipe, job: dict[str, Any]) -> tuple[str, str]:
    failure: BaseException | None = None
    try:
        _run(pipe, job)
    except BaseException as error:
        failure = error
    if pipe.lost:
        return "failed", pipe.lost
    if pipe.unsupported:
        return (
            "broken",
            f"the tests pass the answer a {pipe.unsupported}, and can pass only data and functions",
        )
    if failure is None:
        return ("passed", "") if pipe.requests else ("broken", "the tests pass without using the answer")
    kind = type(failure).__name__
    lines = [
        frame.lineno for frame in traceback.extract_tb(failure.__traceback__) if frame.filename == TESTS_FILE
    ]
    where = f" at line {lines[-1]} of the tests" if lines else ""
    if any(failure is error for error in pipe.raised):
        return "failed", f"The answer raised {kind}{where}: {str(failure)[:300]}"
    if isinstance(failure, NotImplementedError) or (isinstance(failure, ModuleNotFoundError) and lines):
        return "broken", f"the tests cannot run: {failure}"
    if isinstance(failure, NameError):
        return "failed", f"The answer does not define {failure.name!r}."
    return "failed", f"The answer fails{where}, with {kind}."


def main(job_file: str, reading: str, writing: str) -> None:
    job = json.loads(Path(job_file).read_bytes())
    result = Path("result.json").resolve()
    pipe = TestsPipe(reading, writing)
    pipe.receive()
    Path("answer-started").touch()
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    outcome, reason = _outcome(pipe, job)
    result.write_text(json.dumps({"outcome": outcome, "reason": reason}))
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
