"""Turns rows into items, each with an input and its right answers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import cast

from pydantic import JsonValue

from meta_harness.records.base import Json
from meta_harness.records.errors import InputError
from meta_harness.records.plain import counted
from meta_harness.records.task import Split
from meta_harness.runtime.images import problem_with
from meta_harness.scorers.base import ListKind, Scorer
from meta_harness.scorers.structures import read_list, read_structure
from meta_harness.tasks.choices import Question, has_choices, lettered, read_questions
from meta_harness.tasks.definition import Definition
from meta_harness.tasks.formats.table import (
    Chat,
    DataRow,
    NumberCell,
    answered_chat,
    cell_json,
    cell_text,
    empty_cell,
    outer_column,
)
from meta_harness.tasks.item_tests import tests_of
from meta_harness.tasks.unplaced import AnyItem, UnplacedItem

MOST_CELL_CHARACTERS = 1_000_000

_MOST_ROWS_NAMED = 10
_ONLY_TEXT = frozenset({str})
_MARKED = ("yes", "y", "true", "1", "1.0", "x")
_UNMARKED = ("no", "n", "false", "0", "0.0", "")
SHORTEST_COPY = 30
"""Instructions of fewer characters may turn up in an input by chance."""


def make_items(rows: Sequence[DataRow], definition: Definition, scorer: Scorer) -> list[UnplacedItem]:
    """Return an item for each row that is not empty. The items get their ids when they are split."""
    return items_by_split({"train": rows}, definition, scorer)["train"]


def items_by_split(
    tables: Mapping[Split, Sequence[DataRow]], definition: Definition, scorer: Scorer
) -> dict[Split, list[UnplacedItem]]:
    tables = {split: without_empty_rows(rows) for split, rows in tables.items()}
    maker = _ItemMaker(definition, scorer)
    if not has_choices(definition):
        return {split: maker.items(rows) for split, rows in tables.items()}
    questions = iter(read_questions([row for rows in tables.values() for row in rows], definition))
    return {
        split: [maker.choice_item(row, next(questions)) for row in rows] for split, rows in tables.items()
    }


def without_empty_rows(rows: Sequence[DataRow]) -> list[DataRow]:
    return [row for row in rows if any(map(str.strip, map(cell_text, row.cells.values())))]


class _ItemMaker:
    def __init__(self, definition: Definition, scorer: Scorer) -> None:
        self._definition = definition
        self._scorer = scorer
        # The options are shown lettered, below the other inputs.
        self._inputs = [
            name for name in definition.input if name not in (*definition.choices, *definition.images)
        ]
        self._used = definition.used_columns

    def items(self, rows: Sequence[DataRow]) -> list[UnplacedItem]:
        if not (target := self._definition.target):
            return [self._item(row, []) for row in rows]
        answers = right_answers([row.cells.get(target) for row in rows], self._definition, self._scorer)
        empty = [row for row, right in zip(rows, answers, strict=True) if not "".join(right).strip()]
        if len(empty) > 1:
            raise _several_empty(empty, target)
        return list(map(self._item, rows, answers))

    def choice_item(self, row: DataRow, question: Question) -> UnplacedItem:
        item = self._item(row, list(question.right))
        shown = f"{item.input}\n{lettered(question.options)}" if self._definition.choices else item.input
        return replace(item, input=shown.lstrip("\n"), choices=question.options)

    def _item(self, row: DataRow, answers: list[str]) -> UnplacedItem:
        """This runs for every row of a large file, so what most tasks do not use is kept out of its way."""
        definition, cells = self._definition, row.cells
        is_plain = _ONLY_TEXT.issuperset(map(type, cells.values()))
        for column in self._used:
            _check_cell(row, column)
        inputs = list(map(cell_text, map(cells.get, self._inputs)))
        text = inputs[0] if len(inputs) == 1 else self._joined(inputs)
        if "{" in text:
            inputs, answers = self._without_replies(row, inputs, answers)
            text = self._joined(inputs)
        if definition.images:
            tags = [cell_text(cells.get(column)) for column in definition.images]
            inputs, text = inputs + tags, problem_with(tags, text)
        if inputs and not "".join(inputs).strip():
            raise empty_cell(row.source, definition.input[0])
        if answers and not "".join(answers).strip():
            raise empty_cell(row.source, definition.target)
        item = UnplacedItem(
            text,
            answers[0] if answers else None,
            tuple(answers[1:]),
            cast("dict[str, JsonValue]", cells)
            if is_plain
            else {name: cell_json(cell) for name, cell in cells.items()},
            row.source,
            _is_marked(row, definition.must_pass) if definition.must_pass else False,
            tests_of(row, definition.tests) if definition.tests else "",
        )
        return _with_user(item, row, definition.user, definition.input) if definition.user else item

    def _joined(self, inputs: Sequence[str]) -> str:
        return inputs[0] if len(inputs) == 1 else "\n".join(map("{}: {}".format, self._inputs, inputs))

    def _without_replies(
        self, row: DataRow, inputs: list[str], answers: list[str]
    ) -> tuple[list[str], list[str]]:
        """Take the last turn off each chat that ends in the answer. Return the inputs, and the right answers."""
        inputs = list(inputs)
        for place, column in enumerate(self._inputs):
            chat = answered_chat(row.cells.get(column))
            if chat and _ends_in_the_answer(chat, answers):
                if not (chat.earlier_turns and chat.reply.strip()):
                    raise InputError(
                        f"{row.source}: the chat in {column!r} needs a question and then a reply."
                    )
                inputs[place] = cell_text(chat.earlier_turns)
                answers = answers or [chat.reply]
        return inputs, answers


def _several_empty(rows: Sequence[DataRow], column: str) -> InputError:
    """The count is a lower bound, because the rows may be one split or a sample."""
    first, *others = (row.source for row in rows)
    file = first.rpartition(", ")[0] + ", "
    places = [source.removeprefix(file) for source in others[:_MOST_ROWS_NAMED]]
    if len(others) > _MOST_ROWS_NAMED:
        places.append("...")
    return InputError(
        f"{first}: {column!r} is empty, as it is in at least {counted(len(others), 'other row')} "
        f"({', '.join(places)}). Fill them in, or delete those rows."
    )


def _is_marked(row: DataRow, column: str) -> bool:
    mark = cell_text(row.cells.get(column)).strip().lower()
    if mark not in _MARKED + _UNMARKED:
        raise InputError(f"{row.source}: {column!r} is {mark!r}. Write yes, no or nothing.")
    return mark in _MARKED


def _ends_in_the_answer(chat: Chat, answers: list[str]) -> bool:
    """Whether a chat's last turn is the answer. Beside another target, such as a rating, it is part of the problem."""
    return not answers or chat.reply.strip().casefold() in (answer.strip().casefold() for answer in answers)


def input_cells(item: AnyItem) -> list[str]:
    """Return the cells that were joined to make the input. There are none if it is one column and no options."""
    cells = ((column, cell_text(value)) for column, value in item.row.items())
    shown = f"\n{item.input}\n"
    return [
        text
        for column, text in cells
        if text.strip()
        and (f"\n{column}: {text}\n" in shown or (item.choices and shown.startswith(f"\n{text}\nA. ")))
    ]


def _check_cell(row: DataRow, column: str) -> None:
    value = row.cells.get(column)
    if type(value) is str and len(value) <= MOST_CELL_CHARACTERS:
        return
    if isinstance(value, bytes) or (isinstance(value, dict) and isinstance(value.get("bytes"), bytes)):
        raise InputError(f"{row.source}: {column!r} holds binary data, but inputs and targets are text.")
    if (length := len(cell_text(value))) > MOST_CELL_CHARACTERS:
        raise InputError(
            f"{row.source}: {column!r} has {length:,} characters; the limit is {MOST_CELL_CHARACTERS:,}. "
            "Shorten it, or delete the row."
        )


def lists_in(cells: Sequence[object]) -> list[list[object] | None]:
    """Return the entries of each cell that is a flat list, and None for any other cell.

    A text such as `['a', 'b']`, which is how pandas saves a list, counts only if the whole column is like it.
    """
    texts = [cell.strip() for cell in cells if isinstance(cell, str)]
    are_lists = all(text.startswith("[") and read_list(text) is not None for text in texts)
    if len(texts) == len(cells) and not are_lists:
        return [None] * len(cells)
    return [_entries(cell, texts_are_lists=are_lists) for cell in cells]


def _entries(cell: object, *, texts_are_lists: bool) -> list[object] | None:
    if isinstance(cell, str) and texts_are_lists:
        is_quoted = "'" in cell or '"' in cell
        return [entry if is_quoted else NumberCell(entry) for entry in read_list(cell.strip()) or ()]
    if isinstance(cell, list) and not any(isinstance(entry, list | dict) for entry in cell):
        return cell
    return None


def right_answers(cells: Sequence[object], definition: Definition, scorer: Scorer) -> list[list[str]]:
    """Return, for each cell, its target and then any further answers that are accepted."""
    lists = lists_in(cells)
    if lists.count(None) == len(lists):
        return [[_target_text(cell, scorer)] for cell in cells]
    if definition.list_target is None:
        entries_are_answers = _kind_of(lists) in scorer.answer_lists
    else:
        entries_are_answers = definition.list_target == "any"
    answers = []
    for cell, entries in zip(cells, lists, strict=True):
        if entries is None:
            answers.append([_target_text(cell, scorer)])
            continue
        texts = dict.fromkeys(_target_text(entry, scorer) for entry in entries)
        accepted = [text for text in texts if text.strip()]
        if entries_are_answers:
            answers.append(accepted or [scorer.no_answer])
        elif scorer.runs_task_code and definition.list_target is None:
            # Only the task's own code knows what its list means, so it gets both the list and the entries.
            answers.append([_target_text(cell, scorer), *accepted])
        else:
            answers.append([_target_text(cell, scorer)])
    return answers


def _kind_of(lists: Sequence[list[object] | None]) -> ListKind:
    entries = [entry for entries in lists for entry in entries or ()]
    if any(type(entry) is str for entry in entries):
        return "texts"
    return "numerals" if any(isinstance(entry, NumberCell) for entry in entries) else "numbers"


def _target_text(cell: object, scorer: Scorer) -> str:
    if type(cell) is str:
        return cell
    if isinstance(cell, list) and (chat := answered_chat(cell)):
        return chat.reply
    text = cell_text(cell)
    return scorer.spell_number(text) if isinstance(cell, float | Decimal | NumberCell) else text


def _with_user(item: UnplacedItem, row: DataRow, column: str, inputs: tuple[str, ...]) -> UnplacedItem:
    """Take the simulated user's instructions out of the row, so that nothing which shows a row can show them."""
    if not (instructions := cell_text(row.cells.get(column)).strip()):
        raise empty_cell(row.source, column)
    is_copied = len(instructions) >= SHORTEST_COPY and any(
        instructions in text for text in (item.input, *item.right_answers)
    )
    if is_copied or outer_column(column, inputs):
        raise InputError(
            f"{row.source}: the input or the target holds the user's instructions in {column!r}, so harnesses "
            "would be shown them. Use the user's first message as the input, or leave `input:` out."
        )
    return replace(item, user=instructions, row=_without(item.row, column, instructions))


def _without(cells: Json, column: str, instructions: str) -> Json:
    """A dotted name's value is also inside its outer column, and is left out there too."""
    kept = {name: cell for name, cell in cells.items() if name != column}
    if outer := outer_column(column, list(kept)):
        cell = kept[outer]
        inner = read_structure(cell.strip()) if isinstance(cell, str) else cell
        kept[outer] = _without_value(inner, instructions)
    return kept


def _without_value(value: object, text: str) -> object:
    if isinstance(value, dict):
        return {k: _without_value(part, text) for k, part in value.items() if cell_text(part).strip() != text}
    if isinstance(value, list):
        return [_without_value(part, text) for part in value if cell_text(part).strip() != text]
    return value
