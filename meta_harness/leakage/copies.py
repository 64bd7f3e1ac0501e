"""Finds copies of inputs, whole or in part, that no permitted text explains."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from meta_harness.leakage.documents import FoldedText

WINDOW = 24
"""The shortest copy that is found in running text has this many letters, which is about five words."""
PASSAGE = 48
"""A part of an input has to be longer than this to count as a passage."""
KEY = 12
"""The shortest fragment that is found as a field of its own has this many letters: two or three words."""
COMMON = 64
"""A key whose parts each occur more often than this is too common to point at one input."""
SMALL_DOCUMENT = 100_000
"""Up to this many letters, looking up every window is quicker than building a filter for them."""
_FILTER_BITS = 25

Kind = Literal["whole", "passage", "prefix", "phrase"]


@dataclass(frozen=True)
class Copy:
    """A span of a document's letters that repeats the input with the number `input`."""

    input: int
    kind: Kind
    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start


class _Windows(NamedTuple):
    hashes: NDArray[np.uint64]
    """They are sorted."""
    places: NDArray[np.intp]
    counts: NDArray[np.intp]
    """How many of them each input has."""
    may_hold: NDArray[np.bool_]
    """By the leading bits of a hash, whether it can be one of these."""


class CopyIndex:
    """An index of distinct inputs, given as `letters_of` returns them. Permitted text is never reported."""

    def __init__(self, inputs: Sequence[bytes], permitted: Sequence[bytes]) -> None:
        self._inputs = inputs
        self._numbers = {text: number for number, text in enumerate(inputs)}
        self._corpus = b"\n".join([*inputs, *permitted])
        self._starts = np.cumsum([0, *(len(text) + 1 for text in inputs)])
        # Sorting the hashes is quick, and shows that most harnesses copy nothing. Their places are slow to sort,
        # so that waits for a first match.
        self._keys = np.sort(self._corpus_hashes(KEY))
        self._all_windows = np.sort(self._corpus_hashes(WINDOW))

    def copies(self, content: FoldedText) -> list[Copy]:
        return [*self._in_running_text(content.letters), *self._in_fields(content)]

    def _corpus_hashes(self, width: int) -> NDArray[np.uint64]:
        return window_hashes(self._corpus.ljust(width, b"\n"), width)

    @cached_property
    def _key_places(self) -> NDArray[np.intp]:
        """Where each of `_keys` is in the corpus."""
        return np.argsort(self._corpus_hashes(KEY))

    @cached_property
    def _distinctive(self) -> _Windows:
        """The windows whose first and last occurrence are in the same input."""
        hashes, places = self._all_windows, np.argsort(self._corpus_hashes(WINDOW))
        groups = np.flatnonzero(np.diff(hashes, prepend=~hashes[:1]))
        first, last = np.minimum.reduceat(places, groups), np.maximum.reduceat(places, groups)
        owners = np.minimum(self._owner(first), len(self._inputs) - 1)
        distinctive = last + WINDOW < self._starts[owners + 1]
        kept = hashes[groups[distinctive]]
        may_hold = np.zeros(1 << _FILTER_BITS, dtype=bool)
        may_hold[kept >> (64 - _FILTER_BITS)] = True
        counts = np.bincount(owners[distinctive], minlength=len(self._inputs))
        return _Windows(kept, first[distinctive], counts, may_hold)

    def _in_running_text(self, letters: bytes) -> Iterator[Copy]:
        """Find whole inputs and long passages anywhere, by the hashes of their distinctive windows."""
        hashes = window_hashes(letters, WINDOW)
        if len(hashes) <= SMALL_DOCUMENT and not look_up(hashes, self._all_windows)[1].any():
            return
        windows = self._distinctive
        places = np.flatnonzero(windows.may_hold[hashes >> (64 - _FILTER_BITS)])
        slots, found = look_up(hashes[places], windows.hashes)
        places, sources = places[found], windows.places[slots[found]]
        owners = self._owner(sources)
        # Within one copy, the windows are all the same distance from their source.
        shifts = places - sources
        is_first = (np.diff(shifts, prepend=shifts[:1] + 1) != 0) | (np.diff(owners, prepend=-1) != 0)
        firsts = np.flatnonzero(is_first)
        for first, count in zip(firsts.tolist(), np.diff(firsts, append=len(places)).tolist(), strict=True):
            owner = int(owners[first])
            text, start = self._inputs[owner], int(self._starts[owner] + shifts[first])
            if start >= 0 and letters.startswith(text, start):
                yield Copy(owner, "whole", start, start + len(text))
            elif count + WINDOW > PASSAGE:
                # An input without the template that it shares with the others still counts as whole.
                kind: Kind = "whole" if count >= max(0.8 * windows.counts[owner], PASSAGE) else "passage"
                yield Copy(owner, kind, int(places[first]), int(places[first + count - 1]) + WINDOW)

    def _in_fields(self, content: FoldedText) -> Iterator[Copy]:
        """Find string literals, cells and lines that are an input, or a part of just one input."""
        letters, fields = content.letters, content.fields
        lengths = fields[:, 1] - fields[:, 0]
        short_lengths = list({len(text) for text in self._inputs if len(text) < KEY})
        for start, end in fields[np.isin(lengths, short_lengths)].tolist():
            if (owner := self._numbers.get(letters[start:end])) is not None:
                yield Copy(owner, "whole", start, end)

        # Each longer field is looked up at four offsets, and the rarest of those parts gives the candidates.
        fields = fields[lengths >= KEY]
        offsets = (fields[:, 1] - fields[:, 0] - KEY)[:, None] * np.arange(4) // 3
        probes = window_hashes(letters, KEY)[fields[:, :1] + offsets]
        lows = np.searchsorted(self._keys, probes)
        counts = np.searchsorted(self._keys, probes, side="right") - lows
        for field in np.flatnonzero(counts.min(axis=1) > 0).tolist():
            start, end = fields[field].tolist()
            key, rarest = letters[start:end], counts[field].argmin()
            low, count = lows[field, rarest], counts[field, rarest]
            if count <= COMMON or key in self._numbers:
                places = self._key_places[low : low + count] - offsets[field, rarest]
                if (owner := self._sole_holder(key, places.tolist())) is not None:
                    yield Copy(owner, _kind_of(key, self._inputs[owner]), start, end)

    def _sole_holder(self, key: bytes, places: list[int]) -> int | None:
        """Return the one input that is the key or holds it, given the places where the key may start."""
        found = [place for place in places if place >= 0 and self._corpus.startswith(key, place)]
        if not found or max(found) >= self._starts[-1]:
            return None
        holders = set(self._owner(np.array(found)).tolist())
        return self._numbers.get(key, holders.pop() if len(holders) == 1 else None)

    def _owner(self, places: NDArray[np.intp]) -> NDArray[np.intp]:
        """Return the number of the input that each place in the corpus belongs to."""
        return np.searchsorted(self._starts, places, side="right") - 1


def _kind_of(key: bytes, text: bytes) -> Kind:
    if text == key:
        return "whole"
    return "prefix" if text.startswith(key) else "phrase"


def look_up(
    hashes: NDArray[np.uint64], known: NDArray[np.uint64]
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Return where each hash would be among the sorted `known` ones, and whether it is there."""
    slots = np.minimum(np.searchsorted(known, hashes), len(known) - 1)
    return slots, known[slots] == hashes


def window_hashes(text: bytes, width: int) -> NDArray[np.uint64]:
    """Return a 64-bit hash of every run of `width` bytes, mixed from the 8-byte words that cover it."""
    count = max(len(text) - width + 1, 0)
    hashes = np.zeros(count, dtype=np.uint64)
    if not count:
        return hashes
    for offset in (*range(0, width - 8, 8), width - 8):
        hashes ^= hashes >> 29
        hashes += np.ndarray(count, dtype="<u8", buffer=text, offset=offset, strides=(1,))
        hashes *= np.uint64(0x9E3779B97F4A7C15)
    return hashes
