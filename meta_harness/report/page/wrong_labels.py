"""Finds likely wrong labels: items that no candidate gets right, and to which they give the same answer."""

import json
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from meta_harness.archive.grid import is_grid
from meta_harness.archive.skimming import ItemResult
from meta_harness.blocks.thinking import without_thinking
from meta_harness.metrics.reading import LabelReader
from meta_harness.records.events import Scored
from meta_harness.records.task import HIDDEN_SPLITS, Item, Split, Task
from meta_harness.report.page.cache import SHOWN_SPLITS, CachedArchive, Document
from meta_harness.report.page.items import RIGHT, WRONG, is_target, matrix_row, preview
from meta_harness.scorers.registry import ScorerUnavailable
from meta_harness.tasks.mended_labels import row_check

FILE_NAME = "likely-wrong-labels.csv"
FEWEST_CANDIDATES = 2
AGREEMENT = 0.8
"""The share of the candidates that must give the same answer. Among hundreds, a few always stray."""
LONGEST_TEXT = 30_000
"""A spreadsheet's cell holds little more."""
EXACT = {"scorer": "exact", "scorer_options": {}}


def labels_document(cached: CachedArchive, as_named: Path) -> Document:
    """`as_named` is the sweep's folder as the user wrote it, for the command that the page shows."""
    archive = cached.archive
    splits = [] if archive.manifest.is_shared else filter(archive.manifest.size, SHOWN_SPLITS)
    folder = as_named.expanduser() if as_named.name not in ("", "..") else archive.root
    # A sweep in a grid is rescored into a folder beside the grid, whose own folders are all in its table.
    out = f"{folder.parent}-{folder.name}" if is_grid(folder.parent) else str(folder)
    words = ["meta-harness", "rescore", str(folder), "--labels", FILE_NAME, "--out", f"{out}-mended"]
    return {
        "file": FILE_NAME,
        "command": shlex.join(words),
        "items": [found for split in splits for found in _suspects(cached, split)],
    }


def _suspects(cached: CachedArchive, split: Split) -> Iterator[Document]:
    """A crash says nothing about a label, and nor does a candidate that gets nothing right."""
    ran = [c for c in cached.archive.candidates() if split in cached.splits(c)]
    every_mark = {c.id: matrix_row(cached, c, split)[1] for c in ran}
    voters = [c for c in ran if RIGHT in every_mark[c.id]]
    marks, items = [every_mark[c.id] for c in voters], cached.items(split)
    answers: dict[int, list[str | None]] = {
        number: []
        for number, own in enumerate(zip(*marks, strict=True))
        if RIGHT not in own and own.count(WRONG) >= FEWEST_CANDIDATES and _has_label(items[number][1])
    }
    if not answers:
        return
    readers = {task.spec.name: _AnswerReader(task) for task in cached.archive.tasks}
    for candidate in voters:
        results = cached.results(candidate, split)
        for number, given in answers.items():
            task, item = items[number]
            if every_mark[candidate.id][number] == WRONG:
                read = {readers[task.spec.name].read(trial, item) for trial in results[number] or ()}
                given.append(read.pop() if len(read) == 1 else None)
    for number, given in answers.items():
        answer, count = Counter(given).most_common(1)[0]
        task, item = items[number]
        # A task with no `select` split runs its search items in that stage, and those are listed once.
        if answer and task.splits[split] and count >= AGREEMENT * len(given) and not is_target(answer, item):
            yield {
                "split": split,
                "is_hidden": split in HIDDEN_SPLITS,
                "number": number,
                "task": task.spec.name,
                "id": item.id,
                "check": row_check(item),
                "source": item.source,
                "input": preview(item.input, LONGEST_TEXT),
                "target": preview(item.target, LONGEST_TEXT),
                "answer": answer,
                "agreeing": count,
                "candidates": len(given),
            }


def _has_label(item: Item) -> bool:
    """An item with tests is graded by those, whatever its target is."""
    return item.target is not None and not item.tests


class _AnswerReader:
    """Reads answers as the scorer does, so that `**Spam.**` and `spam` are the same answer."""

    def __init__(self, task: Task) -> None:
        self._has_labels = bool(task.spec.labels)
        try:
            self._reader = LabelReader(task)
        except ScorerUnavailable:
            self._reader = LabelReader(replace(task, spec=task.spec.model_copy(update=EXACT)))
        self._known = self._reader.known(())
        self._first_spellings: dict[frozenset[str], str] = {}

    def read(self, result: ItemResult, item: Item) -> str | None:
        """Return the answer as a target would be written, or None if it could be no target."""
        if not result.answer or len(result.answer) > LONGEST_TEXT:
            return None
        if not self._has_labels:
            text = without_thinking(result.answer).strip()
            return self._first_spellings.setdefault(self._reader.keys(text), text)
        scored = Scored(score=result.score, answer=result.answer, target=item.target)
        keys = self._reader.answer(scored, item, self._known)
        if not keys:
            return None
        labels = sorted(map(self._reader.spelling, keys))
        return labels[0] if len(labels) == 1 else json.dumps(labels, ensure_ascii=False)
