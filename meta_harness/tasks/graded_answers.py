"""Reads answers that the user has graded, against which `check` measures a judge."""

from dataclasses import dataclass
from pathlib import Path

from meta_harness.records.errors import InputError
from meta_harness.records.task import Item
from meta_harness.scorers.registry import scorer_for
from meta_harness.tasks.definition import read_definition
from meta_harness.tasks.items import make_items
from meta_harness.tasks.loading import read_spec
from meta_harness.tasks.sources import read_source
from meta_harness.tasks.unplaced import UnplacedItem, with_id

RESPONSE, GRADE = "response", "grade"
_WORDS = {"pass": "1", "yes": "1", "true": "1", "fail": "0", "no": "0", "false": "0"}


@dataclass(frozen=True)
class Graded:
    item: Item
    response: str
    grade: float


def read_grades(file: Path, task_folder: Path) -> list[Graded]:
    """Read a file that has the task's input and target columns, and `response` and `grade`."""
    own = read_definition(task_folder / "task.yaml").model_copy(
        update={
            "group": None,
            "must_pass": None,
            "sheet": None,
            "order_by": None,
            "columns": (),
            "rows": None,
        }
    )
    if taken := {RESPONSE, GRADE} & set(own.used_columns):
        raise InputError(
            f"--grades needs the column name {min(taken)!r}, which the task uses. Rename the task's."
        )
    wider = own.model_copy(update={"input": (*own.input, RESPONSE, GRADE)})
    rows = read_source(task_folder, wider, file).rows
    return [
        Graded(with_id(item, f"graded-{number}"), _response(item), _grade(item))
        for number, item in enumerate(make_items(rows, own, scorer_for(read_spec(own, task_folder))))
    ]


def _response(item: UnplacedItem) -> str:
    return "" if item.row[RESPONSE] is None else str(item.row[RESPONSE])


def _grade(item: UnplacedItem) -> float:
    text = str(item.row[GRADE]).strip().lower()
    try:
        if 0 <= (grade := float(_WORDS.get(text, text))) <= 1:
            return grade
    except ValueError:
        pass
    raise InputError(f"{item.source}: the grade is {text!r}. Write a number from 0 to 1, or pass or fail.")
