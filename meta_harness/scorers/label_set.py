"""The scorer `label_set`: the answer must name all of the target's labels and no others, in any order."""

import json
import re
from collections.abc import Collection
from functools import cached_property

from pydantic import Field

from meta_harness.records.plain import listed
from meta_harness.records.task import Grade
from meta_harness.scorers.labels import LabelOptions, LabelScorer, unwrap
from meta_harness.scorers.structures import read_list, without_fence
from meta_harness.scorers.text import MOST_LISTED, quote
from meta_harness.scorers.typography import plain, same_length_plain

MOST_LIST_CHARACTERS = 100_000
_BULLET = re.compile(r"(?:[-*+•・‣◦]|\(?\d{1,3}[.)])\s+|[•・]")
_OTHER_SEPARATORS = re.compile(r"[、;]|(?:^|\s)(?:and|&)\s")


class LabelSetOptions(LabelOptions):
    separator: str = Field(default=",", min_length=1)
    partial_credit: bool = False
    """Credit is right minus wrong labels. F1 would pay for guessing widely."""


class LabelSetScorer(LabelScorer):
    version = 2
    options_type = LabelSetOptions
    options: LabelSetOptions
    description = (
        "An answer scores 1 if it lists exactly the target's labels, in any order and case, and else 0. With "
        "`partial_credit`, it scores its right labels minus its wrong ones, as a share of the target's."
    )
    several_labels = True
    answer_lists = ()

    def compare(self, answer: str, target: str) -> Grade:
        if len(self.options.body(answer)) > max(MOST_LIST_CHARACTERS, 2 * len(target)):
            return Grade(score=0, feedback=f"The answer is over {MOST_LIST_CHARACTERS:,} characters.")
        wanted = set(map(self.label_key, self.labels_in(target)))
        given = self._answer_keys(answer, self._known | wanted)
        if given == wanted:
            return Grade(score=1, metrics={"precision": 1, "recall": 1})
        right, wrong, missing = given & wanted, given - wanted, wanted - given
        names_every_label = bool(wrong and self._known) and given >= self._known
        earns_credit = self.options.partial_credit and not names_every_label
        earned = max(0, len(right) - len(wrong)) if earns_credit else 0
        faults = {
            "Missing": [quote(label) for label in sorted(missing)],
            "Not in the target": [quote(label) for label in sorted(wrong)],
        }
        return Grade(
            score=earned / max(1, len(wanted)),
            feedback=" ".join(
                f"{fault}: {listed(labels, MOST_LISTED)}." for fault, labels in faults.items() if labels
            ),
            metrics={
                "precision": len(right) / max(1, len(given)),
                "recall": len(right) / max(1, len(wanted)),
            },
        )

    def canonical_form(self, answer: str) -> str:
        return json.dumps(sorted(self._answer_keys(answer, self._known)), ensure_ascii=False)

    def labels_in(self, target: str) -> list[str]:
        return self._labels(target, self._known, is_answer=False)

    def check_target(self, target: str) -> None:
        """An empty list is a target too: it says that no label applies."""
        if read_list(self.options.body(target)) != []:
            super().check_target(target)

    @cached_property
    def _known(self) -> set[str]:
        """The keys of the task's labels. A known label is never split, even if it holds the separator."""
        return set(map(self.label_key, self.spec.labels))

    def _answer_keys(self, answer: str, known: Collection[str]) -> set[str]:
        return set(map(self.label_key, self._labels(answer, known, is_answer=True)))

    def _labels(self, text: str, known: Collection[str], *, is_answer: bool) -> list[str]:
        """Read a JSON or Python list, or else lines of separated labels. An answer's lines may have bullets."""
        body = self.options.body(text)
        if (entries := read_list(unwrap(text))) is not None:
            labels = [self.options.body(entry) for entry in dict.fromkeys(entries)]
        elif (entries := read_list(unwrap(body))) is not None:
            labels = entries
        else:
            lines = dict.fromkeys(line.strip() for line in without_fence(body).splitlines())
            if is_answer:
                lines = dict.fromkeys(self._without_bullet(line, known) for line in lines)
            labels = [label for line in lines for label in self._split(line, known)]
        return [label for label in dict.fromkeys(map(str.strip, labels)) if label]

    def _without_bullet(self, line: str, known: Collection[str]) -> str:
        bullet = _BULLET.match(same_length_plain(line))
        if not bullet or self.label_key(self._pieces(line)[0]) in known:
            return line
        return line[bullet.end() :]

    def _split(self, line: str, known: Collection[str]) -> list[str]:
        if len(self._pieces(line)) > 1:
            if self.label_key(line) in known:
                return [line]
            line = unwrap(line)
        if self.options.separator == "," and (bracketed := re.fullmatch(r"\[([^\[\]]*)\]\.?", line)):
            line = line if self.label_key(line) in known else bracketed[1]
        return [label for piece in self._pieces(line) for label in self._split_further(piece, known)]

    def _pieces(self, line: str) -> list[str]:
        """Cut the line at each separator, in any of its typographic forms."""
        separator, pieces, start = same_length_plain(self.options.separator), [], 0
        for piece in same_length_plain(line).split(separator):
            pieces.append(line[start : start + len(piece)])
            start += len(piece) + len(separator)
        return list(dict.fromkeys(pieces))

    def _split_further(self, piece: str, known: Collection[str]) -> list[str]:
        """Split at "and" or a semicolon too, if that gives only known labels."""
        if (
            not _OTHER_SEPARATORS.search(plain(piece))
            or self.label_key(piece) in known
            or self.options.separator != ","
        ):
            return [piece]
        labels = [label for label in _OTHER_SEPARATORS.split(plain(piece)) if label.strip()]
        return labels if all(self.label_key(label) in known for label in labels) else piece.split("、")
