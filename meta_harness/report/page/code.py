"""Turns source and diffs into lines of tokens. The page colours them, so no markup is made from a harness's text."""

from difflib import SequenceMatcher
from functools import lru_cache
from itertools import groupby

from pygments.lexers import TextLexer, get_lexer_for_filename
from pygments.token import Token
from pygments.util import ClassNotFound

from meta_harness.records.base import Files
from meta_harness.report.inspection import source_text
from meta_harness.report.page.cache import Document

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
