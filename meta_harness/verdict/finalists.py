"""Chooses the winner among the finalists, on items or trials that the search has not used."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from meta_harness.archive.reader import Archive
from meta_harness.archive.score_table import ScoreTable, cautious_table
from meta_harness.evaluation.session import Session, run_stage
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import CapReached
from meta_harness.records.stage import SEARCH, Stage
from meta_harness.stats.goal import Cheaper, Goal
from meta_harness.stats.selection import Alternative, best_finalist, cheaper_equal, final_gains, is_close
from meta_harness.verdict import reserve
from meta_harness.verdict.cheapest import best_prospect
from meta_harness.verdict.scoring_cost import can_gain_from_trials

SELECTION_TIME = 0.8
"""The share of `budget.seconds` by which the finalists must have been compared."""

Tables = Mapping[str, ScoreTable]


class Selection(NamedTuple):
    winner: str
    scores: dict[str, float]
    stage: str
    notes: tuple[str, ...] = ()


async def tables_on(session: Session, candidates: Sequence[Candidate], stage: Stage) -> Tables:
    """Score the candidates on whatever they lack of the stage, and return their tables by id."""
    archive = session.archive
    if lacking := [c for c in candidates if not ScoreTable.read(archive, c, stage).complete]:
        await run_stage(session, lacking, stage)
    return {c.id: cautious_table(archive, c, stage) for c in candidates}


def needs_more_trials(ours: ScoreTable, theirs: ScoreTable, goal: Goal) -> bool:
    """Whether two candidates are close although they differ on some items, so that noise may decide."""
    differ = any(ours.item_gains(theirs).values())
    return differ and is_close(goal.with_margin(ours.gain_over(theirs)))


async def choose_winner(session: Session, finalists: Sequence[Candidate], baseline: Candidate) -> Selection:
    """The best of many search scores is biased upwards, so the finalists run once more. They come best first."""
    archive, goal = session.archive, session.archive.goal
    if isinstance(goal, Cheaper):
        return await _choose_cheaper(session, goal, finalists, baseline)
    leader = archive.leader(finalists) or finalists[0]
    on_search = Selection(leader.id, {c.id: c.score or 0 for c in finalists}, SEARCH)
    if len(finalists) == 1:
        return on_search
    stage = Stage.selection(archive.tasks, session.settings.trials)
    keep_back = reserve.for_heldout(session, baseline, reserve.costliest_of(finalists))
    try:
        async with session.spending(keep_back, SELECTION_TIME):
            tables = await tables_on(session, finalists, stage)
    except CapReached as cap:
        chooser = "the last lead that held chose" if leader.lead else "the search score chose"
        return on_search._replace(notes=(f"{cap} left no room to run the finalists again; {chooser}.",))
    scores = {name: table.score for name, table in tables.items()}

    top = tables[_best(archive, tables)]
    close = [c for c in finalists if is_close(tables[c.id].gain_over(top))]
    is_open = any(needs_more_trials(tables[c.id], top, goal) for c in close)
    if is_open and can_gain_from_trials(session, leader, archive.next_iteration()):
        with suppress(CapReached):
            async with session.spending(keep_back, SELECTION_TIME):
                tables = await tables_on(session, close, stage.doubled())
            scores |= {name: table.score for name, table in tables.items()}

    selection = Selection(_best(archive, tables), scores, stage.name)
    return _counting_search(archive, selection, tables, baseline) if stage.name == "select" else selection


async def _choose_cheaper(
    session: Session, goal: Cheaper, finalists: Sequence[Candidate], baseline: Candidate
) -> Selection:
    """Each finalist is measured against the baseline, so that runs again too."""
    archive, stage = session.archive, Stage.selection(session.archive.tasks, session.settings.trials)
    saving = [c for c in finalists if goal.saving(c) > 0]
    finalists = saving if baseline.meets(session.settings.winner) else finalists
    compared = list({c.id: c for c in (*finalists, baseline)}.values())
    tables: Tables = {c.id: ScoreTable.on(archive, c, "search") for c in compared}
    picked_on, notes = SEARCH, []
    try:
        if finalists:
            keep_back = reserve.for_heldout(session, baseline, reserve.costliest_of(finalists))
            async with session.spending(keep_back, SELECTION_TIME):
                tables, picked_on = await tables_on(session, compared, stage), stage.name
    except CapReached as cap:
        notes.append(f"{cap} left no room to run the finalists again; the search items chose.")
    winner, remarks = best_prospect(archive, goal, finalists, tables)
    return Selection(winner, {name: t.score for name, t in tables.items()}, picked_on, (*notes, *remarks))


def _best(archive: Archive, tables: Tables) -> str:
    return max(tables, key=lambda name: archive.manifest.direction.oriented(tables[name].score))


def _counting_search(
    archive: Archive, selection: Selection, tables: Tables, baseline: Candidate
) -> Selection:
    """The select items may be few, so the search items count too. `selection` has the best on `select`."""
    top = selection.winner
    searched = {name: ScoreTable.on(archive, archive.find(name), "search") for name in tables}
    on_search = {name: table.gain_over(searched[top]) for name, table in searched.items()}
    on_select = {name: table.gain_over(tables[top]) for name, table in tables.items()}
    gains = final_gains(on_search, on_select)
    if (best := best_finalist(gains, top)) != top:
        note = (
            f"{best} was preferred to {top}, because it is ahead on the search and select items together: "
            f"{on_search[best].gain:+.3f} on search and {on_select[best].gain:+.3f} on select."
        )
        selection = selection._replace(winner=best, notes=(note,))
    return _preferring_cheaper(archive, selection, tables, gains, baseline)


def _preferring_cheaper(
    archive: Archive, selection: Selection, tables: Tables, gains: Mapping[str, float], baseline: Candidate
) -> Selection:
    """Only a finalist that beat the baseline on the search items is preferred, or there might be no gain to test."""
    best = archive.find(selection.winner)
    if not archive.cost(best):
        return selection

    def search_gain(candidate: Candidate) -> float:
        return archive.manifest.direction.gain(candidate.score or 0, baseline.score or 0)

    alternatives = {
        c.id: Alternative(
            on_select=tables[c.id].gain_over(tables[best.id]),
            loss=gains[best.id] - gains[c.id],
            cost_share=archive.cost(c) / archive.cost(best),
        )
        for c in map(archive.find, tables)
        if search_gain(c) > 0
    }
    if not (cheaper := cheaper_equal(alternatives, search_gain(best))):
        return selection
    unit = "dollars" if archive.manifest.cost_unit == "usd" else "tokens"
    note = (
        f"{cheaper} was preferred to {best.id}, because it uses {alternatives[cheaper].cost_share:.0%} of the {unit} "
        f"and the select items cannot tell them apart: it stood at {alternatives[cheaper].on_select}."
    )
    return selection._replace(winner=cheaper, notes=(*selection.notes, note))
