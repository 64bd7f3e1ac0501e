"""A candidate's results on single search items, as far as a proposer may know them.

The digest in the brief, the table of items and the proposer's commands read traces through this module alone.
"""

from collections.abc import Callable, Collection, Mapping
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

from meta_harness.archive.reader import Archive
from meta_harness.archive.score_table import ScoreTable, numbered_items
from meta_harness.archive.trace import Slot, read_attempts
from meta_harness.archive.view import shows_traces
from meta_harness.records.candidate import Candidate
from meta_harness.records.events import Event
from meta_harness.records.stage import SEARCH, Stage
from meta_harness.records.task import Item

T = TypeVar("T")
MOST_REMEMBERED = 256


def remembered(function: Callable[[Archive, Candidate], T]) -> Callable[[Archive, Candidate], T]:
    """Cache a function of a candidate's traces. The key has its figures, which change whenever the traces do."""
    by_archive: WeakKeyDictionary[Archive, dict[object, T]] = WeakKeyDictionary()

    @wraps(function)
    def remembering(archive: Archive, candidate: Candidate) -> T:
        known = by_archive.setdefault(archive, {})
        key = (candidate.id, candidate.status, candidate.items, candidate.score, shows_traces(archive))
        value = known.pop(key) if key in known else function(archive, candidate)
        known[key] = value
        if len(known) > MOST_REMEMBERED:
            known.pop(next(iter(known)), None)
        return value

    return remembering


def has_results(archive: Archive, candidate: Candidate) -> bool:
    """Whether the candidate's scoring has ended with results on single items that a proposer may read."""
    return shows_traces(archive) and candidate.status in ("scored", "stopped")


def search_items(archive: Archive) -> list[tuple[str, Item]]:
    """List each search item with its task's name. An item's number is its place in this list."""
    return [(task.spec.name, item) for task, item in numbered_items(archive.tasks, Stage.on("search", 1))]


def item_name(archive: Archive, task: str, item: Item) -> str:
    """Items of different tasks can have the same id."""
    return f"{task}/{item.id}" if len(archive.tasks) > 1 else item.id


def search_table(archive: Archive, candidate: Candidate) -> ScoreTable:
    """The table has no rows if a proposer may not read them."""
    if not has_results(archive, candidate):
        return ScoreTable({}, len(search_items(archive)), archive.metric)
    return ScoreTable.on(archive, candidate, "search")


@remembered
def item_scores(archive: Archive, candidate: Candidate) -> Mapping[int, float]:
    """Return the candidate's score on each item that it ran, by the item's number."""
    rows = search_table(archive, candidate).rows
    return dict(zip(rows, archive.metric.item_scores(list(rows.values())), strict=True))


def attempts_at(
    archive: Archive, candidate: Candidate, task: str, items: Collection[str]
) -> dict[Slot, list[Event]]:
    """Return the events of some items, by item and trial. The rest of a large trace is not held in memory."""
    if not shows_traces(archive) or SEARCH not in archive.stages(candidate):
        return {}
    return read_attempts(archive.trace(candidate, task, SEARCH), items)
