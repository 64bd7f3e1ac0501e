"""Runs several candidates through a stage side by side."""

from collections.abc import Sequence
from contextlib import AsyncExitStack

from meta_harness.evaluation.session import Session
from meta_harness.models.clients import ModelClient
from meta_harness.records.candidate import Candidate
from meta_harness.records.stage import Stage
from meta_harness.stats.racing import item_order
from meta_harness.workers.gathering import all_of


async def run_stage(
    session: Session, candidates: Sequence[Candidate], stage: Stage, client: ModelClient | None = None
) -> None:
    """Score item by item in a shuffled order, so that whatever a cap leaves is still a paired random sample.

    An unscored item ends the run, to be tried again on resume. If it fails again, the other items stand.
    """
    order = item_order(
        [len(stage.items_of(task)) for task in session.archive.tasks], session.settings.seed, 0
    )
    async with AsyncExitStack() as stack:
        runs = [
            await stack.enter_async_context(session.run(candidate, stage, client)) for candidate in candidates
        ]
        await all_of(run.learn() for run in runs if not run.table.complete)
        await all_of(run.score(number) for number in order for run in runs)
    for run in runs:
        if run.unscored and not run.stuck:
            raise run.outage()
