"""Turns a harness, a scorer, a metric or tools that were given as Python objects into files."""

import inspect
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePosixPath
from typing import Any

from meta_harness.api.arguments import AnyPath, described
from meta_harness.freezing.modules import Freezer
from meta_harness.records.base import Files
from meta_harness.records.candidate import Proposal
from meta_harness.records.errors import InputError

AnyFunction = Callable[..., Any]
Harnesses = AnyPath | AnyFunction | Iterable[AnyPath | AnyFunction]

_CLASS_AROUND_FUNCTION = """class Harness:
    def __init__(self, ctx):
        self.ctx = ctx

    def solve(self, problem):
        return {function}(self.ctx, problem)"""


def name_of(code: object, default: str) -> str:
    name = getattr(code, "__name__", "")
    return name if name.isidentifier() else default


def harness_sources(given: Harnesses) -> list[str | Proposal]:
    """Return the folder or name of each harness that has one, and freeze the others."""
    is_one = isinstance(given, str | os.PathLike) or callable(given) or not isinstance(given, Iterable)
    listed: list[Any] = [given] if is_one else list(given)  # type: ignore[arg-type]
    return [
        os.fspath(each) if isinstance(each, str | os.PathLike) else frozen_harness(each) for each in listed
    ]


def frozen_harness(code: AnyFunction) -> Proposal:
    """Freeze a function `solve(ctx, problem)`, or a class like the `Harness` of a harness.py."""
    name = name_of(code, "harness")
    _require_harness(code, name)
    freezer = Freezer("harness.py", "The harness")
    entry = freezer.add(code, "solve")
    if "Harness" in freezer.main.bound and not (entry == "Harness" and isinstance(code, type)):
        raise InputError(
            f"The harness {name} uses the name Harness, which is kept for the class that runs it. Rename that."
        )
    if not isinstance(code, type):
        freezer.main.statements.append(_CLASS_AROUND_FUNCTION.format(function=entry))
    elif entry != "Harness":
        freezer.main.statements.append(f"Harness = {entry}")
    idea = inspect.getdoc(code) if inspect.isfunction(code) or isinstance(code, type) else None
    return Proposal(name, freezer.files(), " ".join((idea or "").partition("\n\n")[0].split()))


def _require_harness(code: AnyFunction, name: str) -> None:
    if not callable(code):
        raise InputError(
            f"A harness is a function solve(ctx, problem), a class, a folder or a bundled name, not {described(code)}."
        )
    if not isinstance(code, type):
        _require_arguments(code, ("ctx", "problem"), f"The harness {name}")
        return
    if not callable(solve := getattr(code, "solve", None)):
        raise InputError(f"The harness {name} has no method solve(self, problem).")
    _require_arguments(code, ("ctx",), f"The constructor of the harness {name}")
    if inspect.isfunction(inspect.getattr_static(code, "solve")):
        _require_arguments(solve, ("self", "problem"), f"{name}.solve")


def _require_arguments(code: AnyFunction, arguments: Sequence[str], what: str) -> None:
    if inspect.iscoroutinefunction(code):
        raise InputError(f"{what} cannot be `async`. To make calls at once, a harness has ctx.parallel.")
    try:
        inspect.signature(code).bind(*arguments)
    except TypeError:
        raise InputError(
            f"{what} must take ({', '.join(arguments)}), not {inspect.signature(code)}."
        ) from None
    except ValueError:
        pass  # A function that is written in C may not say what it takes.


def frozen_function(code: AnyFunction, role: str, arguments: Sequence[str]) -> tuple[str, Files]:
    """Freeze the task's scorer or metric into a folder of that name. Return its `file.py:function` and the files."""
    if arguments:
        _require_arguments(code, arguments, f"The {role} {name_of(code, '')}".strip())
    freezer = Freezer(f"{role}.py", f"The {role}")
    entry = freezer.add(code, role)
    files = {str(PurePosixPath(role, path)): content for path, content in freezer.files().items()}
    return f"{role}/{role}.py:{entry}", files


def frozen_tools(tools: Sequence[AnyFunction]) -> Files:
    """Freeze functions into tools.py. The functions that they call are frozen too, but are not tools."""
    if unnamed := [tool for tool in tools if not name_of(tool, "")]:
        raise InputError(f"A tool is a function with a name and typed parameters, and {unnamed[0]!r} is not.")
    freezer = Freezer("tools.py", "A tool")
    names = [freezer.add(tool, "tool") for tool in tools]
    freezer.main.statements.append(f"__all__ = {names!r}")
    return freezer.files()
