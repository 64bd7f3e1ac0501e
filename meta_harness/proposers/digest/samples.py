"""The parts of a task's data that a brief quotes, so that a proposer need not spend a turn on opening them."""

from meta_harness.archive.item_table import one_line
from meta_harness.records.resource import PASSAGES
from meta_harness.records.task import Task

FEWEST_ROWS, MOST_ROWS = 3, 12
CELL, ALL_ROWS = 300, 1200
"""The most characters of one input or target, and of all the rows if there are more than the fewest."""
PASSAGES_SHOWN, PASSAGE = 2, 600


def train_rows(task: Task) -> list[tuple[str, str]]:
    """Return the first inputs and targets. The shorter they are, the more there are."""
    rows: list[tuple[str, str]] = []
    length = 0
    for item in task.splits["train"][:MOST_ROWS]:
        row = (one_line(item.input, CELL), one_line(item.target or "", CELL))
        length += sum(map(len, row))
        if len(rows) >= FEWEST_ROWS and length > ALL_ROWS:
            break
        rows.append(row)
    return rows


def passages_text(task: Task) -> str:
    """Say how many passages an open-book task has and how long they are, and quote the first few."""
    resource = next((resource for resource in task.resources if resource.name == PASSAGES), None)
    if not resource:
        return ""
    lengths, first = [], []
    with resource.path.open(encoding="utf-8", errors="replace") as file:
        for line in file:
            lengths.append(len(line))
            if len(first) < PASSAGES_SHOWN:
                first.append(f"    {one_line(line, PASSAGE)}")
    if not lengths:
        return ""
    sizes = f"{sum(lengths) // len(lengths):,} characters on average and {max(lengths):,} at most"
    return "\n".join([f"{PASSAGES} has {len(lengths):,} lines, of {sizes}. It begins:", "", *first])
