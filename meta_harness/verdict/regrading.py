"""Brings a sweep that an older version of a scorer graded up to date, before anything more is scored."""

from meta_harness.archive.score_table import ScoreTable, with_totals
from meta_harness.evaluation.session import Session
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import CapReached, MetaHarnessError
from meta_harness.records.stage import Stage
from meta_harness.scorers.registry import current_version, outdated_scorers


async def regrade_if_outdated(session: Session) -> None:
    """Grade every ranked candidate's recorded answers again, so that two versions are never ranked together.

    The new scores are appended to the traces. The sweep's figures change only at the end, all at once, so an
    interruption leaves them as the older version had them.
    """
    archive = session.archive
    if not (outdated := outdated_scorers(archive)):
        return
    session.progress.say(f"{outdated} The recorded answers are graded again, and the old scores are kept.")
    try:
        candidates = [await _regraded(session, candidate) for candidate in archive.candidates()]
    except CapReached as cap:
        raise MetaHarnessError(f"{cap} leaves no room to grade the answers again. Raise it.") from None
    versions = {task.spec.name: current_version(task.spec) for task in archive.tasks}
    archive.change_scorer_versions(versions, candidates)


async def current_table(session: Session, candidate: Candidate, stage: Stage) -> ScoreTable:
    """Return the candidate's scores on a stage that it has run, under this release's scorers."""
    async with session.run(candidate, stage) as run:
        await run.score_all()
    if run.unscored:
        raise run.outage()
    return run.table


async def _regraded(session: Session, candidate: Candidate) -> Candidate:
    if candidate.status == "stopped":
        # It lost a race under the older version, so it races again.
        return candidate.model_copy(update={"status": "incomplete", "reason": "", "lost": None})
    if candidate.status != "scored":
        return candidate
    table = await current_table(session, candidate, Stage.on("search", session.settings.trials))
    # Its lead was decided under the older version too, so it is checked again.
    return with_totals(session.archive, candidate.model_copy(update={"lead": None}), table)
