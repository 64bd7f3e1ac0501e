"""Decides whether what a harness's files share with the data amounts to memorised answers or hidden rows."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from meta_harness.blocks.prompts import chat_turns
from meta_harness.leakage.copies import KEY, Copy
from meta_harness.leakage.documents import FoldedText, fold, letters_of, read_documents, words
from meta_harness.leakage.image_index import ImageIndex
from meta_harness.leakage.row_index import RowIndex, slice_lengths
from meta_harness.records.base import Files
from meta_harness.records.plain import counted
from meta_harness.records.task import HIDDEN_SPLITS, Item, Task

LONG = 64
"""Nobody writes an input of this many letters, which is about fifteen words, by coincidence."""
NEAR = 160
"""An answer within this many bytes of a copy is beside it."""
_NUMBERED = re.compile(rb"[^\w\n]*[:,\t] *\d+ *(?:[,)}\]\r\n]|$)")
SHORTEST_PART = 32
"""In letters. A shorter part of an item, such as the options `yes` and `no`, may be in a harness by chance."""


@dataclass(frozen=True)
class Evidence:
    """One kind of match. To flag a candidate, it must be found for `least` items and for a `share` of a task."""

    name: str
    least: int
    share: float

    def suffices(self, count: int, share: float) -> bool:
        return count >= self.least and share >= self.share


LONG_INPUTS = Evidence("the whole input", 1, 0.0)
INPUTS = Evidence("the whole input", 3, 0.02)
HASHES = Evidence("a hash of the input", 3, 0.0)
PASSAGES = Evidence("a long passage from the input", 5, 0.08)
PREFIXES = Evidence("the start of the input", 5, 0.04)
TINY_INPUTS = Evidence("the whole input", 5, 0.08)
PHRASES = Evidence("a phrase found only in the input", 8, 0.08)
IDENTIFIERS = Evidence("a date, id or number found only in the input", 5, 0.08)


class EvidenceFinder:
    """Sorts the matches in a harness's documents into kinds of evidence that it ties inputs to answers.

    An input may be in one document and its answer in another.
    """

    def __init__(self, rows: RowIndex, contents: Sequence[FoldedText], slices: Sequence[int]) -> None:
        self._rows, self._contents, self._slices = rows, contents, slices

    def examine(self, content: FoldedText) -> Iterator[tuple[Evidence, int]]:
        """Yield each piece of evidence in a document, with the number of the item that it is about."""
        # A hash has no use but to recognise its input, so it counts even where the answer is disguised too.
        yield from ((HASHES, number) for number in self._rows.digests.find(content.folded, self._slices))
        yield from ((IDENTIFIERS, n) for n in self._rows.identifiers.answered(content, self._rows.answers))
        keys = []
        for copy in self._rows.inputs.copies(content):
            before, after = content.around(copy.start, copy.end, NEAR)
            beside = self._is_answered_in(copy, words(before + b" " + after))
            if not (beside or _NUMBERED.match(after) or self._is_answered_anywhere(copy)):
                continue
            if copy.kind == "whole" and copy.size >= KEY:
                yield INPUTS, copy.input
                if beside and copy.size >= LONG:
                    yield LONG_INPUTS, copy.input
            elif copy.kind != "passage":
                keys.append(copy)
            elif beside:
                yield PASSAGES, copy.input
        yield from self._tables(keys, content)

    def _is_answered_in(self, copy: Copy, text: bytes) -> bool:
        """With no target to look for, any text beside the input may be its answer."""
        answers = self._rows.answers[copy.input]
        return not answers or any(answer in text for answer in answers)

    def _is_answered_anywhere(self, copy: Copy) -> bool:
        """Tables also group inputs under a label, or keep the answers in a second list."""
        return any(self._vocabulary.issuperset(answer.split()) for answer in self._rows.answers[copy.input])

    @cached_property
    def _vocabulary(self) -> set[bytes]:
        return {word for content in self._contents for word in words(content.folded).split()}

    def _tables(self, keys: Sequence[Copy], content: FoldedText) -> Iterator[tuple[Evidence, int]]:
        """Yield evidence for the short keys that come in a run with few other fields between them.

        In a lookup table nearly every key points at one input. Among general keyword rules a few do so by chance,
        but most match several inputs, train rows or nothing.
        """
        if len(keys) < PREFIXES.least:
            return
        keys = sorted(keys, key=lambda key: key.start)
        others = self._other_fields(keys, content)
        for evidence, kinds in (
            (TINY_INPUTS, {"whole"}),
            (PREFIXES, {"prefix"}),
            (PHRASES, {"prefix", "phrase"}),
        ):
            # Each input counts once, since overlapping phrases from one sentence are not a table.
            run = list({key.input: key for key in keys if key.kind in kinds}.values())
            run.sort(key=lambda key: key.start)
            passed = np.searchsorted(others, [key.start for key in run])
            for first in range(len(run) - evidence.least + 1):
                if passed[first + evidence.least - 1] - passed[first] < evidence.least:
                    yield from ((evidence, key.input) for key in run[first : first + evidence.least])

    def _other_fields(self, keys: Sequence[Copy], content: FoldedText) -> list[int]:
        """Return the start of each field that is not a key, an answer, a number or syntax that repeats."""
        targets = {answer for key in keys for answer in self._rows.items[key.input].right_answers}
        answers = {answer.replace(b" ", b"") for key in keys for answer in self._rows.answers[key.input]}
        answers.update(map(letters_of, targets))
        fields = [(start, end, content.letters[start:end]) for start, end in content.fields.tolist()]
        explained = bytearray(len(content.letters))
        spans = [(key.start, key.end) for key in keys]
        for start, end in spans + [(start, end) for start, end, text in fields if text in answers]:
            explained[start:end] = b"\1" * (end - start)
        counts = Counter(text for _, _, text in fields)
        return [
            start
            for start, end, text in fields
            if counts[text] < PREFIXES.least and not text.isdigit() and explained.find(1, start, end) < 0
        ]


QUOTED = 10
"""Comments and notes count only where those of one file quote this many inputs."""
HIDDEN_SENTENCES = Evidence("inputs of a sentence or more", 3, 0.02)
HIDDEN_CELLS = Evidence("short inputs, or their main column", 5, 0.2)


class Scan:
    """Scans any number of harnesses for the tasks' rows, which it indexes on first use.

    `memorised` never looks at the hidden splits, so its reasons are safe to show to a proposer.
    """

    def __init__(self, tasks: Sequence[Task]) -> None:
        self._tasks = [_with_users_as_rows(task) if task.spec.has_user else task for task in tasks]

    def memorised(self, files: Files) -> str | None:
        """Say why these files count as memorising search items, or return None if they do not."""
        if copies := self._search_images.holders(files):
            return (
                f"{_holders(copies.values())} the file or the hash of {counted(len(copies), 'search image')}. That "
                "cannot carry over to new items: remove it, and use general rules or train examples instead."
            )
        rows = self._search
        if not rows.items:
            return None
        contents = [(document, FoldedText(fold(document.text))) for document in read_documents(files)]
        slices = slice_lengths(content for path, content in files.items() if path.endswith(".py"))
        finder = EvidenceFinder(rows, [content for _, content in contents], slices)
        paths_by_evidence: dict[Evidence, dict[int, str]] = {}
        for document, content in contents:
            found = list(finder.examine(content))
            if not document.is_commentary or len({number for _, number in found}) >= QUOTED:
                for evidence, number in found:
                    paths_by_evidence.setdefault(evidence, {}).setdefault(number, document.path)
        enough = [
            kind for kind, paths in paths_by_evidence.items() if kind.suffices(len(paths), rows.share(paths))
        ]
        if not enough:
            return None
        evidence = max(enough, key=lambda kind: (len(paths_by_evidence[kind]), -kind.least))
        paths = paths_by_evidence[evidence]
        return (
            f"{_holders(paths.values())} {evidence.name} of {counted(len(paths), 'search item')}, tied to answers. "
            "That cannot carry over to new items: remove it, and use general rules or train examples instead."
        )

    def hidden_rows(self, files: Files, *, reference: bool = False) -> str | None:
        """Say which file holds `select` or `heldout` rows, or return None. The message quotes no row.

        A `reference` is there for looking things up, so it may list the ids that the inputs ask about.
        """
        if not any(task.splits[split] for task in self._tasks for split in HIDDEN_SPLITS):
            return None
        if copies := self._hidden_images.holders(files):
            return (
                f"{_holders(copies.values())} the file or the hash of {counted(len(copies), 'image')} from the select "
                "or heldout split, which a proposer must not see. Remove it."
            )
        rows, parts = self._hidden, self._hidden_parts
        if not rows.items:
            return None
        place = "the resources" if reference else "the harness folder"
        for document in read_documents(files):
            content = FoldedText(fold(document.text))
            if found := _whole_rows(rows, content) or (parts.items and _whole_rows(parts, content)):
                return (
                    f"{document.path} holds {counted(len(found), 'input')} from the select or heldout split, which "
                    f"a proposer must not see. Move the file out of {place}, or remove those rows."
                )
            keyed = set() if reference else rows.identifiers.answered(content, rows.answers)
            if IDENTIFIERS.suffices(len(keyed), rows.share(keyed)):
                return (
                    f"{document.path} holds the answers to {counted(len(keyed), 'input')} from the select or heldout "
                    "split, by their dates or ids. Remove them, or if harnesses are meant to look them up, list "
                    "the file under `resources:` in task.yaml."
                )
        return None

    @cached_property
    def _search_images(self) -> ImageIndex:
        return ImageIndex(self._tasks, wanted=("search",), permitted=("train",))

    @cached_property
    def _hidden_images(self) -> ImageIndex:
        return ImageIndex(self._tasks, wanted=HIDDEN_SPLITS, permitted=("train", "search"))

    @cached_property
    def _search(self) -> RowIndex:
        return RowIndex(self._tasks, wanted=("search",), permitted=("train",))

    @cached_property
    def _hidden(self) -> RowIndex:
        return RowIndex(self._tasks, wanted=HIDDEN_SPLITS, permitted=("train", "search"))

    @cached_property
    def _hidden_parts(self) -> RowIndex:
        return RowIndex(_tasks_of_parts(self._tasks), wanted=HIDDEN_SPLITS, permitted=("train", "search"))


def _with_users_as_rows(task: Task) -> Task:
    """A simulated user's instructions give an item away as its input does, so they are looked for too."""
    splits = {
        split: (*items, *(item.model_copy(update={"input": item.user}) for item in items))
        for split, items in task.splits.items()
    }
    return replace(task, splits=splits)


def _whole_rows(rows: RowIndex, content: FoldedText) -> set[int]:
    """Return the inputs in a document, if they are too many for coincidence. Shorter inputs have to be more."""
    copies = rows.inputs.copies(content)
    cells = {
        copy.input for copy in copies if rows.is_main_line(copy.input, content.letters[copy.start : copy.end])
    }
    if HIDDEN_CELLS.suffices(len(cells), rows.share(cells)):
        return cells
    sizes = {copy.input: copy.size for copy in copies if copy.kind == "whole"}
    sentences = [number for number, size in sizes.items() if size >= LONG / 2]
    has_long = max(sizes.values(), default=0) >= LONG
    if has_long or HIDDEN_SENTENCES.suffices(len(sentences), rows.share(sentences)):
        return set(sizes)
    return set()


def _holders(paths: Iterable[str]) -> str:
    first, *others = dict.fromkeys(paths)
    return f"{first} and {counted(len(others), 'other file')} hold" if others else f"{first} holds"


def _question(item: Item) -> str:
    return item.input.rpartition("\nA. ")[0] if item.choices else ""


def _longest_user_turn(item: Item) -> str:
    turns = (turn["content"] for turn in chat_turns(item.input) or () if turn["role"] == "user")
    return max(turns, key=len, default="")


_PARTS: tuple[Callable[[Item], str], ...] = (
    _question,
    lambda item: "\n".join(item.choices),
    _longest_user_turn,
    lambda item: item.tests,
)


def _tasks_of_parts(tasks: Sequence[Task]) -> list[Task]:
    """Return a task for each kind of part that a task has, with those parts as its inputs.

    These parts give an item away, although a data file holds them apart from the rest of its input.
    """
    found = []
    for task in tasks:
        for part_of in _PARTS:
            splits = {split: _parts(items, part_of) for split, items in task.splits.items()}
            if any(splits.values()):
                found.append(replace(task, splits=splits))
    return found


def _parts(items: Sequence[Item], part_of: Callable[[Item], str]) -> tuple[Item, ...]:
    return tuple(
        item.model_copy(update={"input": part})
        for item in items
        if (part := part_of(item)) and len(letters_of(part)) >= SHORTEST_PART
    )
