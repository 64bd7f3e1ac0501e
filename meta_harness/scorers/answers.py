"""How the built-in scorers read an answer or a target: as one label, a set of labels or one number."""

import re
import unicodedata
from collections.abc import Collection
from typing import Literal

from pydantic import Field

from meta_harness.records.base import Record
from meta_harness.records.validation import Texts
from meta_harness.scorers.numbers.amounts import MOST_CHARACTERS, Amount, read_amount
from meta_harness.scorers.numbers.notation import in_one_notation
from meta_harness.scorers.numbers.single import stated_amount
from meta_harness.scorers.structures import canonical_json, read_list, without_fence
from meta_harness.scorers.typography import plain, same_length_plain

# In `"a", "b"` the first quote and the last are no pair. An apostrophe within a word is no quote.
_WRAPPED = re.compile(
    r"""(?P<mark>\*{1,3}+|[`"'])(?P<quoted>(?:(?!(?P=mark)\W).)*)(?P=mark)|(?P<sentence>.*)\.""", re.S
)
_MOST_WRAPPERS = 6
_LONGEST_NORMALIZED = 500
"""Normalizing takes quadratic time on a flood of combining marks."""
_MEANINGFUL_PUNCTUATION = re.compile(
    r"""
      [#%]                               # C#, 5%
    | (?<=\d)[^\w\s](?=\d)               # 1.5, 3/4
    | (?<!\w)[-.](?=\.?\d)               # -7, .5
    | (?<=\w)[-*](?![\w*-])              # O-, A*
    """,
    re.VERBOSE,
)
_BULLET = re.compile(r"(?:[-*+•・‣◦]|\(?\d{1,3}[.)])\s+|[•・]")
_OTHER_SEPARATORS = re.compile(r"[、;]|(?:^|\s)(?:and|&)\s")


class Reading(Record):
    """A scorer's options, and the reading of text that follows from them."""

    prefix: Texts = ()
    suffix: Texts = ()

    def body(self, text: str) -> str:
        """What stands between the markers. It starts at the first prefix, so a second try is not skipped."""
        for prefix in self.prefix:
            if (start := same_length_plain(text).find(same_length_plain(prefix))) >= 0:
                text = text[start + len(prefix) :]
        for suffix in self.suffix:
            text = text.rstrip().removesuffix(suffix)
        return text.strip()


class Label(Reading):
    case_sensitive: bool = False
    ignore_punctuation: bool = False

    def parts(self, text: str, known: Collection[str] = ()) -> list[str]:
        """The labels in a target, as it spells them. `known` holds the keys of labels that are not to be split."""
        return [self.body(text)]

    def key(self, label: str) -> str:
        """Equal for two spellings of one label."""
        label = _unwrap(plain(label))
        if len(label) <= _LONGEST_NORMALIZED:
            label = unicodedata.normalize("NFC", label)
        if self.ignore_punctuation:
            label = _without_punctuation(label).strip() or label
        label = " ".join(label.split())
        return label if self.case_sensitive else label.casefold()

    def whole_key(self, text: str) -> str:
        """Equal for two texts that are one label, or that hold the same JSON object or array."""
        body = self.body(text)
        return canonical_json(_unwrap(body)) or self.key(body)


class Verbatim(Label):
    """For the targets of a user's scorer, to which any character may matter."""

    def key(self, label: str) -> str:
        return label


class LabelSet(Label):
    separator: str = Field(default=",", min_length=1)
    partial_credit: bool = False

    def parts(self, text: str, known: Collection[str] = ()) -> list[str]:
        return self._labels(text, known, is_answer=False)

    def answer_keys(self, answer: str, known: Collection[str]) -> frozenset[str]:
        """An answer may also have bullets, and "and" or a semicolon between known labels."""
        return frozenset(map(self.key, self._labels(answer, known, is_answer=True)))

    def is_empty_list(self, text: str) -> bool:
        return read_list(self.body(text)) == []

    def _labels(self, text: str, known: Collection[str], *, is_answer: bool) -> list[str]:
        labels = read_list(_unwrap(text))
        if labels is not None:
            labels = [self.body(label) for label in dict.fromkeys(labels)]
        elif (labels := read_list(_unwrap(body := self.body(text)))) is None:
            lines = dict.fromkeys(line.strip() for line in without_fence(body).splitlines())
            if is_answer:
                lines = dict.fromkeys(self._without_bullet(line, known) for line in lines)
            labels = [label for line in lines for label in self._split(line, known)]
        return [label for label in dict.fromkeys(map(str.strip, labels)) if label]

    def _without_bullet(self, line: str, known: Collection[str]) -> str:
        bullet = _BULLET.match(same_length_plain(line))
        if not bullet or self.key(self._pieces(line)[0]) in known:
            return line
        return line[bullet.end() :]

    def _split(self, line: str, known: Collection[str]) -> list[str]:
        if len(self._pieces(line)) > 1:
            if self.key(line) in known:
                return [line]
            line = _unwrap(line)
        if self.separator == "," and (bracketed := re.fullmatch(r"\[([^\[\]]*)\]\.?", line)):
            line = line if self.key(line) in known else bracketed[1]
        return [label for piece in self._pieces(line) for label in self._split_further(piece, known)]

    def _pieces(self, line: str) -> list[str]:
        """The line cut at each separator, in any of its typographic forms."""
        separator, pieces, start = same_length_plain(self.separator), [], 0
        for piece in same_length_plain(line).split(separator):
            pieces.append(line[start : start + len(piece)])
            start += len(piece) + len(separator)
        return list(dict.fromkeys(pieces))

    def _split_further(self, piece: str, known: Collection[str]) -> list[str]:
        if not _OTHER_SEPARATORS.search(plain(piece)) or self.key(piece) in known or self.separator != ",":
            return [piece]
        labels = [label for label in _OTHER_SEPARATORS.split(plain(piece)) if label.strip()]
        return labels if all(self.key(label) in known for label in labels) else piece.split("、")


class Number(Reading):
    tolerance: float = Field(default=0, ge=0)
    relative_tolerance: float = Field(default=0, ge=0)
    decimal: Literal[".", ","] = "."

    def answer(self, text: str) -> Amount:
        """Raises NotOneNumber."""
        return stated_amount(self._with_points(text))

    def target(self, text: str) -> Amount | None:
        """A target is an amount and no more. `(5)` is refused, since accountants mean -5 by it."""
        body = self._with_points(text)
        return read_amount(in_one_notation(body)) if len(body) <= MOST_CHARACTERS else None

    def _with_points(self, text: str) -> str:
        if self.decimal == ".":
            return self.body(text)
        swapped = {",": ".", ".": ","}
        return re.sub(r"[.,](?=\}?\d)", lambda mark: swapped[mark[0]], plain(self.body(text)))


def _unwrap(text: str) -> str:
    """Drop the code fence, quotes, bold marks and full stop that chat models put around an answer."""
    text = without_fence(text)
    for _ in range(_MOST_WRAPPERS):
        wrapped = _WRAPPED.fullmatch(same_length_plain(text))
        if not wrapped:
            break
        inner = text[slice(*wrapped.span("quoted" if wrapped["mark"] else "sentence"))].strip()
        if not inner:
            break
        text = inner
    return text


def _without_punctuation(label: str) -> str:
    """Letters, their marks, digits and symbols such as + stay, and so does punctuation that changes the meaning."""
    kept = {found.start() for found in _MEANINGFUL_PUNCTUATION.finditer(label)}
    return "".join(
        " " if unicodedata.category(character)[0] == "P" and place not in kept else character
        for place, character in enumerate(label)
    )
