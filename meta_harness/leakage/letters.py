"""Text reduced to its letters and digits, so that a copy matches whatever its case, spacing and quoting."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

_DROPPED = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_WIDE_PUNCTUATION = re.compile(r"[^\x00-\x7f\w]+")
_APOSTROPHE = re.compile(r"'(?=(?:s|t|m|d|ve|re|ll)\b)")
_FIELD_ENDS = (b"\"'\n\t|", b"\"'\n\t|,:;=>")
"""Two ways to cut a file into fields, since a comma may end a field or be part of one."""


def squeeze(text: str) -> bytes:
    """Lower-case letters and digits in UTF-8, where a Chinese character weighs as much as three letters."""
    return fold(text).translate(None, _DROPPED)


def fold(text: str) -> bytes:
    return _APOSTROPHE.sub("", _WIDE_PUNCTUATION.sub(" ", text.casefold())).encode()


def words(folded: bytes) -> bytes:
    """The words with one space between and around them, so that `in` matches whole words only."""
    return b" %b " % b" ".join(folded.translate(_TO_SPACES).split())


_TO_SPACES = bytes.maketrans(_DROPPED, b" " * len(_DROPPED))


@dataclass(frozen=True)
class Page:
    """A file's text, with the way back from a place in its letters to the text around that place."""

    folded: bytes

    @cached_property
    def letters(self) -> bytes:
        return self.folded.translate(None, _DROPPED)

    @cached_property
    def places(self) -> NDArray[np.intp]:
        """Where each of `letters` is in `folded`."""
        return np.flatnonzero(~self._is_any(_DROPPED))

    @cached_property
    def fields(self) -> NDArray[np.intp]:
        """The start and end in `letters` of every string literal, cell and line, in order."""
        size = len(self.letters) + 1
        spans = []
        for ends in _FIELD_ENDS:
            is_cut = np.zeros(size, dtype=bool)
            is_cut[[0, -1]] = True
            is_cut[np.searchsorted(self.places, np.flatnonzero(self._is_any(ends)))] = True
            cuts = np.flatnonzero(is_cut)
            spans.append(cuts[:-1] * size + cuts[1:])
        merged = np.sort(np.concatenate(spans))
        return np.column_stack(np.divmod(merged[np.diff(merged, prepend=-1) > 0], size))

    def around(self, start: int, end: int, reach: int) -> tuple[bytes, bytes]:
        """The text before and after a span of `letters`."""
        first, last = int(self.places[start]), int(self.places[end - 1]) + 1
        return self.folded[max(first - reach, 0) : first], self.folded[last : last + reach]

    def _is_any(self, characters: bytes) -> NDArray[np.bool_]:
        table = bytearray(256)
        for character in characters:
            table[character] = 1
        return np.frombuffer(self.folded.translate(table), dtype=np.bool_)
