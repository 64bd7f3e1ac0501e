"""Turn rows into items."""

from collections.abc import Sequence

from meta_harness.records.errors import InputError
from meta_harness.records.task import Item
from meta_harness.scorers.base import Scorer
from meta_harness.tasks.cells import cell_json, cell_text
from meta_harness.tasks.chats import Chat, answered_chat
from meta_harness.tasks.definition import Definition
from meta_harness.tasks.formats.table import Row
from meta_harness.tasks.target_cells import right_answers

MOST_CELL_CHARACTERS = 1_000_000

_MARKED = ("yes", "y", "true", "1", "1.0", "x")
_UNMARKED = ("no", "n", "false", "0", "0.0", "")


def make_items(rows: Sequence[Row], definition: Definition, scorer: Scorer) -> list[Item]:
    """Items without ids, which depend on the split. A row of empty cells is a gap, not an item."""
    rows = filled(rows)
    if not definition.target:
        return [_item(row, [], definition) for row in rows]
    answers = right_answers([row.cells.get(definition.target) for row in rows], definition, scorer)
    return [_item(row, right, definition) for row, right in zip(rows, answers, strict=True)]


def filled(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if any(cell_text(cell).strip() for cell in row.cells.values())]


def _item(row: Row, answers: list[str], definition: Definition) -> Item:
    cells = {column: _cell(row, column) for column in definition.columns}
    for column in definition.input:
        chat = answered_chat(row.cells.get(column))
        if chat and _ends_in_the_answer(chat, answers):
            if not (chat.earlier_turns and chat.reply.strip()):
                raise InputError(f"{row.source}: the chat in {column!r} needs a question and then a reply.")
            cells[column] = cell_text(chat.earlier_turns)
            answers = answers or [chat.reply]
    inputs = [cells[column] for column in definition.input]
    for name, texts in ((definition.input[0], inputs), (definition.target, answers)):
        if texts and not any(text.strip() for text in texts):
            raise InputError(f"{row.source}: {name!r} is empty. Fill it in, or delete the row.")
    mark = cells[definition.must_pass].strip().lower() if definition.must_pass else ""
    if mark not in _MARKED + _UNMARKED:
        raise InputError(f"{row.source}: {definition.must_pass!r} is {mark!r}. Write yes, no or nothing.")
    return Item(
        id="",
        input=inputs[0] if len(inputs) == 1 else "\n".join(f"{c}: {cells[c]}" for c in definition.input),
        target=answers[0] if answers else None,
        accepted=tuple(answers[1:]),
        row={column: cell_json(value) for column, value in row.cells.items()},
        source=row.source,
        must_pass=mark in _MARKED,
    )


def _ends_in_the_answer(chat: Chat, answers: list[str]) -> bool:
    """Beside a target that says something else, such as a rating, the last turn is part of the problem."""
    return not answers or chat.reply.strip().casefold() in (answer.strip().casefold() for answer in answers)


def input_cells(item: Item) -> list[str]:
    """The cells that were joined to make the input. There are none if it is one column."""
    cells = ((column, cell_text(value)) for column, value in item.row.items())
    return [text for column, text in cells if text.strip() and f"\n{column}: {text}\n" in f"\n{item.input}\n"]


def _cell(row: Row, column: str) -> str:
    value = row.cells.get(column)
    if isinstance(value, bytes) or (isinstance(value, dict) and isinstance(value.get("bytes"), bytes)):
        raise InputError(f"{row.source}: {column!r} holds binary data, but inputs and targets are text.")
    text = cell_text(value)
    if len(text) > MOST_CELL_CHARACTERS:
        raise InputError(
            f"{row.source}: {column!r} has {len(text):,} characters; the limit is {MOST_CELL_CHARACTERS:,}. "
            "Shorten it, or delete the row."
        )
    return text
