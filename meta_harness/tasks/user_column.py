"""Takes each simulated user's instructions out of its row, so that nothing which shows a row can show them."""

from dataclasses import replace

from meta_harness.records.base import Json
from meta_harness.records.errors import InputError
from meta_harness.scorers.structures import read_structure
from meta_harness.tasks.formats.table import DataRow, cell_text, outer_column
from meta_harness.tasks.unplaced import UnplacedItem

SHORTEST_COPY = 30
"""Instructions of fewer characters may turn up in an input by chance."""


def with_user(item: UnplacedItem, row: DataRow, column: str, inputs: tuple[str, ...]) -> UnplacedItem:
    if not (instructions := cell_text(row.cells.get(column)).strip()):
        raise InputError(f"{row.source}: {column!r} is empty. Fill it in, or delete the row.")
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
