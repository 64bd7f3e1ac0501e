"""Works out, from an item alone, which names its tests may take from an answer. No answer is looked at here."""

import ast
import warnings

from meta_harness.records.base import Json
from meta_harness.records.task import Item

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def answer_job(answer: str, item: Item) -> Json:
    return {"answer": answer, "start": item.input if _starter_code(item.input) else ""}


def tests_job(item: Item) -> Json:
    """The tests get their own copy of the imports and the finished functions of the item's code.

    Otherwise an answer could replace a function that the tests rely on.
    """
    start = _starter_code(item.input)
    target = item.target or ""
    solution = _statements(target) or (_statements(item.input + target) if start else [])
    imports = [node for node in (*start, *solution) if isinstance(node, ast.Import | ast.ImportFrom)]
    finished = [node for node in start[:-1] if isinstance(node, ast.FunctionDef) and not _is_stub(node)]
    return {
        "tests": item.tests,
        "given": [ast.unparse(node) for node in (*imports, *finished)],
        "asked_for": sorted({node.name for node in (*start, *solution) if isinstance(node, _DEFINITIONS)}),
    }


def _starter_code(problem: str) -> list[ast.stmt]:
    """Return the statements of an input that is code for the answer to go on from, and otherwise none."""
    statements = _statements(problem) or _statements(f"{problem.rstrip()}\n        pass")
    return statements if statements and isinstance(statements[-1], _DEFINITIONS) else []


def _is_stub(function: ast.FunctionDef) -> bool:
    return all(
        isinstance(node, ast.Pass | ast.Raise)
        or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        for node in function.body
    )


def _statements(source: str) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
