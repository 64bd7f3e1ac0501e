"""Find hashes of inputs in a file, by trying the usual ways to make them."""

import hashlib
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

SHORTEST = 6
"""Digits in the shortest truncated hash that is recognised."""

_TOKEN = re.compile(rb"(?<![0-9a-z.])(?:0x)?([0-9a-f]{%d,128})(?![0-9a-z])" % SHORTEST)
_SLICE = re.compile(rb"\[0?:(\d{2,3})\]")
_FORMS: tuple[Callable[[str], str], ...] = (
    str,
    str.strip,
    str.lower,
    lambda text: text.strip().lower(),
    lambda text: " ".join(text.split()),
    lambda text: " ".join(text.lower().split()),
    lambda text: " ".join(re.findall(r"\w+", text.lower())),
    lambda text: re.sub(r"\W+", "", text.lower()),
)


def _hexdigest(name: str, content: bytes) -> str:
    return hashlib.new(name, content, usedforsecurity=False).hexdigest()


_ALGORITHMS: tuple[Callable[[bytes], str], ...] = (
    *(partial(_hexdigest, name) for name in ("md5", "sha1", "sha256", "sha512", "blake2b")),
    lambda content: f"{zlib.crc32(content):08x}",
)


def slice_lengths(code: Iterable[bytes]) -> list[int]:
    """The first few `N` of any `[:N]` in the code, which may cut an input short before hashing it."""
    return list(dict.fromkeys(int(length) for source in code for length in _SLICE.findall(source)))[:3]


class Digests:
    """The hashes of the inputs, worked out when a file first holds anything that looks like one."""

    def __init__(self, inputs: Sequence[str]) -> None:
        self._inputs = inputs
        self._tables: dict[int | None, list[list[bytes]]] = {}

    def find(self, folded: bytes, slices: Sequence[int]) -> list[int]:
        """The inputs whose hashes are in the text, by the one recipe that explains most of them."""
        tokens: dict[bytes, list[bytes]] = {}
        chance = 0.0
        for token in set(_tokens(folded)):
            tokens.setdefault(token[:SHORTEST], []).append(token)
            chance += len(self._inputs) / 16 ** len(token)
        best: list[int] = []
        for length in (None, *slices) if tokens else ():
            for digests in self._table(length):
                found = [
                    number
                    for number, digest in enumerate(digests)
                    if (known := tokens.get(digest[:SHORTEST])) and digest.startswith(tuple(known))
                ]
                best = max(best, found, key=len)
        # A big file of numbers matches a few short hashes by chance.
        return best if len(best) > 100 * chance else []

    def _table(self, length: int | None) -> list[list[bytes]]:
        if length not in self._tables:
            forms = dict.fromkeys(
                tuple(form(text)[:length].encode(errors="replace") for text in self._inputs)
                for form in _FORMS
            )
            self._tables[length] = [
                [digest(content).encode() for content in form] for form in forms for digest in _ALGORITHMS
            ]
        return self._tables[length]


def _tokens(folded: bytes) -> Iterator[bytes]:
    """Each run of hex digits, and each decimal number also as hex."""
    for token in _TOKEN.findall(folded):
        yield token
        if token.isdigit():
            yield b"%08x" % int(token)
