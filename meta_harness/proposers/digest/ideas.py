"""How the candidates compare: what each recent one fixed and broke, what none solves, and which to merge."""

from collections.abc import Mapping, Sequence

from meta_harness.archive.item_table import ItemChanges, ItemTable, item_changes, one_line
from meta_harness.archive.reader import Archive
from meta_harness.archive.search_results import item_name, item_scores, search_items
from meta_harness.records.calls import dollars
from meta_harness.records.candidate import Candidate, in_words_by_model
from meta_harness.records.plain import listed

RECENT, OLDER = 6, 24
"""The latest candidates are told in full, and so many before them in one line each."""
HYPOTHESIS, IDEA, REASON, MOST_NAMED = 400, 110, 300, 5
LEADS = {None: "", "held": "and its lead held", "lost": "but its lead did not hold"}
MOST_PARTNERS, MOST_UNSOLVED = 3, 12
FEWEST_ITEMS, LEAST_RATIO = 2, 0.4
"""A partner for a merge beats the leader on so many items, and on this share of the number that it loses."""


def ideas_text(archive: Archive, candidates: Sequence[Candidate]) -> str:
    """List the candidates, the latest first. Those that only tuned options are summed up in one line."""
    by_id = {candidate.id: candidate for candidate in candidates}
    latest = [c for c in reversed(candidates) if not c.tuned or c.lead]
    lines = [_in_full(archive, candidate, by_id) for candidate in latest[:RECENT]]
    lines += [_in_short(archive, candidate) for candidate in latest[RECENT : RECENT + OLDER]]
    if rest := len(candidates) - len(lines):
        lines.append(f"- {rest} more, which are older or only tuned options, are in archive/candidates.tsv.")
    return "\n".join(lines)


def standing(archive: Archive, candidate: Candidate) -> str:
    """Say how a candidate did, from its result.json and the baseline's alone."""
    facts = [str(candidate.status)]
    if candidate.score is not None:
        facts = [
            f"scored {candidate.score:.4g}",
            f"with {candidate.tokens_per_item or 0:.0f} tokens per item",
        ]
        if candidate.by_model:
            facts.append(
                f"costing {dollars(candidate.usd_per_item)} ({in_words_by_model(candidate.by_model)})"
            )
        facts += archive.goal.remarks(candidate)
    if candidate.failed:
        facts.append(f"{candidate.failed} of its items failed")
    return ", ".join(filter(None, [*facts, LEADS[candidate.lead]]))


def _in_short(archive: Archive, candidate: Candidate) -> str:
    return (
        f"- {candidate.id}: {standing(archive, candidate)}. {one_line(candidate.hypothesis, IDEA)}".rstrip()
    )


def _in_full(archive: Archive, candidate: Candidate, by_id: Mapping[str, Candidate]) -> str:
    lines = [
        f"- {candidate.id}: {standing(archive, candidate)}. {one_line(candidate.reason, REASON)}".rstrip(),
        one_line(candidate.hypothesis, HYPOTHESIS),
    ]
    if parent := next((by_id[name] for name in candidate.parents if name in by_id), None):
        lines.append(_against(archive, candidate, parent))
    return "\n  ".join(filter(None, lines))


def _against(archive: Archive, candidate: Candidate, parent: Candidate) -> str:
    facts = []
    if candidate.score is not None and parent.score is not None:
        facts.append(f"score {candidate.score - parent.score:+.3g}")
    ours, theirs = item_scores(archive, candidate), item_scores(archive, parent)
    changes = item_changes(ours, theirs, archive.item_direction)
    if changes.compared:
        facts.append(f"fixed {_named_items(archive, changes.better)}")
        facts.append(f"broke {_named_items(archive, changes.worse)}")
    return f"Against {parent.id}: {'; '.join(facts)}." if facts else f"Its parent is {parent.id}."


def _named_items(archive: Archive, numbers: Sequence[int], most: int = MOST_NAMED) -> str:
    """Count some items, and name the first few."""
    items = search_items(archive)
    names = [item_name(archive, *items[number]) for number in numbers]
    return f"{len(names)} ({listed(names, most)})" if names else "none"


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
            f"{_named_items(archive, unsolved, MOST_UNSOLVED)}."
        )
    lines += [
        f"- Worth merging with the leader: {other.id} is better on {_named_items(archive, changes.better)}, "
        f"and worse on {len(changes.worse)}."
        for other, changes in merge_partners(table, leader)
    ]
    return "\n".join(lines)
