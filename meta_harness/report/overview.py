"""The tables of a sweep's candidates."""

from collections.abc import Sequence

from meta_harness.archive.item_table import one_line
from meta_harness.archive.reader import Archive
from meta_harness.records.candidate import Candidate
from meta_harness.records.events import oddity_in_words
from meta_harness.records.result import Result, SliceComparison, SliceScore
from meta_harness.records.stage import SEARCH
from meta_harness.report.tables import ReportTable

LONGEST_REASON, LONGEST_VALUE = 70, 40
ITEM_MEAN = "mean item score"
TOOL_COLUMNS = {
    "success": "success",
    "steps_per_item": "steps/item",
    "interventions_per_item": "interventions/item",
}


def _usd(amount: float | None) -> float | str:
    return "unknown" if amount is None else amount


def _tokens(amount: float | None) -> int | None:
    return None if amount is None else round(amount)


def _roles(candidate: Candidate, result: Result | None) -> list[str]:
    return [role for role in ("winner", "baseline") if getattr(result, role, None) == candidate.id]


def candidate_table(archive: Archive, listed: Sequence[Candidate]) -> ReportTable:
    result, goal = archive.result(), archive.goal
    frontier = {c.id for c in archive.frontier()}
    tool_columns = TOOL_COLUMNS if any(c.success is not None for c in listed) else {}
    rows = []
    for c in listed:
        notes = _roles(c, result)
        if c.id in frontier:
            notes.append("frontier")
        if c.status == "scored":
            notes += goal.remarks(c)
        notes += [oddity_in_words(what, count) for what, count in c.oddities.items()]
        if c.lost:
            cost = "" if c.lost.cost_share is None else f" at {c.lost.cost_share:.0%} of the cost"
            notes.append(f"{c.lost.difference.gain:+.2f}{cost} against {c.lost.rival} after {c.items} items")
        elif c.reason:
            notes.append(f"{c.reason[:LONGEST_REASON]}..." if len(c.reason) > LONGEST_REASON else c.reason)
        if c.missed_required:
            notes.append(f"misses {c.missed_required} required")
        figures = [c.score, _tokens(c.tokens_per_item), *(getattr(c, name) for name in tool_columns)]
        figures += [c.failed, c.calls, _usd(c.usd)]
        rows.append([c.id, c.status, *figures, ", ".join(notes)])
    columns = ["id", "status", "score", "tokens/item", *tool_columns.values()]
    columns += ["failed", "calls", "usd", "notes"]
    return ReportTable(columns, rows)


def frontier_table(archive: Archive, result: Result) -> ReportTable:
    names = dict.fromkeys(filter(None, (*result.frontier, result.winner, result.baseline)))
    rows = []
    for c in archive.ranked(map(archive.find, names)):
        held = result.heldout.get(c.id)
        costs = [_tokens(c.tokens_per_item), _usd(c.usd_per_item)]
        notes = _roles(c, result)
        if c.id not in result.frontier:
            notes.append("off the frontier")
        rows.append([c.id, c.score, held.score if held else None, *costs, ", ".join(notes)])
    return ReportTable(["id", "search", "heldout", "tokens/item", "usd/item", ""], rows)


def why_off_the_frontier(archive: Archive, result: Result) -> str:
    """Name the candidate that keeps the winner off the frontier. The text is empty if none does."""
    if not result.winner or result.winner in result.frontier:
        return ""
    winner, is_better = archive.find(result.winner), archive.manifest.direction.is_better
    frontier = map(archive.find, result.frontier)
    as_good = [c for c in frontier if not is_better(winner.score or 0, c.score or 0)]
    if not (rival := next((c.id for c in as_good if archive.cost(c) <= archive.cost(winner)), None)):
        return ""
    why = (
        f"The winner is off the frontier because {rival} scores at least as well on the search items, at no "
        "higher cost. Those figures alone do not choose the winner."
    )
    pick = archive.pick()
    if pick and pick.picked_on != SEARCH and {winner.id, rival} <= pick.finalists.keys():
        ours, theirs = pick.finalists[winner.id], pick.finalists[rival]
        why += f" When the finalists ran again, the winner scored {ours:.3f} and {rival} {theirs:.3f}."
    return why


def slice_score_table(slices: Sequence[SliceScore]) -> ReportTable:
    rows = [
        [s.split, _value(s), s.items, s.score, s.stderr, s.failed, ITEM_MEAN if s.is_item_mean else ""]
        for s in slices
    ]
    return ReportTable(["split", slices[0].column, "items", "score", "stderr", "failed", ""], rows)


def slice_comparison_table(slices: Sequence[SliceComparison]) -> ReportTable:
    rows = []
    for s in slices:
        interval = f"{s.interval[0]:+.3f} to {s.interval[1]:+.3f}" if s.interval else ""
        notes = [
            note for note, applies in (("clearly worse", s.is_worse), (ITEM_MEAN, s.is_item_mean)) if applies
        ]
        rows.append(
            [s.column, _value(s), s.items, s.score, s.against_score, s.gain, interval, ", ".join(notes)]
        )
    return ReportTable(["column", "value", "items", "score", "against", "gain", "95% interval", ""], rows)


def _value(found: SliceScore | SliceComparison) -> str:
    return one_line(found.value, LONGEST_VALUE)
