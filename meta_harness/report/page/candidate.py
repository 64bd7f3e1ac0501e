"""The document of one candidate: how it differs from its parents, where it goes wrong, and what its proposer read.

Source and diffs become lines of tokens. The page colours them, so no markup is made from a harness's text.
"""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import groupby

from pygments.lexers import TextLexer, get_lexer_for_filename
from pygments.token import Token
from pygments.util import ClassNotFound

from meta_harness.archive.score_table import ScoreTable
from meta_harness.archive.source_diff import source_text
from meta_harness.archive.trace import read_events
from meta_harness.metrics.permission import MetricNotAllowed
from meta_harness.proposers.assistants.transcript import ALIAS
from meta_harness.records.base import Files
from meta_harness.records.candidate import Candidate, Difference
from meta_harness.records.events import ToolUsed
from meta_harness.report.page.cache import CachedArchive, Document
from meta_harness.report.page.items import is_target, preview

MOST_CONFUSIONS = 10
VERBS = {"read": "read", "grep": "searched", "glob": "listed"}
SHELLS = ("shell", "bash")
ARCHIVE_PATH = re.compile(r"\barchive/[\w./*?\[\]{},-]*")

MOST_BYTES = 300_000
"""The limit for one candidate's source, and for each of its diffs. A harness may be a whole repository."""
CONTEXT = 3
COLOURS = {
    "comment": (Token.Comment, Token.String.Doc),
    "keyword": (Token.Keyword, Token.Operator.Word, Token.Name.Tag, Token.Generic.Heading),
    "string": (Token.String,),
    "constant": (Token.Number, Token.Name.Builtin, Token.Name.Exception),
    "definition": (Token.Name.Function, Token.Name.Class, Token.Name.Decorator),
}
Line = list[tuple[str, str]]
"""Pairs of a colour and its text."""


def candidate_document(cached: CachedArchive, candidate: Candidate) -> Document:
    archive = cached.archive
    files, table = archive.harness(candidate), cached.table(candidate, cached.main_split)
    known = archive.candidate_ids()
    parents = [
        {
            "id": parent.id,
            "changes": changes(archive.harness(parent), files),
            "difference": _difference(table, cached.table(parent, cached.main_split)),
        }
        for parent in (archive.find(name) for name in candidate.parents if name in known)
    ]
    return {
        "files": listings(files),
        "parents": parents,
        "confusions": confusions(table),
        "looked_at": looked_at(cached, candidate.iteration),
    }


def _difference(ours: ScoreTable, theirs: ScoreTable) -> Difference | None:
    try:
        return ours.gain_over(theirs) if ours.pairs(theirs) else None
    except MetricNotAllowed:
        return None


def confusions(table: ScoreTable) -> list[Document]:
    """List the commonest pairs of a target and the answer given instead, with the numbers of their items."""
    mistakes: dict[tuple[str, str, str], dict[int, None]] = {}
    for number, row in table.rows.items():
        for trial in row.trials:
            if trial.target is None or trial.answer is None or trial.failure:
                continue
            if not table.metric.item_direction.passes(trial.score) and not is_target(trial.answer, row.item):
                mistakes.setdefault((row.task, trial.target, trial.answer.strip()), {})[number] = None
    commonest = sorted(mistakes.items(), key=lambda mistake: -len(mistake[1]))[:MOST_CONFUSIONS]
    return [
        {"task": task, "target": preview(target), "answer": preview(answer), "items": list(numbers)}
        for (task, target, answer), numbers in commonest
    ]


def looked_at(cached: CachedArchive, iteration: int) -> list[Document] | None:
    """Count the paths that the proposer read or named in a shell command. Return None if it left no transcript."""
    path = cached.archive.transcript(iteration)
    if not path.is_file():
        return None

    def count() -> list[Document]:
        looks = Counter(look for call in read_events(path, ToolUsed) for look in _looks(call))
        return [{"how": how, "path": where, "times": times} for (how, where), times in looks.items()]

    return cached.figures.recall(("looked at", iteration), [path], count)


def _looks(call: ToolUsed) -> Iterator[tuple[str, str]]:
    tool, given = call.name.lower(), call.arguments
    if tool in SHELLS:
        yield from (("shell", path) for path in ARCHIVE_PATH.findall(str(given.get("command", ""))))
    elif tool in VERBS:
        fallback = given.get("pattern") if tool == "glob" else None
        path = str(given.get("path") or given.get("file_path") or fallback or "archive")
        yield VERBS[tool], path.removeprefix(f"{ALIAS}/")


@lru_cache(maxsize=256)
def _colour(token: tuple[str, ...]) -> str:
    within = (name for name, kinds in COLOURS.items() if any(token[: len(kind)] == kind for kind in kinds))
    return next(within, "")


@lru_cache(maxsize=64)
def highlighted(name: str, content: bytes) -> list[Line]:
    if not content:
        return []
    try:
        lexer = get_lexer_for_filename(name, stripnl=False)
    except ClassNotFound:
        lexer = TextLexer(stripnl=False)
    lines: list[Line] = [[]]
    for colour, run in groupby(lexer.get_tokens(source_text(content)), lambda token: _colour(token[0])):
        for index, text in enumerate("".join(text for _, text in run).split("\n")):
            if index:
                lines.append([])
            if text:
                lines[-1].append((colour, text))
    return lines if lines[-1] else lines[:-1]


def _fitting(sizes: dict[str, int]) -> dict[str, bool]:
    """Put the files in the order to show them, and say whether each is within the limit."""
    bytes_left, fits = MOST_BYTES, {}
    for name in sorted(sizes, key=lambda name: (name != "harness.py", name)):
        fits[name] = sizes[name] <= bytes_left
        if fits[name]:
            bytes_left -= sizes[name]
    return fits


def listings(files: Files) -> list[Document]:
    return [
        {"name": name, "lines": highlighted(name, files[name]) if fits else None}
        for name, fits in _fitting({name: len(content) for name, content in files.items()}).items()
    ]


def changes(old: Files, new: Files) -> list[Document]:
    changed = [name for name in old.keys() | new.keys() if old.get(name) != new.get(name)]
    pairs = {name: (old.get(name, b""), new.get(name, b"")) for name in changed}
    return [
        {"name": name, "hunks": _hunks(*(highlighted(name, side) for side in pairs[name])) if fits else None}
        for name, fits in _fitting({name: max(map(len, pair)) for name, pair in pairs.items()}).items()
    ]


def _hunks(old: list[Line], new: list[Line]) -> list[list[tuple[int | None, int | None, Line]]]:
    """Give each line its number before and after. One that was added or removed has only one of them."""
    before, after = (["".join(text for _, text in line) for line in side] for side in (old, new))
    hunks = []
    for group in SequenceMatcher(None, before, after).get_grouped_opcodes(CONTEXT):
        rows: list[tuple[int | None, int | None, Line]] = []
        for kind, start, end, new_start, new_end in group:
            if kind == "equal":
                rows += [(start + n + 1, new_start + n + 1, new[new_start + n]) for n in range(end - start)]
            else:
                rows += [(n + 1, None, old[n]) for n in range(start, end)]
                rows += [(None, n + 1, new[n]) for n in range(new_start, new_end)]
        hunks.append(rows)
    return hunks
