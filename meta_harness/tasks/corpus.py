"""Gives a task its corpus: one pass over the source, leaving out the problems that a sweep scores."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Literal

from meta_harness.records.base import Json, column_key, from_json
from meta_harness.records.errors import InputError, suggestion
from meta_harness.records.resource import Resource
from meta_harness.records.task import HIDDEN_SPLITS, Item, Task
from meta_harness.runtime.corpus import CORPUS
from meta_harness.tasks.definition import CorpusSource, Data, Definition
from meta_harness.tasks.duplicates import NearCopies, group_key
from meta_harness.tasks.formats.streams import stream_file, stream_hub
from meta_harness.tasks.formats.table import DataRow, cell_text
from meta_harness.tasks.items import input_cells
from meta_harness.tasks.resources import temporary_resource, with_resource
from meta_harness.tasks.unplaced import AnyItem

SolvedProblem = tuple[str, str]
"""A problem and its solution."""
DISTINCTIVE_WORDS = 8
"""A shorter cell, such as a topic, may turn up in any problem. Only an exact copy of it counts."""


class ScoredProblems:
    """The items that a corpus must not hold. A corpus has one input column, where an item may have several."""

    def __init__(self, items: Sequence[Item]) -> None:
        cells = Counter(cell for item in items for cell in input_cells(item))
        whole = NearCopies(item.input for item in items)
        parts = NearCopies(cells)
        # A cell that many items share is an instruction, not a problem.
        distinctive = [
            cell for cell, count in cells.items() if count <= 3 and len(cell.split()) >= DISTINCTIVE_WORDS
        ]
        self._exact = [whole, parts] if cells else [whole]
        self._near = [whole, NearCopies(distinctive)] if distinctive else [whole]

    def classify(self, problem: str, solution: str) -> Literal["blank", "copy", "near", "kept"]:
        if not problem.strip() or not solution.strip():
            return "blank"
        if any(index.is_same(problem) for index in self._exact):
            return "copy"
        # A solution may quote the problem that its own row only alludes to.
        return "near" if any(index.holds_one(f"{problem}\n{solution}") for index in self._near) else "kept"


def scored_items(task: Task) -> list[Item]:
    return [item for split in ("search", *HIDDEN_SPLITS) for item in task.splits[split]]


def with_corpus(task: Task, folder: Path, definition: Definition, pool: Sequence[AnyItem]) -> Task:
    """Add the corpus to the task. `pool` is the train part of its data, before any split was cut from it."""
    if not (source := definition.corpus):
        return task
    scored = scored_items(task)
    paths = [(folder / os.path.expanduser(name)).resolve() for name in source.path]
    if source.unused:
        solved = _unused(task, pool, scored, definition.group)
    else:
        solved = _solved_problems(_rows(source, paths), source, definition)
    resource, counts = _write_cleaned(solved, ScoredProblems(scored))
    kept = counts["kept"]
    note = (
        f"The corpus has {_counted(kept, 'problem', 'problems')}. "
        f"Left out: {_counted(counts['copy'], 'copy', 'copies')} and "
        f"{_counted(counts['near'], 'near-copy', 'near-copies')} of search or hidden problems, and "
        f"{_counted(counts['blank'], 'row', 'rows')} without problem or solution."
    )
    if not kept and not source.unused:
        raise InputError(f"{note} Give `corpus:` other problems than the task's own.")
    return replace(_with_corpus_file(task, resource, kept, note), origins=(*task.origins, *paths))


def cleaned_against(task: Task, other: Task) -> Task:
    """Remove from a task's corpus what another task scores, since a proposer reads every corpus of a sweep."""
    if not task.spec.corpus:
        return task
    resource, counts = _write_cleaned(_read_corpus(task), ScoredProblems(scored_items(other)))
    if (kept := counts["kept"]) == task.spec.corpus:
        return task
    copies = _counted(task.spec.corpus - kept, "copy or near-copy", "copies and near-copies")
    note = (
        f"Also left out of the corpus: {copies} of search or hidden "
        f"problems of {other.spec.name}. That leaves {kept:,}."
    )
    return _with_corpus_file(task, resource, kept, note)


def copies_in_corpus(task: Task, items: Sequence[Item]) -> int:
    if not task.spec.corpus or not items:
        return 0
    problems = ScoredProblems(items)
    return sum(problems.classify(*solved) != "kept" for solved in _read_corpus(task))


def _counted(number: int, one: str, several: str) -> str:
    return f"{number:,} {one if number == 1 else several}"


def _read_corpus(task: Task) -> Iterator[SolvedProblem]:
    with next(r.path for r in task.resources if r.name == CORPUS).open("rb") as file:
        yield from ((row["input"], row["target"]) for row in map(from_json, file))


def _with_corpus_file(task: Task, resource: Resource, kept: int, note: str) -> Task:
    spec = task.spec.model_copy(update={"corpus": kept})
    return with_resource(replace(task, spec=spec), resource, note)


def _unused(
    task: Task, pool: Sequence[AnyItem], scored: Sequence[Item], group: str | None
) -> Iterable[SolvedProblem]:
    """Return the rows that no split takes. Train rows are left out too, since a harness is tried on those."""
    used = {item.source for item in task.items}
    related = {group_key(item, group) for item in scored} - {""}
    spare = (item for item in pool if item.source not in used and group_key(item, group) not in related)
    return sorted((item.input, item.target or "") for item in spare)


def _rows(source: CorpusSource, paths: Sequence[Path]) -> Iterator[DataRow]:
    if source.hub:
        return stream_hub(Data(hub=source.hub, config=source.config, revision=source.revision), source.split)
    return chain.from_iterable(map(stream_file, paths))


def _solved_problems(
    rows: Iterable[DataRow], source: CorpusSource, definition: Definition
) -> Iterator[SolvedProblem]:
    columns = source.input or definition.input[0], source.target or definition.target or "target"
    key_of = cache(column_key)
    for row in rows:
        by_column_key = {key_of(name): cell for name, cell in row.cells.items()}
        for key, column in zip(("input", "target"), columns, strict=True):
            if key_of(column) not in by_column_key:
                raise InputError(
                    f"{row.source}: there is no column {column!r}. Name the corpus's own as `{key}:` under "
                    f"`corpus:`. {suggestion(column, row.cells)}"
                )
        problem, solution = (cell_text(row.cells.get(c, by_column_key[key_of(c)])) for c in columns)
        yield problem, solution


def _write_cleaned(solved: Iterable[SolvedProblem], scored: ScoredProblems) -> tuple[Resource, Counter[str]]:
    """Write the problems that may be kept to a file, and count each kind."""
    counts = Counter[str]()

    def kept_rows() -> Iterator[Json]:
        for problem, solution in solved:
            kind = scored.classify(problem, solution)
            counts[kind] += 1
            if kind == "kept":
                yield {"input": problem, "target": solution}

    return temporary_resource(CORPUS, kept_rows()), counts
