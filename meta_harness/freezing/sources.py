"""Finds the file or the notebook's cell in which code was written."""

import ast
import linecache
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any


def lines_of(function: FunctionType) -> list[str]:
    """Under `%%time`, a function names no file. Its cell is then the one that compiles to the same code."""
    code, namespace = function.__code__, function.__globals__
    if lines := linecache.getlines(code.co_filename, namespace):
        return lines
    for cell in cells_of(namespace):
        with suppress(SyntaxError):
            if code in _code_within(compile("".join(cell), code.co_filename, "exec", dont_inherit=True)):
                return cell
    return []


def cells_of(namespace: Mapping[str, Any]) -> Iterator[list[str]]:
    """Yield the lines of a module's file, and then of each cell that IPython keeps in `In`, the latest first."""
    yield linecache.getlines(namespace.get("__file__", ""), dict(namespace))
    for cell in reversed(namespace.get("In", [])):
        yield _without_cell_magic(cell, namespace).splitlines(keepends=True)


def parsed(lines: list[str]) -> ast.Module:
    try:
        return ast.parse("".join(lines))
    except SyntaxError:
        return ast.Module([], [])


def _without_cell_magic(cell: str, namespace: Mapping[str, Any]) -> str:
    """IPython keeps a cell that begins with `%%` as a call, whose last argument is the rest of the cell."""
    if cell.startswith("get_ipython().run_cell_magic("):
        match parsed([cell]).body:
            case [ast.Expr(ast.Call(args=[_, _, ast.Constant(str(body))]))]:
                return str(namespace["get_ipython"]().transform_cell(body))
    return cell


def _code_within(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _code_within(constant)
