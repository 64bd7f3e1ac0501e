"""Sort the matches in one file into kinds of evidence that it ties inputs to answers."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meta_harness.leakage.copies import KEY, Copy
from meta_harness.leakage.letters import Page, squeeze, words
from meta_harness.leakage.rows import Rows

LONG = 64
"""Letters in an input that nobody writes by coincidence: about fifteen words."""
NEAR = 160
"""An answer within this many bytes of a copy is beside it."""
_NUMBERED = re.compile(rb"[^\w\n]*[:,\t] *\d+ *(?:[,)}\]\r\n]|$)")


@dataclass(frozen=True)
class Evidence:
    """One kind of match, and how many items it takes to flag a candidate: a number, and a share of a task."""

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


class Witness:
    """Examines the pages of one harness. An input may be in one page and its answer in another."""

    def __init__(self, rows: Rows, pages: Sequence[Page], slices: Sequence[int]) -> None:
        self._rows, self._pages, self._slices = rows, pages, slices

    def examine(self, page: Page) -> Iterator[tuple[Evidence, int]]:
        """Each kind of evidence in the page, with the number of the item that it is about."""
        # A hash has no use but to recognise its input, so it counts even where the answer is disguised too.
        yield from ((HASHES, number) for number in self._rows.digests.find(page.folded, self._slices))
        yield from ((IDENTIFIERS, n) for n in self._rows.identifiers.answered(page, self._rows.answers))
        keys = []
        for copy in self._rows.inputs.copies(page):
            before, after = page.around(copy.start, copy.end, NEAR)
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
        yield from self._tables(keys, page)

    def _is_answered_in(self, copy: Copy, text: bytes) -> bool:
        """With no target to look for, any text beside the input may be its answer."""
        answers = self._rows.answers[copy.input]
        return not answers or any(answer in text for answer in answers)

    def _is_answered_anywhere(self, copy: Copy) -> bool:
        """Tables also group inputs under a label, or keep the answers in a second list."""
        return any(self._vocabulary.issuperset(answer.split()) for answer in self._rows.answers[copy.input])

    @cached_property
    def _vocabulary(self) -> set[bytes]:
        return {word for page in self._pages for word in words(page.folded).split()}

    def _tables(self, keys: Sequence[Copy], page: Page) -> Iterator[tuple[Evidence, int]]:
        """The short keys that come in a run with few other fields between them.

        In a lookup table nearly every key points at one input. Among general keyword rules a few do so by
        chance, but most match several inputs, train rows or nothing.
        """
        if len(keys) < PREFIXES.least:
            return
        keys = sorted(keys, key=lambda key: key.start)
        others = self._other_fields(keys, page)
        for evidence, kinds in (
            (TINY_INPUTS, {"whole"}),
            (PREFIXES, {"prefix"}),
            (PHRASES, {"prefix", "phrase"}),
        ):
            # One key for each input: overlapping phrases from one sentence are not a table.
            run = list({key.input: key for key in keys if key.kind in kinds}.values())
            run.sort(key=lambda key: key.start)
            passed = np.searchsorted(others, [key.start for key in run])
            for first in range(len(run) - evidence.least + 1):
                if passed[first + evidence.least - 1] - passed[first] < evidence.least:
                    yield from ((evidence, key.input) for key in run[first : first + evidence.least])

    def _other_fields(self, keys: Sequence[Copy], page: Page) -> list[int]:
        """Where the fields start that are not keys, answers, numbers or syntax that repeats."""
        targets = {answer for key in keys for answer in self._rows.items[key.input].right_answers}
        answers = {answer.replace(b" ", b"") for key in keys for answer in self._rows.answers[key.input]}
        answers.update(map(squeeze, targets))
        fields = [(start, end, page.letters[start:end]) for start, end in page.fields.tolist()]
        explained = bytearray(len(page.letters))
        spans = [(key.start, key.end) for key in keys]
        for start, end in spans + [(start, end) for start, end, text in fields if text in answers]:
            explained[start:end] = b"\1" * (end - start)
        counts = Counter(text for _, _, text in fields)
        return [
            start
            for start, end, text in fields
            if counts[text] < PREFIXES.least and not text.isdigit() and explained.find(1, start, end) < 0
        ]
