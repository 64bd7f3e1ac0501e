"""Chooses which prefixes of a prompt to mark for the provider's prompt cache, and marks them in OpenAI's formats."""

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
NUMBERED_MODEL = re.compile(r"gpt-(\d)(?:\.(\d+))?(?!\d)")
FIRST_WITH_BREAKPOINTS = (5, 6)


def text_blocks(text: str, kind: str = "text") -> list[Json]:
    """Cut long text into blocks, by a rule that looks at that text alone.

    The prompt cache works on whole blocks, and a harness often sends its examples and its question as one string.
    """
    return [{"type": kind, "text": piece} for piece in TEXT_PIECE.findall(text)]


def text_if_plain(blocks: list[Json]) -> str | list[Json]:
    """Return the text of a single block that has no mark. Any other blocks are returned as they are."""
    is_plain = len(blocks) == 1 and blocks[0].keys() == {"type", "text"}
    return blocks[0]["text"] if is_plain else blocks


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


def takes_breakpoints(model: str) -> bool:
    """Whether the name is that of an OpenAI model that charges for writing to the cache."""
    found = NUMBERED_MODEL.search(model.lower())
    return bool(found and (int(found[1]), int(found[2] or 0)) >= FIRST_WITH_BREAKPOINTS)


def add_breakpoints(body: Json, cache: PrefixCache, call: int) -> None:
    """Mark the shared prefixes in a body of our own, in either of OpenAI's formats.

    Left alone, the model writes each whole prompt to the cache. Examples that are followed by a new question each
    time are then paid for at the higher rate in every call, and never read.
    """
    turns, kind = (body["input"], "input_text") if "input" in body else (body["messages"], "text")
    if len(body.get("instructions", "")) >= SHORTEST_CACHED:  # That field can hold no breakpoint.
        turns.insert(0, {"role": "developer", "content": body.pop("instructions")})
    tools = body.get("tools", [])
    blocks: list[Json] = [*tools, {"instructions": body.get("instructions")}]
    written = [
        turn for turn in turns if turn.get("role") in ("system", "developer", "user") and turn["content"]
    ]
    for turn in written:
        if isinstance(turn["content"], str):  # A turn with images is in parts already.
            turn["content"] = text_blocks(turn["content"], kind)
    for turn in turns:
        blocks += turn["content"] if any(turn is other for other in written) else [turn]
    marked = cache.choose(blocks, lambda block: block.get("type") == kind, call=call, will_continue=False)
    if tools and written and written[0]["role"] != "user":
        marked.append(written[0]["content"][-1])  # An agent's next conversation begins in the same way.
    for block in marked:
        block["prompt_cache_breakpoint"] = {"mode": "explicit"}
    for turn in written:
        turn["content"] = text_if_plain(turn["content"])
    # A tool loop reads what its last call wrote, so there the provider's own breakpoint at the end pays.
    if not tools:
        body["prompt_cache_options"] = {"mode": "explicit"}
