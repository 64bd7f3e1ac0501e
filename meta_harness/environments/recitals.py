"""Finds the passages in which a simulated user recites its instructions word for word."""

import re
from itertools import accumulate

SHORTEST = 80
"""In bytes of letters and digits, which is about 18 English words. A name with a full address is shorter."""
WITHHELD = "[withheld]"
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")
_TO_BE_SAID = re.compile(r"<say>.*?</say>", re.S)


def without_recitals(text: str, instructions: str) -> str:
    """Replace each long passage of the instructions, whatever its case, spacing and punctuation.

    What the instructions put between `<say>` and `</say>` is meant to be said as it stands.
    """
    private = b"\n".join(_letters(part) for part in _TO_BE_SAID.split(instructions))
    words = list(_WORD.finditer(text))
    letters = [word[0].casefold().encode(errors="replace") for word in words]
    joined, starts = b"".join(letters), [0, *accumulate(map(len, letters))]
    spans: list[list[int]] = []
    end = 0
    for first in range(len(words)):
        while end <= len(words) and starts[end] - starts[first] < SHORTEST:
            end += 1
        if end <= len(words) and joined[starts[first] : starts[end]] in private:
            if spans and words[first].start() <= spans[-1][1]:
                spans[-1][1] = words[end - 1].end()
            else:
                spans.append([words[first].start(), words[end - 1].end()])
    for start, stop in reversed(spans):
        text = text[:start] + WITHHELD + text[stop:]
    # Instructions may be too short to hold a long passage.
    return WITHHELD if SHORTEST > len(private) >= SHORTEST // 2 and private in joined else text


def _letters(text: str) -> bytes:
    return "".join(_WORD.findall(text)).casefold().encode(errors="replace")
