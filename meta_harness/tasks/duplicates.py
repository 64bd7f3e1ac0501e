"""When two rows count as the same question or as one group, and when a text nearly repeats a problem."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, repeat

from meta_harness.records.base import digest
from meta_harness.runtime.images import hashes_in
from meta_harness.tasks.unplaced import AnyItem

COPIED_SHARE = 0.6
"""A text that holds this much of a problem's trigrams of words is a copy of it."""
BEYOND_CHANCE = 8
"""This many distinctive trigrams make a copy even if the text lacks the wording that the problems have in common."""
_LAYOUT = re.compile(r"\\(?:left|right|displaystyle|text|mathrm|mathbf)(?![a-z])|\\[dt](?=frac)")
# One Chinese or Japanese character, a number, a word, or an operator.
_TOKEN = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|\d+|[^\W\d_\u3040-\u30ff\u3400-\u9fff]+|[-+*/^=<>]")

_LOWER = bytes(range(256)).lower()
_IGNORED = bytes(code for code in range(128) if chr(code).isspace()) + b".,;:!?"

Trigram = tuple[str, str, str]


def input_key(item: AnyItem) -> str:
    """Return a key that is equal for inputs that differ only in case, spacing and sentence punctuation."""
    words = unicodedata.normalize("NFKC", item.input).replace("’", "'").casefold().split()
    return " ".join(filter(None, map(str.rstrip, words, repeat(".,;:!?。")))) or item.input


def input_keys(items: Sequence[AnyItem]) -> list[str]:
    """Return keys that are equal just where the items' `input_key` is, and much sooner for a large file.

    Most inputs differ even without their spaces and punctuation, and those need no exact key.
    """
    rough = [
        (item.input if item.input.isascii() else input_key(item))
        .encode("utf-8", "surrogatepass")
        .translate(_LOWER, _IGNORED)
        for item in items
    ]
    counts = Counter(rough)
    # No exact key is a space and then a number.
    return [
        input_key(item) if counts[key] > 1 else f" {n}"
        for n, (key, item) in enumerate(zip(rough, items, strict=True))
    ]


def files_key(item: AnyItem, column: str | None) -> str:
    """Return a key for the item's files and user. The same question about other files is another question."""
    return (digest(item.row.get(column)) if column else "") + item.user


def images_key(item: AnyItem) -> str:
    """Return a key for the item's images, since questions about the same image must not be parted."""
    return " ".join(sorted(set(hashes_in(item.input)))) if item.input.startswith("<image ") else ""


def group_key(item: AnyItem, column: str | None) -> str:
    """Return the item's value in the `group` column. It is empty if the item belongs to no group."""
    value = item.row.get(column) if column else None
    return "" if value is None else str(value).strip().casefold()


class NearCopies:
    """Tells whether a text repeats one of a few thousand problems, exactly or with small changes.

    Trigrams that many problems share, such as those of an instruction before each, are not indexed.
    """

    def __init__(self, problems: Iterable[str]) -> None:
        self._exact = {_words(problem) or (problem.strip(),) for problem in problems}
        self._trigrams = [_trigrams(words) for words in self._exact]
        counts = Counter(chain.from_iterable(self._trigrams))
        common = max(3, len(self._trigrams) // 50)
        self._distinctive_counts: list[int] = []
        self._holders: dict[Trigram, list[int]] = {}
        for number, trigrams in enumerate(self._trigrams):
            distinctive = [trigram for trigram in trigrams if counts[trigram] <= common] or list(trigrams)
            self._distinctive_counts.append(len(distinctive))
            for trigram in distinctive:
                self._holders.setdefault(trigram, []).append(number)

    def is_same(self, text: str) -> bool:
        """Whether the text is one of the problems, apart from case, spacing, punctuation and LaTeX layout."""
        return (_words(text) or (text.strip(),)) in self._exact

    def holds_one(self, text: str) -> bool:
        """Whether the text holds most of one of the problems."""
        trigrams = _trigrams(_words(text))
        hits = Counter(chain.from_iterable(filter(None, map(self._holders.get, trigrams))))
        return any(
            count >= BEYOND_CHANCE
            or len(trigrams & self._trigrams[number]) >= COPIED_SHARE * len(self._trigrams[number])
            for number, count in hits.items()
            if count >= COPIED_SHARE * self._distinctive_counts[number]
        )


def _words(text: str) -> tuple[str, ...]:
    return tuple(_TOKEN.findall(_LAYOUT.sub(" ", unicodedata.normalize("NFKC", text).casefold())))


def _trigrams(words: tuple[str, ...]) -> set[Trigram]:
    return set(zip(words, words[1:], words[2:], strict=False))
