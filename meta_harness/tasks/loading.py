"""Loads a `Task` from its folder, with notes on its splits."""

import gc
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from statistics import fmean
from string import ascii_uppercase

from meta_harness.records.base import refuse_unknown
from meta_harness.records.errors import InputError
from meta_harness.records.plain import counted
from meta_harness.records.task import SPLITS, Direction, Split, Task, TaskSpec
from meta_harness.scorers.registry import ScorerUnavailable, scorer_class, scorer_for
from meta_harness.stats.registry import metric_for, with_checked_metric
from meta_harness.tasks.bundled import locate
from meta_harness.tasks.code import read_code, with_tools
from meta_harness.tasks.corpus import with_corpus
from meta_harness.tasks.dates import Dates
from meta_harness.tasks.definition import Definition, read_definition
from meta_harness.tasks.duplicates import files_key, group_key, input_key
from meta_harness.tasks.images import ImageColumns
from meta_harness.tasks.item_files import files_hasher, with_item_files
from meta_harness.tasks.item_tests import with_tests_column
from meta_harness.tasks.items import items_by_split
from meta_harness.tasks.ordered_splits import order_notes
from meta_harness.tasks.resources import with_passages, with_resources
from meta_harness.tasks.row_history import RowHistory
from meta_harness.tasks.sources import DataSource, read_source, refuse_one_row
from meta_harness.tasks.splitting import Splitter
from meta_harness.tasks.targets import Targets
from meta_harness.tasks.terminal import read_folders, with_folders
from meta_harness.tasks.unplaced import AnyItem

Splits = Mapping[Split, Sequence[AnyItem]]
LONGEST_CHEAP_INPUT = 2000
"""Items are cheap to score only if their inputs have at most this many characters on average."""


@contextmanager
def garbage_collection_paused() -> Iterator[None]:
    """Loading makes millions of objects that stay alive, and the collector would scan them again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@garbage_collection_paused()
def load_task(
    task: str | Path,
    *,
    data: Path | None = None,
    sizes: Mapping[Split, int] | None = None,
    seed: int = 0,
    history: RowHistory | None = None,
) -> Task:
    """Load a task by its folder or bundled name.

    `data` and `sizes` override those of task.yaml. `seed` splits the rows that `history` does not place.
    """
    folder = locate("tasks", task)
    definition = read_definition(folder / "task.yaml")
    spec = read_spec(definition, folder)
    code = read_code(folder, definition.model_copy(update={"scorer": spec.scorer}))
    overrides = _checked(sizes or {})

    scorer = scorer_for(spec.model_copy(update={"labels": definition.labels or ()}))
    code = {**code, **scorer.private_files(definition.scorer_options, str(folder / "task.yaml"))}

    source = _source(folder, definition, data)
    refuse_one_row(source, definition)
    images = ImageColumns(definition, folder, source)
    definition = with_tests_column(definition, source.rows)
    given = items_by_split({split: table.rows for split, table in source.tables.items()}, definition, scorer)
    if not any(given.values()):
        raise InputError(
            f"{source.origins[0].name if source.origins else definition.data.hub} has no rows of data."
        )
    notes = [*source.notes, *(note for table in source.tables.values() for note in table.notes)]
    asked = definition.sizes | overrides
    if data is not None and definition.sizes and not (_fits(asked, given) or _fits(definition.sizes, given)):
        asked = overrides
        notes.append("This copy of the data is too small for the task's own sizes, so defaults apply.")
    if asked.get("search") == 0:
        raise InputError("The size of search cannot be 0: it is the one split that a sweep needs.")

    rows = [item for items in given.values() for item in items]
    letters = ascii_uppercase[: max(len(item.choices) for item in rows)]
    targets = Targets(rows, scorer, tuple(letters) or definition.labels)
    dates = Dates(rows, definition.order_by, definition.date_format) if definition.order_by else None
    history = (history or RowHistory()).with_seen_file(folder)
    history = replace(history, hash_files=files_hasher(folder, definition, source.origins))
    splitter = Splitter(
        seed,
        targets.stratum,
        definition.group,
        definition.item_files,
        history,
        _is_cheap(definition, given),
        dates,
    )
    splits = splitter.split(given, asked, use_all=source.uses_all_rows)
    notes += splitter.notes
    if dates:
        notes += order_notes(splits, dates, dates.text, given)
    loaded = Task(
        spec=spec.model_copy(update={"labels": targets.labels(splits["train"])}),
        splits=splits,
        code=code,
        notes=(*notes, *_split_notes(given, splits, asked, targets, definition)),
        check_targets=definition.check_targets,
        origins=tuple(dict.fromkeys([folder, *source.origins])),
    )
    loaded = with_checked_metric(loaded, str(folder / "task.yaml"))
    if definition.terminal:
        return with_resources(with_folders(loaded, source, definition.repository), definition)
    loaded = with_corpus(loaded, folder, definition, given.get("train", ()))
    loaded = with_passages(loaded, definition.passages, rows)
    loaded = with_tools(with_item_files(loaded, definition, source.origins), definition)
    return with_resources(images.added_to(loaded), definition)


def _is_cheap(definition: Definition, given: Splits) -> bool:
    """This goes by the task alone, not by a model's price, so that sweeps with different models can be paired."""
    if (
        definition.images
        or definition.tools
        or definition.user
        or definition.terminal
        or scorer_class(definition.scorer).uses_judge
    ):
        return False
    return fmean(len(item.input) for items in given.values() for item in items) <= LONGEST_CHEAP_INPUT


def _source(folder: Path, definition: Definition, data: Path | None) -> DataSource:
    if definition.terminal:
        return read_folders(data.expanduser() if data else folder / Path(definition.terminal).expanduser())
    return read_source(folder, definition, data)


def safe_name(name: str) -> str:
    """Return a name that can be a file's on any system, and needs no quotes in a shell."""
    return re.sub(r"[^\w-]+", "-", unicodedata.normalize("NFC", name))[:60].strip("-") or "task"


def read_spec(definition: Definition, folder: Path) -> TaskSpec:
    """Return the task's spec, checked by its scorer. Labels and resources are added once the data is read."""
    where = str(folder / "task.yaml")
    try:
        scorer = scorer_class(definition.scorer)
    except ScorerUnavailable as error:
        raise InputError(f"{where}: {error}") from error
    if definition.list_target == "any" and scorer.several_labels:
        raise InputError(
            f"{where}: {definition.scorer} wants all the labels of a list. "
            "Remove `list_target`, or use `scorer: exact`."
        )
    spec = TaskSpec(
        name=safe_name(definition.name or folder.name),
        description=definition.description.strip(),
        scorer=definition.scorer,
        scorer_options=definition.scorer_options,
        metric=definition.metric,
        positive=definition.positive,
        metric_direction=Direction(definition.metric_direction) if definition.metric_direction else None,
        direction=Direction(definition.direction),
        worst=definition.worst,
        learning=definition.learning,
        batch_size=definition.batch_size,
        harnesses=definition.harnesses,
        editable=definition.editable,
        has_user=bool(definition.user),
    )
    metric_for(spec)  # An unknown metric is refused before any data is read.
    return scorer.checked_spec(spec, where)


def _checked(sizes: Mapping[Split, int]) -> dict[Split, int]:
    refuse_unknown(sizes, SPLITS, "sizes")
    for split, size in sizes.items():
        if type(size) is not int or size < 0:
            raise InputError(f"The size of {split} must be a number of rows, not {size!r}.")
    return dict(sizes)


def _fits(sizes: Mapping[Split, int], given: Splits) -> bool:
    """Whether train can supply the splits that have to be cut from it, with some to spare for the others."""
    cut = [split for split in SPLITS if split == "train" or split not in given]
    if len(given) > 1 and "search" in given and not any(sizes.get(split) for split in cut[1:]):
        return True
    unsized = any(split not in sizes for split in cut if split != "select")
    needed = sum(sizes.get(split, 0) for split in cut) + (1 if unsized else 0)
    return needed <= len(given.get("train", ()))


def _split_notes(
    given: Splits, splits: Splits, asked: Mapping[Split, int], targets: Targets, definition: Definition
) -> list[str]:
    """Say what a user should know about the splits before trusting a score on them."""
    group, files = definition.group, definition.item_files
    return [
        *_counts(given, splits, asked),
        *_overlap(splits, lambda item: input_key(item) + files_key(item, files), "an input"),
        *_overlap(splits, lambda item: group_key(item, group), f"a {group!r}"),
        *_conflicts(splits, targets, files),
        *targets.notes(splits),
    ]


def _counts(given: Splits, splits: Splits, asked: Mapping[Split, int]) -> Iterator[str]:
    rows = sum(map(len, given.values()))
    if unused := rows - sum(map(len, splits.values())):
        yield f"{unused:,} of {rows:,} rows are not used. Larger `sizes` would use more."
    for split, size in asked.items():
        if len(splits[split]) != size:
            few = split in given and len(given[split]) < size
            cause = (
                "the data has no more" if few else "related rows stay together and marked rows go to search"
            )
            yield f"{split} has {len(splits[split])} items, not the {size} asked for: {cause}."
    if "search" in given or "heldout" in given:
        for split, items in given.items():
            if split != "search" and (marked := sum(item.must_pass for item in items)):
                yield f"Moved {counted(marked, 'must-pass row')} from {split} to search."
    if not splits["heldout"] and "heldout" not in asked:
        yield "There is no heldout split, so a sweep cannot confirm its winner."


def _overlap(splits: Splits, key: Callable[[AnyItem], str], what: str) -> Iterator[str]:
    keyed = {split: [(key(item), item) for item in items] for split, items in splits.items()}
    for first, second in combinations(SPLITS, 2):
        earlier = dict(keyed[first])
        if shared := [(item, earlier[value]) for value, item in keyed[second] if value and value in earlier]:
            item, other = shared[0]
            yield (
                f"{len(shared)} of {len(splits[second])} {second} items share {what} with {first}, "
                f"such as {item.source} and {other.source}."
            )


def _conflicts(splits: Splits, targets: Targets, files: str | None) -> Iterator[str]:
    first: dict[str, AnyItem] = {}
    conflicts = []
    for items in splits.values():
        for item in items:
            other = first.setdefault(item.input + files_key(item, files), item)
            if targets.differ(item, other):
                conflicts.append((item, other))
    if conflicts:
        item, other = conflicts[0]
        yield (
            f"Found {counted(len(conflicts), 'item')} with the same input as another but a different target, "
            f"such as {item.source} and {other.source}."
        )
