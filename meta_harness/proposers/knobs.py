"""A proposer with no model: it tries other values for the options that a harness declares.

An option is a module-level line in harness.py such as `SHOTS: Literal[1, 2, 4, 8] = 4`. This is local
search from the best candidate so far, and the control that a coding agent has to beat.
"""

import ast
import codecs
import itertools
import json
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from meta_harness.archive.files import read_folder, write_folder
from meta_harness.archive.proposals import proposal_text
from meta_harness.proposers.base import Assignment
from meta_harness.records.base import Files, digest_files
from meta_harness.records.candidate import Candidate, Proposal
from meta_harness.records.errors import InputError
from meta_harness.records.settings import Settings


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


class Knobs:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._settings_of: dict[str, dict[str, object]] = {}
        self._tried: set[str] = set()

    def check(self, starting: Sequence[Proposal]) -> None:
        if not any(declared_options(proposal.files.get("harness.py", b"")) for proposal in starting):
            raise InputError(
                "proposer=knobs needs a starting harness that declares options, such as "
                "`SHOTS: Literal[1, 2, 4] = 2`. Add one, or add `--harness tunable`."
            )

    async def propose(self, assignment: Assignment) -> None:
        for candidate in assignment.ranked:
            if candidate.id not in self._settings_of:
                files = _files(assignment, candidate)
                self._settings_of[candidate.id] = {o.name: o.value for o in _options(files)}
                self._tried.add(digest_files(_changed(files, ())))
        untried = self._untried(assignment, random.Random(f"{self._settings.seed}/{assignment.iteration}"))
        for parent, files, change in itertools.islice(untried, self._settings.proposals):
            name = "-".join(f"{option.name}-{value}" for option, value in change).lower()
            steps = " and ".join(
                f"{option.name} from {option.value!r} to {value!r}" for option, value in change
            )
            folder = assignment.workspace.drafts / "".join(
                c if c.isalnum() or c in "-_" else "_" for c in name
            )
            while folder.exists():
                folder = folder.with_name(f"{folder.name}-again")
            write_folder(folder, {**files, "proposal.md": proposal_text(f"Change {steps}.", [parent.id])})

    def _untried(
        self, assignment: Assignment, rng: random.Random
    ) -> Iterator[tuple[Candidate, Files, Change]]:
        """The best candidate's neighbours, nearest first, and then the next best one's."""
        offered = set[str]()
        for parent in assignment.ranked:
            if parent.status not in ("scored", "stopped") or not self._settings_of[parent.id]:
                continue
            files = _files(assignment, parent)
            for change in self._changes(_options(files), rng):
                changed = _changed(files, change)
                if (key := digest_files(changed)) not in self._tried and key not in offered:
                    offered.add(key)
                    yield parent, changed, change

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


def _files(assignment: Assignment, candidate: Candidate) -> Files:
    return read_folder(assignment.workspace.view / "candidates" / candidate.id / "harness")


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
