"""Reads the cells of the target column into right answers."""

from collections.abc import Sequence
from decimal import Decimal

from meta_harness.scorers.structures import read_list
from meta_harness.tasks.cells import NumberCell, cell_text
from meta_harness.tasks.chats import answered_chat
from meta_harness.tasks.definition import Definition

_SCORERS_OF_ONE_ANSWER = ("exact", "number", "math", "judge")


def lists_in(cells: Sequence[object]) -> list[list[object] | None]:
    """The entries of each cell that is a flat list, and None for any other cell.

    A text such as `['a', 'b']`, which is how pandas saves a list, counts only if the whole column is like it.
    """
    texts = [cell.strip() for cell in cells if isinstance(cell, str)]
    are_lists = all(text.startswith("[") and read_list(text) is not None for text in texts)
    return [_entries(cell, texts_are_lists=are_lists) for cell in cells]


def _entries(cell: object, *, texts_are_lists: bool) -> list[object] | None:
    if isinstance(cell, str) and texts_are_lists:
        is_quoted = "'" in cell or '"' in cell
        return [entry if is_quoted else NumberCell(entry) for entry in read_list(cell.strip()) or ()]
    if isinstance(cell, list) and not any(isinstance(entry, list | dict) for entry in cell):
        return cell
    return None


def right_answers(cells: Sequence[object], definition: Definition) -> list[list[str]]:
    """For each cell, its target and then any further answers that are accepted."""
    lists = lists_in(cells)
    entries_are_answers = _entries_are_answers(lists, definition)
    is_for_own_scorer = definition.scorer not in (*_SCORERS_OF_ONE_ANSWER, "label_set")
    answers = []
    for cell, entries in zip(cells, lists, strict=True):
        texts = dict.fromkeys(_text(entry, definition) for entry in entries or ())
        accepted = [text for text in texts if text.strip()]
        if entries is not None and entries_are_answers:
            answers.append(accepted or [""])
        elif is_for_own_scorer and definition.list_target is None:
            # Only the user's scorer knows what its list means, so it gets both the list and the entries.
            answers.append([_text(cell, definition), *accepted])
        else:
            answers.append([_text(cell, definition)])
    return answers


def _entries_are_answers(lists: Sequence[list[object] | None], definition: Definition) -> bool:
    if definition.list_target is not None:
        return definition.list_target == "any"
    if definition.scorer not in _SCORERS_OF_ONE_ANSWER:
        return False
    entries = [entry for entries in lists for entry in entries or ()]
    if definition.scorer == "number" or any(type(entry) is str for entry in entries):
        return True
    # Numbers in brackets may be one answer: a sorted list under `exact`, or in a text, an interval.
    return definition.scorer != "exact" and not any(isinstance(entry, NumberCell) for entry in entries)


def _text(cell: object, definition: Definition) -> str:
    """A number that the file stores as a number is written with the task's decimal mark."""
    if isinstance(cell, list) and (chat := answered_chat(cell)):
        return chat.reply
    text = cell_text(cell)
    if isinstance(cell, float | Decimal | NumberCell) and definition.scorer_options.get("decimal") == ",":
        return text.replace(".", ",")
    return text
