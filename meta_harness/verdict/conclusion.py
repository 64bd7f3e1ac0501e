"""Ends a sweep: choose the winner, fix the choice, and only then open the held-out items."""

from meta_harness.archive.reader import Archive
from meta_harness.archive.score_table import ScoreTable
from meta_harness.evaluation.session import Session, run_stage
from meta_harness.records.base import digest
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import CapReached
from meta_harness.records.result import Pick, Result
from meta_harness.records.stage import Stage
from meta_harness.verdict import reserve
from meta_harness.verdict.controls import run_controls
from meta_harness.verdict.finalists import choose_winner
from meta_harness.verdict.regrading import regrade_if_outdated
from meta_harness.verdict.result import result_for


def current_basis(session: Session) -> str:
    """Hash the settings that can extend a finished sweep."""
    settings = session.settings
    # Stored results hold this hash, so a rule that they may not know counts only when it is turned off.
    stop = settings.stop.model_dump(exclude={"perfect"} if settings.stop.perfect else None)
    return digest(
        [settings.iterations, dict(settings.budget), stop, *session.archive.manifest.earlier_proposers]
    )


def _can_be_completed(session: Session, result: Result) -> bool:
    """Unscored items are always tried again. Items that the budget cut off are tried once it has changed."""
    return result.lacks == "unscored items" or bool(result.lacks and result.basis != current_basis(session))


def _unextended_result(session: Session) -> Result | None:
    result = session.archive.result()
    return result if result and result.basis == current_basis(session) else None


async def complete_interrupted(session: Session) -> None:
    """Once the held-out items are open, complete that verdict before any further search."""
    if not (pick := session.archive.pick()):
        return
    if not (result := session.archive.result_of(pick)):
        await verify(session, pick, pick.ended_by, pick.basis)
    elif _can_be_completed(session, result):
        await verify(session, pick, result.ended_by, result.basis)


async def standing_result(session: Session) -> Result | None:
    """Return the result, unless the settings now ask for more. A sweep with nothing left to do stays as it is."""
    if (result := _unextended_result(session)) and not _can_be_completed(session, result):
        return result
    await regrade_if_outdated(session)
    await complete_interrupted(session)
    return _unextended_result(session)


async def conclude(session: Session, ended_by: str) -> Result:
    """Pick the winner and verify it. The last pick stands if no candidate has been scored since."""
    archive = session.archive
    baseline = archive.baseline()
    finalists = reserve.finalists(archive)
    session.progress.say(f"The search ended on {ended_by}.")
    if not baseline or not finalists:
        return _save(session, _without_winner(baseline, ended_by), ended_by, current_basis(session))
    scored = tuple(c.id for c in archive.candidates() if c.status == "scored")
    pick = archive.pick()
    if not pick or pick.among != scored:
        selection = await choose_winner(session, finalists, baseline)
        pick = Pick(
            opening=pick.opening + 1 if pick else 1,
            winner=selection.winner,
            baseline=baseline.id,
            frontier=tuple(c.id for c in archive.frontier()),
            picked_on=selection.stage,
            finalists=selection.scores,
            among=scored,
            notes=(*selection.notes, *_notes_on_baseline(archive)),
            ended_by=ended_by,
            basis=current_basis(session),
        )
        archive.save_pick(pick)
    return await verify(session, pick, ended_by, current_basis(session))


def _without_winner(baseline: Candidate | None, ended_by: str) -> Result:
    why = (
        "No candidate meets the conditions on the winner" if baseline else "The baseline is not fully scored"
    )
    summary = f"{why}, so there is no winner. The search ended on {ended_by}; `resume` can extend it."
    return Result(baseline=baseline.id if baseline else None, summary=summary)


def _notes_on_baseline(archive: Archive) -> list[str]:
    if archive.manifest.baseline:
        return []
    return [
        f"The starting harness {c.id} was set aside, and might have been a stronger baseline: {c.reason}."
        for c in archive.candidates()
        if c.is_starting and c.status == "incomplete" and c.reason
    ]


async def verify_given(session: Session) -> Result:
    """Verify a transfer, where another sweep has made the choice. Its candidates are the baseline and the winner."""
    baseline, winner = session.archive.candidates()
    pick = session.archive.pick() or Pick(
        opening=1,
        winner=winner.id,
        baseline=baseline.id,
        frontier=(),
        picked_on="another sweep",
        finalists={},
        among=(),
        ended_by="transfer",
        basis=current_basis(session),
    )
    session.archive.save_pick(pick)
    return await verify(session, pick, pick.ended_by, current_basis(session))


async def verify(session: Session, pick: Pick, ended_by: str, basis: str) -> Result:
    """Open the held-out items. The winner and the baseline go first, so a cap cuts off the rest before them."""
    archive, stage = session.archive, Stage.on("heldout", session.settings.trials)
    pair = [archive.find(name) for name in dict.fromkeys((pick.winner, pick.baseline))]
    others = [archive.find(name) for name in pick.frontier if name not in (pick.winner, pick.baseline)]
    notes = []
    if archive.manifest.size("heldout"):
        try:
            async with session.spending():
                await run_stage(session, pair, stage)
            if others or session.settings.controls:
                _announce(session, pick)
            async with session.spending():
                await run_stage(session, others, stage)
        except CapReached as cap:
            notes.append(f"{cap} cut the held-out stage short; `resume` with a higher cap completes it.")
    lacks = None
    if not all(ScoreTable.read(archive, candidate, stage).complete for candidate in pair):
        lacks = "budget" if notes else "unscored items"
    controls = await run_controls(session, pair[0], pair[-1]) if session.settings.controls else ()
    result = result_for(archive, pick)
    result = result.model_copy(
        update={"controls": controls, "notes": (*notes, *result.notes), "lacks": lacks}
    )
    return _save(session, result, ended_by, basis)


def _announce(session: Session, pick: Pick) -> None:
    """The rest of the frontier and the controls cannot change the verdict, so it need not wait for them."""
    result = result_for(session.archive, pick)
    session.progress.say(f"The verdict is in: {result.verdict}. {result.summary}")


def _save(session: Session, result: Result, ended_by: str, basis: str) -> Result:
    stamp = {"spent": dict(session.ledger.spent), "scorer_versions": session.archive.manifest.scorer_versions}
    result = result.model_copy(update={"ended_by": ended_by, "basis": basis, **stamp})
    session.archive.history.update()
    session.archive.save_result(result)
    return result
