"""Finds each row's Python tests, for the scorer `python_tests`."""

import ast
import re
import textwrap
import warnings
from collections.abc import Sequence

from meta_harness.records.base import column_key
from meta_harness.records.errors import InputError
from meta_harness.scorers.structures import inside_fence
from meta_harness.tasks.definition import Definition
from meta_harness.tasks.formats.table import DataRow, cell_entries, cell_text, empty_cell

SCORER = "python_tests"
_USUAL_NAMES = ("test", "tests", "testlist", "testcode", "testcases", "unittests", "asserts")
_SET_UP_COLUMNS = ("test_imports", "test_setup_code")
"""MBPP keeps here what its tests need."""
_ASSERTION = re.compile(r"^[ \t]*(?:assert\b|self\.assert)", re.M)
_SAMPLE = 20


def likely_tests_column(rows: Sequence[DataRow], target: str | None) -> str | None:
    """Return the column that has a usual name for tests, or else the target, if it holds Python assertions."""
    for name in filter(None, (*_named_as_tests(rows), target)):
        sources = [_source(row.cells.get(name)) for row in rows[:_SAMPLE]]
        if sources and all(_ASSERTION.search(source) and not _syntax_error(source) for source in sources):
            return name
    return None


def _named_as_tests(rows: Sequence[DataRow]) -> list[str]:
    return [name for name in rows[0].cells if column_key(name) in _USUAL_NAMES] if rows else []


def with_tests_column(definition: Definition, rows: Sequence[DataRow]) -> Definition:
    """Fill in `tests:` where the scorer needs it. Tests are never also the target, which harnesses learn from."""
    if definition.scorer != SCORER:
        return definition
    if not (column := definition.tests or likely_tests_column(rows, definition.target)):
        if names := _named_as_tests(rows):  # If one row's tests are broken, that is the error to give.
            for row in rows[:_SAMPLE]:
                tests_of(row, names[0])
        raise InputError(
            f"The scorer {SCORER} needs a column of Python tests. Name it with `init --tests`, or with `tests:` "
            "in task.yaml."
        )
    target = None if definition.target == column else definition.target
    return definition.model_copy(update={"tests": column, "target": target})


def tests_of(row: DataRow, column: str) -> str:
    """Return a module that raises an exception if the answer is wrong."""
    tests = _source(row.cells.get(column))
    if not tests.strip():
        raise empty_cell(row.source, column)
    entry_point = cell_text(row.cells.get("entry_point")).strip()
    if entry_point and re.search(r"^def check\(", tests, re.M) and not re.search(r"^check\(", tests, re.M):
        tests += f"\ncheck({entry_point})\n"  # HumanEval leaves this call to whoever runs the tests.
    set_up = [_source(row.cells.get(name)) for name in _SET_UP_COLUMNS]
    tests = "\n".join([*filter(None, set_up), tests])
    if error := _syntax_error(tests):
        raise InputError(f"{row.source}: the tests in {column!r} are not valid Python: {error}.")
    return tests


def _source(cell: object) -> str:
    return "\n".join(textwrap.dedent(inside_fence(cell_text(part))) for part in cell_entries(cell))


def _syntax_error(source: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(source, "tests")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return str(error) or "they are nested too deeply"
    return ""
