"""The parts of a task's data that a brief quotes, so that a proposer need not spend a turn on opening them."""

from functools import lru_cache
from itertools import islice

from meta_harness.archive.item_table import one_line
from meta_harness.records.resource import PASSAGES, Resource
from meta_harness.records.task import Task

FEWEST_ROWS, MOST_ROWS = 3, 12
CELL, SOME_ROWS = 300, 1200
"""The most characters of one input or target, and of all the quoted rows if there are more than the fewest."""
PASSAGES_SHOWN, PASSAGE = 2, 600
SMALL_TASK = 28_000
"""An agent would begin by reading this many characters. In its brief they take no turn, and are cached."""


def is_small_open_book(task: Task) -> bool:
    """Whether a task has passages, and they are short enough to be quoted whole with all of the train rows."""
    if not (passages := _passages(task)):
        return False
    rows = sum(len(item.input) + len(item.target or "") for item in task.splits["train"])
    return passages.path.stat().st_size + rows <= SMALL_TASK


def train_rows(task: Task, *, whole: bool = False) -> list[tuple[str, str]]:
    """Return the first inputs and targets. The shorter they are, the more there are."""
    rows: list[tuple[str, str]] = []
    length = 0
    for item in task.splits["train"]:
        row = (one_line(item.input, CELL), one_line(item.target or "", CELL))
        length += sum(map(len, row))
        if not whole and len(rows) >= FEWEST_ROWS and (length > SOME_ROWS or len(rows) == MOST_ROWS):
            break
        rows.append(row)
    return rows


def passages_text(task: Task, *, whole: bool = False) -> str:
    """Say how many passages an open-book task has and how long they are, and quote some or all of them."""
    passages = _passages(task)
    return _described(passages, whole) if passages else ""


@lru_cache(16)
def _described(passages: Resource, whole: bool) -> str:
    """This reads the whole file, which may be large. It is frozen, so once is enough for all briefs."""
    with passages.path.open(encoding="utf-8", errors="replace") as file:
        lengths = [len(line) for line in file]
        file.seek(0)
        quoted = [
            f"    {one_line(line, SMALL_TASK if whole else PASSAGE)}"
            for line in islice(file, None if whole else PASSAGES_SHOWN)
        ]
    if not lengths:
        return ""
    sizes = f"{sum(lengths) // len(lengths):,} characters on average and {max(lengths):,} at most"
    extent = "Those were all of the train rows, and this is the whole file" if whole else "It begins"
    return "\n".join([f"{PASSAGES} has {len(lengths):,} lines, of {sizes}. {extent}:", "", *quoted])


def _passages(task: Task) -> Resource | None:
    return next((resource for resource in task.resources if resource.name == PASSAGES), None)
