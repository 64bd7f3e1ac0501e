"""The program that calls a task's own metric in the sandbox. It imports only the standard library.

It reads one request a line: the columns, and the samples as lists of row numbers. It answers each with a line
that has a value for each sample, and the first error.
"""

import importlib
import inspect
import json
import math
import os
import random
import sys
import traceback
from collections.abc import Callable
from typing import Any

COLUMNS = ("targets", "answers", "scores", "rows")


def load(reference: str) -> tuple[Callable[..., Any], dict[str, str]]:
    """Return the function, and the column for each of its parameters, in their order."""
    file, _, name = reference.rpartition(":")
    folder, file_name = os.path.split(os.path.abspath(file))
    sys.path[:0] = [folder, os.getcwd()]
    function = getattr(importlib.import_module(file_name.removesuffix(".py")), name)
    parameters = inspect.signature(function).parameters
    # scikit-learn's functions call the first two y_true and y_pred.
    unnamed = [column for column in COLUMNS[:2] if column not in parameters]
    columns = {}
    for parameter in parameters.values():
        is_required = parameter.default is parameter.empty and "VAR_" not in parameter.kind.name
        if parameter.name in COLUMNS:
            columns[parameter.name] = parameter.name
        elif is_required and unnamed:
            columns[parameter.name] = unnamed.pop(0)
        elif is_required:
            raise TypeError(f"{name} takes {parameter.name!r}, but it can be given only {', '.join(COLUMNS)}")
    if not {"answers", "scores"} & set(columns.values()):
        raise TypeError(f"{name} must take (targets, answers), or `scores`")
    return function, columns


def call(function: Callable[..., Any], arguments: dict[str, list[Any]]) -> float | None:
    random.seed(0)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(0)
    code = getattr(function, "__code__", None)
    positional = [
        arguments.pop(name) for name in (code.co_varnames[: code.co_posonlyargcount] if code else ())
    ]
    given = function(*positional, **arguments)
    value = getattr(given, "statistic", given)  # SciPy returns it together with a p-value.
    if isinstance(value, str) or not hasattr(value, "__float__"):
        raise TypeError(f"it returned {type(given).__name__}, not a number")
    return float(value) if math.isfinite(value) else None


def describe(error: BaseException) -> dict[str, str]:
    own = [
        frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(os.getcwd())
    ]
    place = f" in {os.path.relpath(own[-1].filename)}, line {own[-1].lineno}" if own else ""
    return {"kind": type(error).__name__ + place, "words": str(error)[:300]}


def answer(function: Callable[..., Any], columns: dict[str, str], request: dict[str, Any]) -> dict[str, Any]:
    values, first_error = [], None
    for sample in request["samples"]:
        try:
            values.append(
                call(function, {name: [request[c][n] for n in sample] for name, c in columns.items()})
            )
        except Exception as error:
            values.append(None)
            first_error = first_error or describe(error)
    return {"values": values, "error": first_error}


def main(reference: str) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # What the function prints must not mix with the replies.
    try:
        function, columns = load(reference)
    except Exception as error:
        print(json.dumps({"error": describe(error)}), file=replies)
        return
    print(json.dumps({"columns": list(columns.values())}), file=replies)
    for line in sys.stdin:
        print(json.dumps(answer(function, columns, json.loads(line))), file=replies)


if __name__ == "__main__":
    main(sys.argv[1])
