"""What the table of items shows: items that nobody solves, and candidates that are worth merging."""

from collections.abc import Sequence

from meta_harness.archive.item_table import ItemChanges, ItemTable
from meta_harness.archive.reader import Archive
from meta_harness.archive.search_results import search_items
from meta_harness.proposers.digest.ideas import named_items
from meta_harness.records.candidate import Candidate

MOST_PARTNERS, MOST_UNSOLVED = 3, 12
FEWEST_ITEMS, LEAST_RATIO = 2, 0.4
"""A partner for a merge beats the leader on so many items, and on this share of the number that it loses."""


def merge_partners(table: ItemTable, leader: Candidate) -> list[tuple[Candidate, ItemChanges]]:
    """Return the candidates that are good at other items than the leader."""
    return [
        (other, changes)
        for other, changes in table.complements(leader)
        if changes.worse and len(changes.better) >= max(FEWEST_ITEMS, len(changes.worse) * LEAST_RATIO)
    ][:MOST_PARTNERS]


def items_text(archive: Archive, candidates: Sequence[Candidate], leader: Candidate) -> str:
    table, lines = ItemTable(archive, candidates), []
    if len(table.candidates) < 2:
        return ""
    # Where scores are continuous, no item may ever get the full score, and a list of all says nothing.
    if 0 < len(unsolved := table.unsolved()) < len(search_items(archive)):
        lines.append(
            f"- Solved by none of the {len(table.candidates)} candidates in archive/items.tsv: "
            f"{named_items(archive, unsolved, MOST_UNSOLVED)}."
        )
    lines += [
        f"- Worth merging with the leader: {other.id} is better on {named_items(archive, changes.better)}, "
        f"and worse on {len(changes.worse)}."
        for other, changes in merge_partners(table, leader)
    ]
    return "\n".join(lines)
