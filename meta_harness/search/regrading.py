"""Brings a sweep that an older version of a scorer graded up to date, before anything more is scored."""

from meta_harness.archive.sheet import Sheet
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import CapReached, MetaHarnessError
from meta_harness.records.scorer_versions import current_version
from meta_harness.records.stage import Stage
from meta_harness.search.rig import Rig
from meta_harness.search.totals import with_totals


async def regrade_if_outdated(rig: Rig) -> None:
    """Grade every ranked candidate's recorded answers again, so that two versions are never ranked together.

    The new scores are appended to the traces. The sweep's figures change only at the end, all at once, so an
    interruption leaves them as the older version had them.
    """
    archive = rig.archive
    if not (outdated := archive.outdated_scorers()):
        return
    rig.progress.say(f"{outdated} The recorded answers are graded again, and the old scores are kept.")
    try:
        candidates = [await _regraded(rig, candidate) for candidate in archive.candidates()]
    except CapReached as cap:
        raise MetaHarnessError(f"{cap} leaves no room to grade the answers again. Raise it.") from None
    versions = {task.spec.name: current_version(task.spec) for task in archive.tasks}
    archive.change_scorer_versions(versions, candidates)


async def current_sheet(rig: Rig, candidate: Candidate, stage: Stage) -> Sheet:
    """The candidate's scores on a stage that it has run, under this release's scorers."""
    async with rig.run(candidate, stage) as run:
        await run.score_all()
    if run.unscored:
        raise run.outage()
    return run.sheet


async def _regraded(rig: Rig, candidate: Candidate) -> Candidate:
    if candidate.status == "stopped":
        # It lost a race under the older version, so it races again.
        return candidate.model_copy(update={"status": "incomplete", "reason": "", "lost": None})
    if candidate.status != "scored":
        return candidate
    sheet = await current_sheet(rig, candidate, Stage.on("search", rig.settings.trials))
    return with_totals(rig.archive, candidate, sheet)
