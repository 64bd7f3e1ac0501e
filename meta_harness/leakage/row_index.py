"""The rows that a scan looks for, indexed by their text, by their hashes and by the identifiers in them."""

import hashlib
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial

import numpy as np

from meta_harness.leakage.copies import CopyIndex
from meta_harness.leakage.documents import FoldedText, fold, letters_of, words
from meta_harness.records.task import Split, Task

ANSWER_CHARACTERS = 100
"""A long answer is recognised by its start."""


class RowIndex:
    """The distinct items of the `wanted` splits, each known by its number in `items`.

    An input that is also in a `permitted` split is left out, since a harness may hold those.
    """

    def __init__(self, tasks: Sequence[Task], wanted: Sequence[Split], permitted: Sequence[Split]) -> None:
        texts = [""]
        for task in tasks:
            texts += (task.spec.description, *task.spec.labels)
            for split in permitted:
                texts += (text for item in task.splits[split] for text in (item.input, *item.right_answers))
        allowed = dict.fromkeys(map(letters_of, dict.fromkeys(texts)))
        distinct = {
            letters: (place, item)
            for place, task in enumerate(tasks)
            for split in wanted
            for item in task.splits[split]
            if (letters := letters_of(item.input)) not in allowed
        }
        self._tasks = [place for place, _ in distinct.values()]
        self.items = [item for _, item in distinct.values()]
        self.inputs = CopyIndex(list(distinct), list(allowed))
        self.digests = HashIndex([item.input for item in self.items])
        self.identifiers = IdentifierIndex(
            [item.input for item in self.items], distinct, list(dict.fromkeys(texts))
        )

    def share(self, numbers: Iterable[int]) -> float:
        """Return the largest share of any one task that these items make up, so a big task hides no small one."""
        sizes, found = Counter(self._tasks), Counter(self._tasks[number] for number in numbers)
        return max((count / sizes[task] for task, count in found.items()), default=0.0)

    def is_main_line(self, number: int, letters: bytes) -> bool:
        """Whether the letters are an item's input, or a long line of it such as `name: value`, with or without
        the name.

        A data file holds an input of several columns as separate cells.
        """
        text = self.items[number].input
        lines = {text, *text.splitlines(), *(line.partition(":")[2] for line in text.splitlines())}
        return len(letters) >= len(letters_of(text)) / 4 and letters in map(letters_of, lines)

    @cached_property
    def answers(self) -> list[set[bytes]]:
        """For each item, the ways to write its answer, as `words` gives them. An item with no target has none."""
        return [set().union(*map(_spellings, item.right_answers)) for item in self.items]


def _spellings(target: str) -> set[bytes]:
    """Return the target, its last line (a worked solution ends in the answer) and each label of a set."""
    last_line = target.strip().rpartition("\n")[2]
    parts = {target, last_line, last_line.replace(",", ""), *last_line.rpartition(":")[2].split(";")}
    spellings = (words(fold(part[:ANSWER_CHARACTERS])) for part in parts)
    return {spelling for spelling in spellings if spelling.strip()}


SHORTEST_HASH = 6
"""The number of digits in the shortest truncated hash that is recognised."""

_HASH_TOKEN = re.compile(rb"(?<![0-9a-z.])(?:0x)?([0-9a-f]{%d,128})(?![0-9a-z])" % SHORTEST_HASH)
_SLICE = re.compile(rb"\[0?:(\d{2,3})\]")
_NORMALIZATIONS: tuple[Callable[[str], str], ...] = (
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
    """Return the first few `N` of any `[:N]` in the code, which may cut an input short before hashing it."""
    return list(dict.fromkeys(int(length) for source in code for length in _SLICE.findall(source)))[:3]


class HashIndex:
    """Finds hashes of inputs, by trying the usual ways to make them. They are computed when first needed."""

    def __init__(self, inputs: Sequence[str]) -> None:
        self._inputs = inputs
        self._tables: dict[int | None, list[list[bytes]]] = {}

    def find(self, folded: bytes, slices: Sequence[int]) -> list[int]:
        """Return the inputs whose hashes are in the text, by the one way of hashing that explains most of them."""
        tokens: dict[bytes, list[bytes]] = {}
        expected_by_chance = 0.0
        for token in set(_hash_tokens(folded)):
            tokens.setdefault(token[:SHORTEST_HASH], []).append(token)
            expected_by_chance += len(self._inputs) / 16 ** len(token)
        if not tokens:
            return []
        best: list[int] = []
        for length in (None, *slices):
            for digests in self._table(length):
                found = [
                    number
                    for number, digest in enumerate(digests)
                    if (known := tokens.get(digest[:SHORTEST_HASH])) and digest.startswith(tuple(known))
                ]
                best = max(best, found, key=len)
        # A big file of numbers matches a few short hashes by chance.
        return best if len(best) > 100 * expected_by_chance else []

    def _table(self, length: int | None) -> list[list[bytes]]:
        """Return the hashes of all inputs, cut to `length`, for each normalization and algorithm."""
        if length not in self._tables:
            forms = dict.fromkeys(
                tuple(form(text)[:length].encode(errors="replace") for text in self._inputs)
                for form in _NORMALIZATIONS
            )
            self._tables[length] = [
                [digest(content).encode() for content in form] for form in forms for digest in _ALGORITHMS
            ]
        return self._tables[length]


def _hash_tokens(folded: bytes) -> Iterator[bytes]:
    """Yield each run of hex digits, and each decimal number also as hex."""
    for token in _HASH_TOKEN.findall(folded):
        yield token
        if token.isdigit():
            yield b"%08x" % int(token)


SHORTEST_IDENTIFIER = 4
ANSWER_DISTANCE = 60
"""The most bytes between a key and its answer, which is about one row of a table."""
FEW_FIELDS, FEW_LETTERS = 500, 2_000_000
"""Up to these sizes of a document and of the inputs, searching the inputs for each field is quick."""
_COMPOUND = re.compile(rb"[0-9a-z]+(?:[-_/.:@][0-9a-z]+)*")
_CONNECTORS = b"-_/.:@"


class IdentifierIndex:
    """Finds tables that are keyed by a date, an id or a number that only one input has.

    Only tokens with a digit count. A rare word that points to a label is an honest keyword.
    """

    def __init__(self, inputs: Sequence[str], letters: Iterable[bytes], permitted: Sequence[str]) -> None:
        """`letters` are those of the inputs."""
        self._inputs, self._permitted = inputs, permitted
        self._letters = b"\n".join(letters)

    @cached_property
    def _owners(self) -> dict[bytes, int]:
        tokens = list(map(_identifiers_in, self._inputs))
        counts = Counter(token for own in (*tokens, *map(_identifiers_in, self._permitted)) for token in own)
        return {token: n for n, own in enumerate(tokens) for token in own if counts[token] == 1}

    @cached_property
    def _lengths(self) -> list[int]:
        return list(set(map(len, self._owners)))

    def _may_be_in(self, content: FoldedText) -> bool:
        """A quick look at a short document, which most often shows that the index need not be built."""
        if len(content.fields) > FEW_FIELDS or len(self._letters) > FEW_LETTERS:
            return True
        fields = (content.letters[start:end] for start, end in content.fields.tolist())
        return any(could_be_identifier(field) and field in self._letters for field in fields)

    def answered(self, content: FoldedText, answers: Sequence[set[bytes]]) -> set[int]:
        """Return the inputs whose identifier is a field of its own, with their answer beside it."""
        if not self._may_be_in(content):
            return set()
        keyed, answered = set[int](), set[int]()
        fields = content.fields
        for start, end in fields[np.isin(fields[:, 1] - fields[:, 0], self._lengths)].tolist():
            if (owner := self._owners.get(content.letters[start:end])) is not None:
                keyed.add(owner)
                for answer in answers[owner]:
                    if any(
                        answer in words(side)
                        for side in content.around(start, end, ANSWER_DISTANCE + len(answer))
                    ):
                        answered.add(owner)
        # A calendar or a list of numbers holds many identifiers, and an answer beside a few by chance.
        return answered if 2 * len(answered) > len(keyed) else set()


def _identifiers_in(text: str) -> set[bytes]:
    """Return the letters and digits of each compound such as `ord-10234`, and of each of its parts."""
    compounds = [token for token in _COMPOUND.findall(fold(text)) if not token.isalpha()]
    tokens = set(words(b" ".join(compounds)).split())
    tokens.update(compound.translate(None, _CONNECTORS) for compound in compounds if not compound.isalnum())
    return set(filter(could_be_identifier, tokens))


def could_be_identifier(letters: bytes) -> bool:
    return len(letters) >= SHORTEST_IDENTIFIER and not letters.isalpha()
