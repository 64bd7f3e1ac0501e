"""Chooses which prefixes of a prompt to mark for the provider's prompt cache."""

import hashlib
import json
import re
from collections import OrderedDict
from collections.abc import Callable, Sequence

from meta_harness.records.base import Json

TEXT_PIECE = re.compile(r".{2000,}?\S[^\S\n]*\n(?=.*?\S)|.+", re.DOTALL)
"""At least 2,000 characters up to the end of a line, or else all that is left."""
SHORTEST_CACHED = 2000
"""In characters. The provider does not cache a shorter prefix."""
PREFIXES_REMEMBERED = 50_000


def text_blocks(text: str, kind: str = "text") -> list[Json]:
    """Cut long text into blocks, by a rule that looks at that text alone.

    The prompt cache works on whole blocks, and a harness often sends its examples and its question as one string.
    """
    return [{"type": kind, "text": piece} for piece in TEXT_PIECE.findall(text)]


class PrefixCache:
    """Finds what a prompt shares with earlier ones.

    Writing to the cache costs extra, so a prefix is marked only once it has come up twice.
    """

    def __init__(self) -> None:
        self._first_call: OrderedDict[bytes, int] = OrderedDict()
        """By the hash of each prefix that has been seen, oldest first."""
        self._cached: set[bytes] = set()

    def choose(
        self, blocks: Sequence[Json], can_mark: Callable[[Json], bool], *, call: int, will_continue: bool
    ) -> list[Json]:
        """Return up to three of a request's blocks to mark. The blocks are given in the prompt's order.

        `call` is the same in each attempt at one call, so that a retry does not count as a second use.
        """
        prefix, length = hashlib.blake2b(digest_size=16), 0
        repeated: list[tuple[bytes, Json]] = []
        for block in blocks:
            text = json.dumps(block)
            prefix.update(text.encode())
            length += len(text)
            if length < SHORTEST_CACHED or not can_mark(block):
                continue
            key = prefix.digest()
            if self._first_call.setdefault(key, call) != call or (will_continue and block is blocks[-1]):
                repeated.append((key, block))
            self._first_call.move_to_end(key)
        to_read = [(key, block) for key, block in repeated if key in self._cached][-1:]
        to_write = repeated[-2:] if will_continue else repeated[-1:]
        self._cached.update(key for key, _ in to_write)
        while len(self._first_call) > PREFIXES_REMEMBERED:
            self._cached.discard(self._first_call.popitem(last=False)[0])
        return [block for _, block in to_read + to_write]
