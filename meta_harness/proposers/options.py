"""The options that a harness declares, and the settings of them that are worth trying next.

An option is a module-level line in harness.py such as `SHOTS: Literal[1, 2, 4, 8] = 4`.
"""

import ast
import codecs
import itertools
import json
import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from meta_harness.records.base import Files, digest_files
from meta_harness.records.candidate import Candidate, Proposal


@dataclass(frozen=True)
class Option:
    name: str
    choices: tuple[object, ...]
    value: object
    span: tuple[int, int]
    """Where the value stands in the source, in bytes."""


Change = tuple[tuple[Option, object], ...]


def declared_options(source: bytes) -> list[Option]:
    # The parser counts columns after a byte order mark.
    mark = len(codecs.BOM_UTF8) if source.startswith(codecs.BOM_UTF8) else 0
    starts = [mark, *itertools.accumulate(map(len, source.splitlines(keepends=True)))]
    options = []
    with suppress(SyntaxError):
        for node in ast.parse(source).body:
            match node:
                case ast.AnnAssign(ast.Name(name), ast.Subscript(kind, choices), ast.expr() as value) if (
                    ast.unparse(kind).endswith("Literal") and isinstance(choices, ast.Tuple)
                ):
                    start = starts[value.lineno - 1] + value.col_offset
                    end = starts[(value.end_lineno or 0) - 1] + (value.end_col_offset or 0)
                    with suppress(ValueError):
                        options.append(
                            Option(name, ast.literal_eval(choices), ast.literal_eval(value), (start, end))
                        )
    return options


class OptionSearch:
    """A local search over declared options. It remembers the settings that it has seen or offered."""

    def __init__(self) -> None:
        self._settings_of: dict[str, dict[str, object]] = {}
        self._tried: set[str] = set()

    def learn(self, candidates: Iterable[Candidate], files_of: Callable[[Candidate], Files]) -> None:
        for candidate in candidates:
            if candidate.id not in self._settings_of:
                files = files_of(candidate)
                self._settings_of[candidate.id] = {option.name: option.value for option in _options(files)}
                self._tried.add(digest_files(_changed(files, ())))

    def has_options(self, candidate: Candidate) -> bool:
        return bool(self._settings_of[candidate.id])

    def neighbours(self, parent: Candidate, files: Files, rng: random.Random) -> Iterator[Proposal]:
        """Yield the untried settings that differ from the parent's in one option, and then in two."""
        for change in self._changes(_options(files), rng):
            changed = _changed(files, change)
            if (key := digest_files(changed)) not in self._tried:
                self._tried.add(key)
                yield Proposal(_name(change), changed, _hypothesis(change), (parent.id,))

    def _changes(self, options: list[Option], rng: random.Random) -> list[Change]:
        """Every option gets its turn before any gets another, and every value before any is repeated."""

        def variety(name: str) -> set[str]:
            return {repr(values[name]) for values in self._settings_of.values() if name in values}

        moves = [(option, value) for option in options for value in option.choices if value != option.value]
        rng.shuffle(moves)
        seen = {option.name: variety(option.name) for option in options}
        turns = {option.name: len(seen[option.name]) for option in options}
        places = []
        for option, value in sorted(moves, key=lambda move: repr(move[1]) in seen[move[0].name]):
            places.append(((repr(value) in seen[option.name], turns[option.name]), (option, value)))
            turns[option.name] += 1
        moves = [move for _, move in sorted(places, key=lambda place: place[0])]
        pairs: list[Change] = [(a, b) for a, b in itertools.combinations(moves, 2) if a[0] is not b[0]]
        return [(move,) for move in moves] + pairs


def _name(change: Change) -> str:
    name = "-".join(f"{option.name}-{value}" for option, value in change).lower()
    return "".join(letter if letter.isalnum() or letter in "-_" else "_" for letter in name)


def _hypothesis(change: Change) -> str:
    steps = (f"{option.name} from {option.value!r} to {value!r}" for option, value in change)
    return f"Change {' and '.join(steps)}."


def _options(files: Files) -> list[Option]:
    return declared_options(files.get("harness.py", b""))


def _changed(files: Files, change: Change) -> Files:
    """Every option is written out in one style, so equal settings give equal files."""
    source, wanted = files.get("harness.py", b""), {option.name: value for option, value in change}
    for option in reversed(declared_options(source)):
        value = wanted.get(option.name, option.value)
        text = json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
        source = source[: option.span[0]] + text.encode() + source[option.span[1] :]
    return {**files, "harness.py": source}
