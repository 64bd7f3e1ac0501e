"""Finds and removes quotes of rows and replies in text that is to be published.

Unlike `scan.py`, which weighs evidence before it blames a harness, this takes every match for a quote.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

import numpy as np

from meta_harness.leakage.copies import KEY, WINDOW, look_up, window_hashes
from meta_harness.leakage.documents import letters_of, read_documents, strings_and_comments
from meta_harness.leakage.row_index import HashIndex, could_be_identifier, slice_lengths

REMOVED = "[removed]"
REPLY_WINDOW = 40
"""In letters. A reply shares more ordinary phrases with a harness than a row does."""
REPLY_STEP = 4
"""Replies are many, so only every fourth window is kept. Any longer quote still holds some."""
FEW_ROWS = 3
"""A short phrase that more texts than this have is common wording."""
SHORTEST_WORD = 4
"""A shorter word is taken for a quote only between quotation marks."""
LONGEST_SHORT = 12
"""In words: a text of fewer letters than a window is compared word by word, up to this length."""

_WORD = re.compile(r"\\[nrt]|((?:[\u3040-\u30ff\u3400-\u9fff])|[^\W_\u3040-\u30ff\u3400-\u9fff]+)")
_COMPOUND = re.compile(r"[0-9A-Za-z]+(?:[-_/.:@][0-9A-Za-z]+)*")
_ROUND_NUMBER = re.compile(r"\d{1,2}00+|(19|20)\d\d|1024|2048|4096|8192|\d{1,3}\.\d{1,3}|\d+e-\d+")
"""Years, settings and scores, which a row has too by chance."""
_QUOTED = re.compile(r'(?="([^"\n]+)"|\'([^\'\n]+)\'|`([^`\n]+)`|“([^”\n]+)”|‘([^’\n]+)’)')
_ENCODED = re.compile(
    r"(?<![0-9A-Za-z])(?=[0-9a-f]*[a-f])(?=[0-9a-f]*[0-9])[0-9a-f]{8,}(?![0-9A-Za-z])"
    r"|(?<![0-9A-Za-z+/])(?=[A-Za-z+/]*[0-9])[0-9A-Za-z+/]{60,}={0,2}"
)
"""A hash lets anybody test a guess at a row, however it was made. A run of base64 may be an image."""
Span = tuple[int, int]


class _Words:
    """A text's words, with their places in the text and in its letters."""

    def __init__(self, text: str) -> None:
        found = [word for word in _WORD.finditer(text) if word[1]]
        self.spans = [word.span() for word in found]
        self.words = [letters_of(word[1]) for word in found]
        self.letters = b"".join(self.words)
        self.starts = np.array([0, *accumulate(map(len, self.words))])


class Quotes:
    """Knows the private texts. `public` ones, such as the task's description and labels, are never removed."""

    def __init__(
        self, rows: Iterable[str], replies: Iterable[str], public: Sequence[str], vocabulary: Iterable[str]
    ) -> None:
        """`vocabulary` is text whose single words are too ordinary to be quotes."""
        self._rows = list(dict.fromkeys(rows))
        letters = list(dict.fromkeys(map(letters_of, self._rows)))
        self._row_letters = b"\n".join(letters)
        public_letters = list(map(letters_of, public))
        self._public = b"\n".join(public_letters)
        self._public_texts = set(public_letters)
        for row in letters:  # A description may give a row as an example.
            if len(row) >= KEY and row not in self._public_texts:
                self._public = self._public.replace(row, b"\n")
        self._ordinary = {word for text in (*public, *vocabulary) for word in _Words(text).words}
        self._short = {text for text in letters if len(text) < WINDOW} - self._public_texts
        self._identifiers = set(_identifiers(self._rows)) - set(_identifiers(public))
        self._hashes = HashIndex(self._rows)
        self._short_replies: set[bytes] = set()
        of_replies = [window_hashes(b"", REPLY_WINDOW)]
        for reply in map(letters_of, replies):
            if len(reply) < REPLY_WINDOW + REPLY_STEP:
                self._short_replies.add(reply)
            of_replies.append(window_hashes(reply, REPLY_WINDOW)[::REPLY_STEP].copy())
        private = {WINDOW: window_hashes(self._row_letters, WINDOW), REPLY_WINDOW: np.concatenate(of_replies)}
        self._windows = {
            width: np.setdiff1d(hashes, window_hashes(self._public, width))
            for width, hashes in private.items()
        }

    def without_quotes(self, text: str, *, is_python: bool = False) -> tuple[str, int]:
        """Return the text with `REMOVED` in place of each quote, and how many there were."""
        kept, done, spans = list[str](), 0, _merged(self._spans(text, is_python), text)
        for start, end in spans:
            kept += (text[done:start], REMOVED)
            done = end
        return "".join(kept) + text[done:], len(spans)

    def are_hidden_in(self, path: str, content: bytes) -> bool:
        """Whether a file still holds rows in a form that cannot be cut out: packed, escaped or hashed."""
        slices = slice_lengths([content])
        for document in read_documents({path: content}):
            if self._hashes.find(document.text.lower().encode(errors="replace"), slices):
                return True
            words = _Words(document.text)
            if any(self._copied(words, WINDOW)) or any(self._quoted(document.text)):
                return True
        return False

    def _spans(self, text: str, is_python: bool) -> Iterator[Span]:
        words = _Words(text)
        for width in self._windows:
            yield from self._copied(words, width)
        yield from self._quoted(text)
        yield from (match.span() for match in _ENCODED.finditer(text))
        for match in _COMPOUND.finditer(text):
            if not self._identifiers.isdisjoint(_identifiers([match[0]])):
                yield match.span()
        # In code, a name that is also a short cell is no quote.
        for start, end in strings_and_comments(text) if is_python else [(0, len(text))]:
            yield from ((start + a, start + b) for a, b in self._short_rows(_Words(text[start:end])))

    def _copied(self, words: _Words, width: int) -> Iterator[Span]:
        """Yield the words that cover each run of `width` letters which a private text has too."""
        if len(known := self._windows[width]):
            places = np.flatnonzero(look_up(window_hashes(words.letters, width), known)[1])
            firsts = np.searchsorted(words.starts, places, side="right") - 1
            lasts = np.searchsorted(words.starts, places + width) - 1
            yield from ((words.spans[a][0], words.spans[b][1]) for a, b in zip(firsts, lasts, strict=True))

    def _quoted(self, text: str) -> Iterator[Span]:
        """Yield what stands between quotation marks, if it is a short row or reply, or a rare phrase of a row."""
        for match in _QUOTED.finditer(text):
            group = match.lastindex or 0
            words = _Words(match[group])
            if self._ordinary.issuperset(words.words) and len(words.words) < 2:
                continue
            letters = words.letters
            if letters in self._public_texts or (len(letters) >= KEY and letters in self._public):
                continue
            is_whole = letters in self._short or letters in self._short_replies
            if is_whole or (
                KEY <= len(letters) < WINDOW and 0 < self._row_letters.count(letters) <= FEW_ROWS
            ):
                yield match.span(group)

    def _short_rows(self, words: _Words) -> Iterator[Span]:
        """Yield each run of words that is the whole of a cell too short for a window."""
        for first, word in enumerate(words.words):
            for last in range(first, min(first + LONGEST_SHORT, len(words.words))):
                letters = words.letters[words.starts[first] : words.starts[last + 1]]
                is_ordinary = last == first and (word in self._ordinary or word.isdigit())
                if len(letters) >= SHORTEST_WORD and letters in self._short and not is_ordinary:
                    is_figure = letters.isdigit() and len(letters) < 6  # Such as the score 0.125.
                    if not is_figure:
                        yield words.spans[first][0], words.spans[last][1]


def _identifiers(texts: Iterable[str]) -> Iterator[bytes]:
    """Yield dates, ids, longer numbers and mail addresses, whole and in their parts."""
    compounds = {match for text in texts for match in _COMPOUND.findall(text) if not match.isalpha()}
    for compound in (compound for compound in compounds if not _ROUND_NUMBER.fullmatch(compound)):
        for token in {compound, *re.split(r"[-_/.:@]", compound)}:
            letters = letters_of(token)
            if "@" in token or (could_be_identifier(letters) and not _ROUND_NUMBER.fullmatch(token)):
                yield letters


def _merged(spans: Iterable[Span], text: str) -> list[Span]:
    """Join the spans that overlap, or have only spaces between them."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and not text[merged[-1][1] : start].strip(" "):
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged
