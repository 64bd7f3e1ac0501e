"""Multiple-choice items: finds each row's options, letters them, and works out which one the target names."""

import re
from collections.abc import Sequence
from string import ascii_uppercase as LETTERS
from typing import NamedTuple, get_args

from meta_harness.records.base import digest
from meta_harness.records.errors import InputError
from meta_harness.scorers.choice import letter_in
from meta_harness.scorers.structures import read_list, read_structure
from meta_harness.tasks.definition import ChoiceTarget, Definition
from meta_harness.tasks.formats.table import DataRow, cell_text

SCORER = "choice"
_LEAST_ROWS_TO_SHUFFLE = 10
_OPTION_LINE = re.compile(r"^[ \t]*\(?([A-Za-z])[).:][ \t]+(\S.*)$", re.M)
_MEANINGS = {
    "letter": "letters",
    "index": "positions counted from 0",
    "index_from_1": "positions counted from 1",
    "text": "the options' texts",
}


class NoOptions(InputError):
    """The rows are no multiple-choice items: they lack options, or their targets name none."""


class Options(NamedTuple):
    texts: tuple[str, ...]
    names: tuple[str, ...]
    """What the data calls each option, in capitals."""


class Question(NamedTuple):
    options: tuple[str, ...]
    right: tuple[str, ...]
    """The letters of the right options."""


def lettered(options: Sequence[str]) -> str:
    return "\n".join(f"{letter}. {text}" for letter, text in zip(LETTERS, options, strict=False))


def has_choices(definition: Definition) -> bool:
    return bool(definition.choices) or definition.scorer == SCORER


def read_questions(rows: Sequence[DataRow], definition: Definition) -> list[Question]:
    """Return each row's question. Give the rows of all splits, since they have to be read in one way."""
    options = [_options(row, definition) for row in rows]
    if not definition.target:
        return [Question(each.texts, ()) for each in options]
    right = _right_options(rows, options, definition)
    is_always_one_place = len(rows) >= _LEAST_ROWS_TO_SHUFFLE and len(set(right)) == 1
    shuffles = bool(definition.choices) and (definition.target in definition.choices or is_always_one_place)
    questions = []
    for row, (texts, _), places in zip(rows, options, right, strict=True):
        order = list(range(len(texts)))
        if shuffles:  # Otherwise a harness could learn where the right option stands.
            asked = [cell_text(row.cells.get(column)) for column in definition.input]
            order = [n for _, n in sorted((digest([asked, text]), n) for n, text in enumerate(texts))]
        letters = tuple(LETTERS[order.index(place)] for place in places)
        questions.append(Question(tuple(texts[n] for n in order), letters))
    return questions


def _options(row: DataRow, definition: Definition) -> Options:
    columns = definition.choices
    if not columns:
        named = _written_in("\n".join(cell_text(row.cells.get(column)) for column in definition.input))
    elif len(columns) == 1:
        named = _listed(row.cells.get(columns[0]))
    else:
        named = list(zip(LETTERS + "?", (row.cells.get(column) for column in columns), strict=False))
    texts = [cell_text(text).strip() for _, text in named]
    while texts and not texts[-1]:  # Some rows have fewer options than there are columns.
        texts.pop()
    if len(texts) < 2:
        if columns:
            raise NoOptions(
                f'{row.source}: {columns[0]!r} does not give two or more options, as ["a", "b"] would.'
            )
        raise NoOptions(
            f"{row.source}: the input has no options on lines such as `(A) text`. Name the column of options "
            "with `init --choices`, or with `choices:` in task.yaml."
        )
    if len(texts) > len(LETTERS):
        raise NoOptions(f"{row.source} has over {len(LETTERS)} options. Use `scorer: exact` with the texts.")
    if "" in texts:
        raise NoOptions(
            f"{row.source}: option {LETTERS[texts.index('')]} is empty. Fill it in, or delete the row."
        )
    return Options(
        _without_own_letters(texts), tuple(name.strip().upper() for name, _ in named[: len(texts)])
    )


def _written_in(text: str) -> list[tuple[str, object]]:
    """Return the last run of lines that are lettered from A."""
    run: list[tuple[str, object]] = []
    for letter, option in _OPTION_LINE.findall(text):
        if letter.upper() == "A":
            run = []
        if letter.upper() == LETTERS[len(run) : len(run) + 1]:
            run.append((letter, option))
    return run


def _listed(cell: object) -> list[tuple[str, object]]:
    """Read a list of texts, a mapping from names to texts, or labels and texts as ARC has them."""
    if isinstance(cell, str):
        cell = read_list(cell.strip()) or read_structure(cell.strip())
    if isinstance(cell, dict) and isinstance(cell.get("text"), list):
        names = cell.get("label") or LETTERS + "?"
        return list(zip(map(cell_text, names), cell["text"], strict=False))
    if isinstance(cell, dict):
        return [(str(name), text) for name, text in cell.items()]
    if not isinstance(cell, list):
        return []
    return [
        (cell_text(entry.get("label", letter)), entry["text"])
        if isinstance(entry, dict) and "text" in entry
        else (letter, entry)
        for letter, entry in zip(LETTERS + "?", cell, strict=False)
    ]


def _without_own_letters(texts: Sequence[str]) -> tuple[str, ...]:
    """Options such as `A)21` and `B)22` would otherwise be lettered twice."""
    found = [
        re.match(rf"\(?{letter}[).:]\s*(\S.*)", text, re.S)
        for letter, text in zip(LETTERS, texts, strict=False)
    ]
    return tuple(match[1] for match in found if match) if all(found) else tuple(texts)


def _right_options(
    rows: Sequence[DataRow], options: Sequence[Options], definition: Definition
) -> list[tuple[int, ...]]:
    """Return the places of each row's right options, under the one reading of the targets that fits all rows."""
    column = definition.target or ""
    chosen = definition.choice_target or ("text" if column in definition.choices else None)
    targets = [cell_text(row.cells.get(column)).strip() for row in rows]
    readings = {
        way: [_places(target, each, way) for target, each in zip(targets, options, strict=True)]
        for way in ([chosen] if chosen else get_args(ChoiceTarget))
    }
    fitting = {way: places for way, places in readings.items() if all(places)}
    if not fitting:
        way = max(readings, key=lambda way: sum(map(bool, readings[way])))
        number = readings[way].index(())
        others = f" Other rows' targets are {_MEANINGS[way]}." if any(readings[way]) else ""
        raise NoOptions(
            f"{rows[number].source}: the target {targets[number][:60]!r} names none of the row's "
            f"{len(options[number].texts)} options.{others} Give a letter, a position or the option's text."
        )
    first, *rest = fitting
    if rival := next((way for way in rest if fitting[way] != fitting[first]), None):
        number = next(n for n, places in enumerate(fitting[first]) if places != fitting[rival][n])
        raise InputError(
            f"{rows[number].source}: the target {targets[number][:60]!r} could name two options, since the targets "
            f"may be {_MEANINGS[first]} or {_MEANINGS[rival]}. Say which with `init --choice-target {first}` or "
            f"`--choice-target {rival}`, or with `choice_target:` in task.yaml."
        )
    return fitting[first]


def _places(target: str, options: Options, way: ChoiceTarget) -> tuple[int, ...]:
    if way == "text":
        exact = tuple(n for n, text in enumerate(options.texts) if text == target)
        with_letter = re.fullmatch(r"\(?([A-Z])[).:]\s*(.*)", target, re.S)  # Such as `B) Paris`.
        return exact or tuple(
            n
            for n, text in enumerate(options.texts)
            if text.casefold() == target.casefold()
            or (with_letter and with_letter.groups() == (LETTERS[n], text))
        )
    if way == "letter":
        name = letter_in(target) or target.upper()
        is_own_name = name in options.names
        place = options.names.index(name) if is_own_name else LETTERS.find(letter_in(target) or "?")
    else:
        number = re.fullmatch(r"([0-9]{1,2})(?:\.0)?", target)
        place = int(number[1]) - (way == "index_from_1") if number else -1
    return (place,) if 0 <= place < len(options.texts) else ()
