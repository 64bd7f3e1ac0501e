"""Find tables that are keyed by a date, an id or a number that only one input has."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from meta_harness.leakage.letters import Page, fold, words

SHORTEST = 4
REACH = 60
"""Bytes between a key and its answer: a row of a table."""
_COMPOUND = re.compile(rb"[0-9a-z]+(?:[-_/.:@][0-9a-z]+)*")
_JOINTS = b"-_/.:@"


class Identifiers:
    """Only tokens with a digit count. A rare word that points to a label is an honest keyword."""

    def __init__(self, inputs: Sequence[str], permitted: Sequence[str]) -> None:
        tokens = list(map(_tokens, inputs))
        counts = Counter(token for own in (*tokens, *map(_tokens, permitted)) for token in own)
        self._owners = {token: n for n, own in enumerate(tokens) for token in own if counts[token] == 1}
        self._lengths = list(set(map(len, self._owners)))

    def answered(self, page: Page, answers: Sequence[set[bytes]]) -> set[int]:
        """The inputs whose identifier is a field of its own, with their answer beside it."""
        keyed, answered = set[int](), set[int]()
        fields = page.fields
        for start, end in fields[np.isin(fields[:, 1] - fields[:, 0], self._lengths)].tolist():
            if (owner := self._owners.get(page.letters[start:end])) is not None:
                keyed.add(owner)
                for answer in answers[owner]:
                    if any(answer in words(side) for side in page.around(start, end, REACH + len(answer))):
                        answered.add(owner)
        # A calendar or a list of numbers holds many identifiers, and an answer beside a few by chance.
        return answered if 2 * len(answered) > len(keyed) else set()


def _tokens(text: str) -> set[bytes]:
    """Each compound such as `ord-10234`, and its parts, as letters."""
    compounds = [token for token in _COMPOUND.findall(fold(text)) if not token.isalpha()]
    parts = (part for compound in compounds for part in (compound, *words(compound).split()))
    tokens = (part.translate(None, _JOINTS) for part in parts)
    return {token for token in tokens if len(token) >= SHORTEST and not token.isalpha()}
