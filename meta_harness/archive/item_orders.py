"""Stores the order in which a candidate got the search items, where that followed from earlier results.

It is private, because it shows on which items candidates disagreed, and `feedback=scores` hides that.
"""

from meta_harness.archive import layout
from meta_harness.archive.files import damaged, read_record, record_bytes
from meta_harness.archive.reader import Archive
from meta_harness.archive.writer import Writer
from meta_harness.records.base import Record
from meta_harness.records.candidate import Candidate


class _ItemOrder(Record):
    items: list[int]
    """The items' numbers, which count through the search items of one task after another."""


def save_order(archive: Writer, candidate: Candidate, order: list[int]) -> None:
    archive.write(layout.item_order(candidate.id), record_bytes(_ItemOrder(items=order)))


def read_order(archive: Archive, candidate: Candidate) -> list[int] | None:
    """Return None for a candidate whose order follows from the seed alone."""
    if not (path := archive.path(layout.item_order(candidate.id))).exists():
        return None
    order = read_record(path, _ItemOrder).items
    if sorted(order) != list(range(archive.manifest.size("search"))):
        raise damaged(path, "it does not list each search item once")
    return order
