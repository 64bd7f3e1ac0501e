"""Reads the cells of the target column into right answers."""

from collections.abc import Sequence
from decimal import Decimal

from meta_harness.scorers.base import ListKind, Scorer
from meta_harness.scorers.structures import read_list
from meta_harness.tasks.cells import NumberCell, cell_text
from meta_harness.tasks.chats import answered_chat
from meta_harness.tasks.definition import Definition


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


def right_answers(cells: Sequence[object], definition: Definition, scorer: Scorer) -> list[list[str]]:
    """Return, for each cell, its target and then any further answers that are accepted."""
    lists = lists_in(cells)
    if definition.list_target is None:
        entries_are_answers = _kind_of(lists) in scorer.answer_lists
    else:
        entries_are_answers = definition.list_target == "any"
    answers = []
    for cell, entries in zip(cells, lists, strict=True):
        texts = dict.fromkeys(_target_text(entry, scorer) for entry in entries or ())
        accepted = [text for text in texts if text.strip()]
        if entries is not None and entries_are_answers:
            answers.append(accepted or [""])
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
    if isinstance(cell, list) and (chat := answered_chat(cell)):
        return chat.reply
    text = cell_text(cell)
    return scorer.spell_number(text) if isinstance(cell, float | Decimal | NumberCell) else text
