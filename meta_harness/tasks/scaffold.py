"""Writes a new task around a user's data, as `meta-harness init` does."""

import json
import os
import random
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from meta_harness.records.base import validated
from meta_harness.records.errors import InputError
from meta_harness.records.task import Task
from meta_harness.tasks.definition import Definition, read_definition
from meta_harness.tasks.formats.files import format_suffix
from meta_harness.tasks.guessing.group import guess_group
from meta_harness.tasks.guessing.guess import Guess
from meta_harness.tasks.guessing.metric import guess_metric
from meta_harness.tasks.guessing.scorer import guess_scorer
from meta_harness.tasks.images import ImageColumns, chosen_image_columns
from meta_harness.tasks.items import without_empty_rows
from meta_harness.tasks.loading import garbage_collection_paused, load_task, safe_name
from meta_harness.tasks.sources import DataSource, read_source, refuse_one_row

_MOST_ROWS_READ = 3000
"""Guesses go by a sample of this many rows."""

_LEAST_ROWS_TO_TRAIN = 10
"""A correlation needs two items in a split, so a smaller file has no rows to spare for train."""

_OPTIONAL_KEYS = """
# Optional:
# sizes: {train: 100, search: 50, heldout: 100}
# group: customer       # rows that share a value in this column stay in one split
# order_by: date        # the rows that are latest in this column are held out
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


@garbage_collection_paused()
def write_task(folder: Path, *, data: Path, input: Sequence[str], target: str | None, **keys: Any) -> Task:
    """Write a task.yaml, and load it. If that fails, nothing is left behind.

    `keys` are further keys of task.yaml. The scorer, the metric and the group are guessed unless they are among
    them, and the task's first notes say why. A data file is copied in, so that the task can be moved. A folder of
    data is only pointed to, and so is a file with paths of images, since those start at the file.
    """
    folder, data = folder.expanduser().resolve(), Path(os.path.abspath(data.expanduser()))
    if os.path.lexists(folder / "task.yaml"):
        raise InputError(f"{folder / 'task.yaml'} already exists. Edit it, or choose another folder.")
    given = {key: value for key, value in {"target": target, **keys}.items() if value}
    settings: dict[str, Any] = {
        "name": safe_name(folder.name),
        "description": "",
        "input": _one_or_list(input) or target,  # With no input, the data has to show an image column.
        **given,
    }
    definition = validated(Definition, settings, "The new task")
    _refuse_needless_keys(data, definition)
    source = read_source(folder, definition, data)
    refuse_one_row(source, definition, even_if_plain=True)
    images = list(definition.images) or chosen_image_columns(folder, source, input, target)
    texts = [column for column in input if column not in images]
    settings |= {"input": _one_or_list(texts), "images": _one_or_list(images)}
    definition = definition.model_copy(update={"input": tuple(texts or images), "images": tuple(images)})
    has_paths = ImageColumns(definition, folder, source).has_paths
    guesses = _guesses(source, definition, given)
    del source  # The task is loaded from what is written, and a large file should not be in memory twice.

    located = data.parent.resolve() / data.name
    copied = data.is_file() and not located.is_relative_to(folder) and not has_paths
    settings["description"] = definition.description or _description(
        ["image", *texts] if images else input, target, guesses
    )
    settings["data"] = data.name if copied else os.path.relpath(located, folder)
    for guess in guesses:
        settings |= guess.keys
    text = yaml.safe_dump({k: v for k, v in settings.items() if v}, sort_keys=False, allow_unicode=True)
    file, _, function = settings["scorer"].rpartition(":")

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
    notes = [*_reasons(guesses), *task.notes]
    if copied:
        notes.append(f"The task reads its own copy of {data.name}, so make any corrections in that copy.")
    return replace(task, notes=tuple(notes))


def _refuse_needless_keys(data: Path, definition: Definition) -> None:
    """A flag that has no effect is most often a sign that the wrong file was given."""
    if not data.is_file():
        return
    suffix = format_suffix(data)
    if definition.sheet and suffix not in (".xlsx", ".xlsm"):
        raise InputError(f"{data.name} is no workbook, so it has no sheets. Leave out --sheet.")
    if definition.rows and "json" not in suffix:
        raise InputError(f"{data.name} is no JSON file, so it has no lists of rows. Leave out --rows.")
    if definition.columns and suffix == ".parquet":
        raise InputError(f"{data.name} names its own columns. Leave out --columns.")


def _guesses(source: DataSource, definition: Definition, given: Mapping[str, Any]) -> list[Guess]:
    """Guess the keys that the user has not given."""
    rows = source.rows
    if len(rows) > _MOST_ROWS_READ:
        # An even sample would meet a pattern in the file, such as labels that take turns.
        rows = random.Random(0).sample(rows, _MOST_ROWS_READ)
    if not (rows := without_empty_rows(rows)):
        raise InputError(f"{source.origins[0].name} has no rows of data.")
    guesses = [guess_scorer(rows, definition, given.get("scorer"))]
    scoring = {key: value for key, value in guesses[0].keys.items() if value}
    if "metric" not in given:
        guesses.append(guess_metric(rows, definition.model_copy(update=scoring)))
    is_correlation = given.get("metric", guesses[-1].keys.get("metric")) in ("spearman", "pearson")
    if (
        is_correlation
        and len(source.tables) == 1
        and len(rows) < _LEAST_ROWS_TO_TRAIN
        and "sizes" not in given
    ):
        guesses.append(Guess({"sizes": {"train": 0, "search": max(2, len(rows) // 2)}}))
    if "group" not in given and "order_by" not in given:
        guesses.append(guess_group(source.rows, definition, next(iter(source.tables.values())).inherited))
    return guesses


def _one_or_list(columns: Sequence[str]) -> str | list[str]:
    return columns[0] if len(columns) == 1 else list(columns)


def _description(input: Sequence[str], target: str | None, guesses: Sequence[Guess]) -> str:
    given = " and ".join(input)
    if form := next((guess.form for guess in reversed(guesses) if guess.form), ""):
        return f"Given the {given}, answer with {form}."
    return f"Given the {given}, answer with the {target} only." if target else f"Respond to the {given}."


def _reasons(guesses: Sequence[Guess]) -> Iterator[str]:
    for keys, why, _ in guesses:
        if why:
            key, value = next(iter(keys.items()))
            yield f"Picked `{key}: {value}`, because {why}. `--{key}` overrides that."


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
