"""`ctx.corpus`: solved problems, read from their file as they are asked for."""

import json
import os
from array import array
from collections.abc import Sequence
from itertools import accumulate
from typing import overload

from .context import Example

CORPUS = "corpus.jsonl"
"""The resource's name. Each line is an object with `input` and `target`."""


class Corpus(Sequence[Example]):
    """Holds eight bytes an example. Reads name their place, so threads and forked items can share the file."""

    def __init__(self, path: str) -> None:
        with open(path, "rb") as file:
            self._starts = array("q", accumulate(map(len, file), initial=0))
        self._descriptor = os.open(path, os.O_RDONLY)

    def __len__(self) -> int:
        return len(self._starts) - 1

    @overload
    def __getitem__(self, position: int) -> Example: ...

    @overload
    def __getitem__(self, position: slice) -> list[Example]: ...

    def __getitem__(self, position: int | slice) -> Example | list[Example]:
        if isinstance(position, slice):
            return [self[number] for number in range(len(self))[position]]
        number = range(len(self))[position]
        start, end = self._starts[number : number + 2]
        return Example(**json.loads(os.pread(self._descriptor, end - start, start)))

    def __repr__(self) -> str:
        return f"<corpus of {len(self)} examples>"
