"""Writes a new task around a user's data, as `meta-harness init` does, and guesses how to score it."""

import json
import os
import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import yaml

from meta_harness.records.base import validated
from meta_harness.records.errors import InputError
from meta_harness.records.task import Task, TaskSpec
from meta_harness.scorers.number import NumberOptions
from meta_harness.scorers.registry import scorer_class, scorer_for
from meta_harness.tasks.definition import Definition, read_definition
from meta_harness.tasks.formats.table import DataRow, cell_text
from meta_harness.tasks.images import ImageColumns, chosen_image_columns
from meta_harness.tasks.items import lists_in, make_items, without_empty_rows
from meta_harness.tasks.loading import load_task, safe_name
from meta_harness.tasks.sources import read_source

_MOST_NUMERIC_LABELS = 12
_LEAST_SHARE_OF_LABELS = 1 / 3
_LEAST_SHARE_OF_NUMBERS = 3 / 4
"""A stray `n/a` among numbers is then reported, and does not have all of them compared as text."""

OWN_SCORER = "scorer.py:score"

_OPTIONAL_KEYS = """
# Optional:
# sizes: {train: 100, search: 50, heldout: 100}
# group: customer       # rows that share a value in this column stay in one split
# must_pass: critical   # a column that marks the rows that a winner must get right
# learning: online      # harnesses answer each train row before they see its target
"""

_SCORER_SOURCE = '''def {function}(answer, item):
    """Return a number, or a dict with "score" and optionally "feedback" and "metrics".

    item has .input, .target, .accepted (further right answers), .row (every column)
    and .logs (what the harness logged).
    Replace the rule below with your own.
    """
    if item.target is None:
        return {{"score": float(bool(answer.strip())), "feedback": "Any answer that is not empty passes."}}
    if answer.strip().casefold() in [right.strip().casefold() for right in [item.target, *item.accepted]]:
        return 1.0
    return {{"score": 0.0, "feedback": f"Expected {{item.target!r}}."}}
'''


def write_task(
    folder: Path,
    *,
    data: Path,
    input: Sequence[str],
    target: str | None,
    description: str | None = None,
    scorer: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Task:
    """Write a task.yaml, and load it. If that fails, nothing is left behind.

    A data file is copied in, so that the task can be moved. A folder of data is only pointed to, and so is a file
    with paths of images, since those start at the file.
    """
    folder, data = folder.expanduser().resolve(), Path(os.path.abspath(data.expanduser()))
    if os.path.lexists(folder / "task.yaml"):
        raise InputError(f"{folder / 'task.yaml'} already exists. Edit it, or choose another folder.")
    settings = {
        "name": safe_name(folder.name),
        "description": description or _description(input or ["image"], target),
        "input": _one_or_list(input) or target,  # With no input, the data has to show an image column.
        "target": target,
        "encoding": encoding,
        "sheet": sheet,
    }
    definition = validated(Definition, {k: v for k, v in settings.items() if v is not None}, "The new task")
    source = read_source(folder, definition, data)
    images = chosen_image_columns(folder, source, input, target)
    texts = [column for column in input if column not in images]
    settings |= {"input": _one_or_list(texts), "images": _one_or_list(images)}
    definition = definition.model_copy(update={"input": tuple(texts or images), "images": tuple(images)})
    has_paths = ImageColumns(definition, folder, source).has_paths
    tables = source.tables.values()
    scoring = _scoring(
        [row for table in tables for row in without_empty_rows(table.rows)], definition, scorer
    )

    located = data.parent.resolve() / data.name
    copied = data.is_file() and not located.is_relative_to(folder) and not has_paths
    settings |= {"data": data.name if copied else os.path.relpath(located, folder), **scoring}
    text = yaml.safe_dump({k: v for k, v in settings.items() if v}, sort_keys=False, allow_unicode=True)
    file, _, function = scoring["scorer"].rpartition(":")

    with ExitStack() as undo:
        try:
            _make_folder(folder, undo)
            if copied:
                _create(folder / data.name, lambda path: shutil.copyfile(data, path), undo)
            if file.endswith(".py") and Path(file).name == file and not (folder / file).exists():
                code = _SCORER_SOURCE.format(function=function)
                _create(folder / file, lambda path: path.write_text(code, "utf-8"), undo)
            _create(folder / "task.yaml", lambda path: path.write_text(text + _OPTIONAL_KEYS, "utf-8"), undo)
        except OSError as error:
            raise InputError(f"Cannot write the task in {folder}: {error.strerror}.") from error
        task = load_task(folder)
        undo.pop_all()
    return task


def _one_or_list(columns: Sequence[str]) -> str | list[str]:
    return columns[0] if len(columns) == 1 else list(columns)


def _description(input: Sequence[str], target: str | None) -> str:
    given = " and ".join(input)
    return f"Given the {given}, answer with the {target} only." if target else f"Respond to the {given}."


def _scoring(rows: Sequence[DataRow], definition: Definition, name: str | None) -> dict[str, Any]:
    """Return the keys of task.yaml that say how answers are scored. `name` is the scorer that the user chose."""
    is_label_set = _are_label_sets(lists_in([row.cells.get(definition.target or "") for row in rows]))
    if not name and is_label_set:
        return {"scorer": "label_set"}
    chosen = scorer_class(name or OWN_SCORER)
    # A scorer whose options are not known yet cannot read the targets, so a plain one does.
    reader = "label_set" if is_label_set or chosen.several_labels else "exact"
    items = make_items(rows, definition, scorer_for(TaskSpec(name="", description="", scorer=reader)))
    if not name and any(item.target is not None for item in items):
        return _likely_scorer([item.right_answers for item in items])
    list_target = None
    if chosen.uses_judge and is_label_set:
        list_target = "whole"
    elif chosen.runs_task_code and any(item.accepted for item in items):
        list_target = "any"
    return {
        "scorer": name or OWN_SCORER,
        "list_target": list_target,
        "scorer_options": chosen.starter_options,
    }


def _make_folder(folder: Path, undo: ExitStack) -> None:
    for path in reversed([folder, *folder.parents]):
        if not path.is_dir():
            path.mkdir()
            undo.callback(path.rmdir)


def _create(path: Path, write: Callable[[Path], object], undo: ExitStack) -> None:
    try:
        path.touch(exist_ok=False)
    except FileExistsError as error:
        raise InputError(
            f"{path} already exists. Give that file as the data, or use another folder."
        ) from error
    undo.callback(path.unlink)
    write(path)


def _are_label_sets(lists: Sequence[list[object] | None]) -> bool:
    """Whether the lists in a target column are sets of labels, and not several spellings of one answer.

    Labels combine freely, so they recur in different lists. The spellings of one answer always come together.
    """
    # In a list of numbers the order may matter, and `exact` forgives less.
    if None in lists or not any(type(entry) is str for entries in lists for entry in entries or ()):
        return False
    sets = [frozenset(map(cell_text, entries or ())) for entries in lists]
    different_lists = Counter(entry for entries in set(sets) for entry in entries)
    recurs = [different_lists[entry] > 1 for entries in sets for entry in entries]
    return not all(sets) or sum(recurs) >= _LEAST_SHARE_OF_LABELS * len(recurs)


def _likely_scorer(answers: Sequence[Sequence[str]]) -> dict[str, Any]:
    """Guess the scorer's keys of task.yaml from each item's right answers.

    A few numbers that repeat, such as ratings, are labels. So are codes with leading zeros.
    """
    distinct = {answer for right in answers for answer in right}
    varied = len(distinct) > min(_MOST_NUMERIC_LABELS, len(answers) / 2)
    codes = any(answer.startswith("0") and answer[1:2].isdigit() for answer in distinct)
    if not varied or codes:
        return {"scorer": "exact"}
    with_points, with_commas = (
        sum(NumberOptions(decimal=mark).read_target(answer) is not None for answer in distinct)
        for mark in (".", ",")
    )
    if max(with_points, with_commas) < _LEAST_SHARE_OF_NUMBERS * len(distinct):
        return {"scorer": "exact"}
    return {"scorer": "number", "scorer_options": {"decimal": ","} if with_commas > with_points else None}


def name_harness(file: Path, name: str) -> None:
    """Add a starting harness to a task.yaml, and leave the rest as the user wrote it."""
    text = file.read_text("utf-8-sig")
    names = dict.fromkeys([name, *read_definition(file).harnesses])
    quoted = [name if name.isidentifier() else json.dumps(name) for name in names]
    entry = f"harnesses: [{', '.join(quoted)}]"
    top = yaml.compose(text, yaml.BaseLoader)
    assert isinstance(top, yaml.MappingNode)
    for key, value in top.value:
        if key.value == "harnesses":
            # A list of dashed lines takes in the comments after it, so it is cut at its last entry.
            dashed = isinstance(value, yaml.SequenceNode) and not value.flow_style
            end = (value.value[-1] if dashed else value).end_mark.index
            file.write_text(text[: key.start_mark.index] + entry + text[end:], "utf-8")
            return
    start = top.value[-1][0].start_mark
    separator = ", " if top.flow_style else "\n" + " " * start.column
    file.write_text(text[: start.index] + entry + separator + text[start.index :], "utf-8")
