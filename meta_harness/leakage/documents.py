"""Turns a harness's files into text that can be searched.

Compression, base64 and escapes are undone. The text is then reduced to its letters and digits, so that a copy
matches whatever its case, spacing and quoting.
"""

import base64
import binascii
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from meta_harness.leakage.unpacking import UNPACKED_BYTES, unpack
from meta_harness.records.base import Files

# Closing quotes are optional, or a file of unclosed strings would take quadratic time.
_PYTHON = re.compile(
    r"(?P<comment>#[^\n]*)"
    r'|"""(?:[^"\\]++|\\.|"(?!""))*+(?:""")?'
    r"|'''(?:[^'\\]++|\\.|'(?!''))*+(?:''')?"
    r'|"(?:[^"\\\n]++|\\.)*+"?'
    r"|'(?:[^'\\\n]++|\\.)*+'?",
    re.DOTALL,
)
_BEFORE_DOCSTRING = re.compile(r"(?:\A\s*|(?:[)\]\w]):[ \t]*\n\s*)r?\Z")
_BASE64 = re.compile(r"(?<![\w+/-])(?:[\w+/-]{60,}+[\"']?\n\s*b?[\"']?)*[\w+/-]{12,}+={0,2}", re.ASCII)
_ESCAPE = re.compile(r"\\(?:\\|u([0-9a-fA-F]{4})|([nrt]))")


@dataclass(frozen=True)
class Document:
    """One file's text, or the comments of one Python file."""

    path: str
    text: str
    is_commentary: bool
    """Comments, docstrings and notes explain a harness and are not meant to be read by it."""


def read_documents(files: Files) -> Iterator[Document]:
    """Yield the text of each file. A Python file gives two documents: its comments, and its code."""
    code = b"".join(content for path, content in files.items() if path.endswith(".py"))
    for path, content in sorted(files.items()):
        text = unpack(content).content.decode(errors="replace")
        if path.endswith(".py"):
            text, comments = _split_comments(text)
            yield Document(path, _unescape(comments), is_commentary=b"__doc__" not in code)
        name = path.rpartition("/")[2]
        is_note = name.endswith((".md", ".rst")) and name.encode(errors="replace") not in code
        yield Document(path, _unescape(_decode_base64(text)), is_commentary=is_note)


def strings_and_comments(source: str) -> list[tuple[int, int]]:
    """Return where each string literal and comment of Python code starts and ends."""
    return [token.span() for token in _PYTHON.finditer(source)]


def _split_comments(source: str) -> tuple[str, str]:
    """Return the code, and then its comments and docstrings. A parser is slow on big tables and fails on bad code."""
    code, comments, last = [], [], 0
    preceding = ""
    for token in _PYTHON.finditer(source):
        between = source[last : token.start()]
        preceding = (preceding + between)[-200:]
        last = token.end()
        is_docstring = token[0][:3] in ('"""', "'''") and _BEFORE_DOCSTRING.search(preceding)
        if token["comment"] or is_docstring:
            code.append(between)
            comments.append(token[0])
        else:
            code += (between, token[0])
            preceding = '""'
    return "".join(code) + source[last:], "\n".join(comments)


def _decode_base64(text: str) -> str:
    """Replace each run of base64 that holds text with that text, in place, so it stays beside its answer."""
    bytes_left = UNPACKED_BYTES

    def decode(run: re.Match[str]) -> str:
        nonlocal bytes_left
        letters = re.sub(r"[\"']?\n\s*(?:b?[\"'])?|=", "", run[0])
        try:
            content = unpack(base64.urlsafe_b64decode(letters + "=="), max(bytes_left, 1)).content
            bytes_left -= len(content)
            decoded = content.decode()
        except (binascii.Error, UnicodeDecodeError):
            return run[0]
        return decoded if "".join(decoded[:200].split()).isprintable() else run[0]

    return _BASE64.sub(decode, text)


def _unescape(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        if escape[1]:
            return chr(int(escape[1], 16))
        return "\n" if escape[2] else "\\"

    return _ESCAPE.sub(character, text)


_DROPPED = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_TO_SPACES = bytes.maketrans(_DROPPED, b" " * len(_DROPPED))
_WIDE_PUNCTUATION = re.compile(r"[^\x00-\x7f\w]+")
_APOSTROPHE = re.compile(r"'(?=(?:s|t|m|d|ve|re|ll)\b)")
_FIELD_ENDS = (b"\"'\n\t|", b"\"'\n\t|,:;=>")
"""Two ways to cut a file into fields, since a comma may end a field or be part of one."""


def letters_of(text: str) -> bytes:
    """Return the lower-case letters and digits in UTF-8, where a Chinese character counts as three letters."""
    return fold(text).translate(None, _DROPPED)


def fold(text: str) -> bytes:
    """Return the text in lower case and UTF-8, without apostrophes in words or punctuation outside ASCII."""
    return _APOSTROPHE.sub("", _WIDE_PUNCTUATION.sub(" ", text.casefold())).encode()


def words(folded: bytes) -> bytes:
    """Return the words with one space between and around them, so that `in` matches whole words only."""
    return b" %b " % b" ".join(folded.translate(_TO_SPACES).split())


@dataclass(frozen=True)
class FoldedText:
    """A document's text as `fold` gives it. It maps a place in its letters back to the text around that place."""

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
        # Each span is packed into one integer, so that sorting and dropping repeats are quick.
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
        """Return up to `reach` bytes before, and as many after, a span of `letters`."""
        first, last = int(self.places[start]), int(self.places[end - 1]) + 1
        return self.folded[max(first - reach, 0) : first], self.folded[last : last + reach]

    def _is_any(self, characters: bytes) -> NDArray[np.bool_]:
        """For each byte of the text, tell whether it is one of these characters."""
        table = bytearray(256)
        for character in characters:
            table[character] = 1
        return np.frombuffer(self.folded.translate(table), dtype=np.bool_)
