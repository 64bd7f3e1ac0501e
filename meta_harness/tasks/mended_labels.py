"""Reads the file of mended labels that the report gives out, and puts its new targets into the tasks."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from meta_harness.records.base import column_key, digest
from meta_harness.records.errors import InputError, suggestion
from meta_harness.records.task import Item, Task
from meta_harness.scorers.base import UnreadableTarget
from meta_harness.scorers.registry import scorer_for
from meta_harness.tasks.definition import Definition
from meta_harness.tasks.formats.table import DataRow, cell_text
from meta_harness.tasks.sources import read_source

ITEM, CHECK, NEW_TARGET = "item", "check", "new_target"
TEXT_MARK = re.compile(r"'(?=\s*[=+\-@'\d.]|[\t\r]|(?:true|false)$)", re.IGNORECASE)
"""The report puts this before what a spreadsheet would take for a formula, a number or a date."""


def row_check(item: Item) -> str:
    """Ids are the same in every sweep, so the file also has this to say which row an id stood for."""
    return f"row-{digest(item.input)[:10]}"


def with_mended_labels(tasks: Sequence[Task], path: Path) -> list[Task]:
    """Return the tasks with the file's new targets. A row whose `new_target` is empty changes nothing."""
    known = {f"{task.spec.name}/{item.id}": (task, item) for task in tasks for item in task.items}
    targets: dict[str, str] = {}
    for row in _filled_rows(path):
        name = cell_text(row.cells[ITEM]).strip()
        if name not in known or row_check(known[name][1]) != cell_text(row.cells[CHECK]).strip():
            raise InputError(
                f"{row.source}: this sweep has no item {name!r} with that `{CHECK}`. Use the file from this "
                f"sweep's report, and leave its columns `{ITEM}` and `{CHECK}` as they are."
            )
        target = _checked_target(*known[name], row)
        if targets.setdefault(name, target) != target:
            raise InputError(f"{row.source}: an earlier row gives {name} another target. Keep one of them.")
    return [_mended(task, targets) for task in tasks]


def _filled_rows(path: Path) -> list[DataRow]:
    definition = Definition(description="", input=(ITEM, CHECK))
    try:
        rows = read_source(path.parent, definition, path).rows
    except InputError as error:
        if isinstance(error.__cause__, UnicodeError):
            raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8, or as .xlsx.") from None
        raise
    column = next((name for name in rows[0].cells if column_key(name) == column_key(NEW_TARGET)), None)
    if column is None:
        raise InputError(
            f"{path} has no column `{NEW_TARGET}`. The report's view Labels gives the file to fill in."
        )
    rows = [DataRow({**row.cells, NEW_TARGET: cell_text(row.cells.get(column))}, row.source) for row in rows]
    if not (filled := [row for row in rows if cell_text(row.cells[NEW_TARGET]).strip()]):
        raise InputError(
            f"{path} mends no label. Write the right target under `{NEW_TARGET}`, and save the file."
        )
    return filled


def _checked_target(task: Task, item: Item, row: DataRow) -> str:
    """In a task with labels a slip of the pen must not become a new label, so only known ones are taken."""
    text, scorer = cell_text(row.cells[NEW_TARGET]), scorer_for(task.spec)
    in_use = [own.target for own in task.items if own.target is not None]
    if TEXT_MARK.match(text) and text not in in_use:
        text = text[1:]
    try:
        scorer.check_target(text)
    except UnreadableTarget as why:
        raise InputError(f"{row.source}: {why}") from None
    if not task.spec.labels:
        return text
    labels = [label for target in dict.fromkeys(in_use) for label in scorer.labels_in(target)]
    labels = list(task.spec.labels[: len(item.choices)]) if item.choices else [*labels, *task.spec.labels]
    spellings = {scorer.label_key(label): label for label in labels}
    for label in scorer.labels_in(text):
        if scorer.label_key(label) not in spellings:
            raise InputError(
                f"{row.source}: {label[:100]!r} is none of the task's labels. "
                f"{suggestion(label, spellings.values())} To add a label, mend the task's own files."
            )
    return spellings.get(scorer.label_key(text), text)


def _mended(task: Task, targets: Mapping[str, str]) -> Task:
    """Slices and a task's own code read the row, so the target's column is mended there too."""
    items = task.items
    columns = [name for name in items[0].row if all(cell_text(i.row.get(name)) == i.target for i in items)]

    def mend(item: Item) -> Item:
        target = targets.get(f"{task.spec.name}/{item.id}", item.target)
        if target == item.target:
            return item
        row = item.row | dict.fromkeys(columns, target)
        return item.model_copy(update={"target": target, "accepted": (), "row": row})

    return replace(task, splits={split: tuple(map(mend, own)) for split, own in task.splits.items()})
