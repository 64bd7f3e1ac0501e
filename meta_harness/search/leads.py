"""Checks on the `select` items whether a candidate that leads on the search items is really ahead.

The proposer has read the search items, so a gain on them may be a fit to those very items. All that it learns of
the check is `Candidate.lead`.
"""

import asyncio
from collections.abc import Sequence

from meta_harness.archive.score_table import cautious_table
from meta_harness.evaluation.session import Session, run_stage
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import Outage
from meta_harness.records.stage import Stage


class LeadChecker:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._archive = session.archive
        self._stage = Stage.selection(session.archive.tasks, session.settings.trials)
        self._lock = asyncio.Lock()

    async def check(self, candidates: Sequence[Candidate]) -> None:
        """Check each of the candidates that takes the lead, best first. A second call changes nothing."""
        if not self._archive.manifest.size("select"):
            return
        wanted = {candidate.id for candidate in candidates}
        async with self._lock:
            while pair := self._next_pair(wanted):
                await self._settle(*pair)

    def _next_pair(self, wanted: set[str]) -> tuple[Candidate, Candidate] | None:
        """Return the best unchecked candidate that ranks above the leader, and that leader."""
        ranked = self._archive.eligible()
        leader = next((c for c in ranked if c.lead == "held" or not c.iteration), None)
        above = ranked[: ranked.index(leader)] if leader else ranked
        challenger = next((c for c in above if c.id in wanted and not c.lead), None)
        leader = leader or self._archive.baseline()
        return (challenger, leader) if challenger and leader else None

    async def _settle(self, challenger: Candidate, leader: Candidate) -> None:
        await self._run([challenger, leader], self._stage)
        ours, theirs = (cautious_table(self._archive, c, self._stage).score for c in (challenger, leader))
        # A leader that may not win is only the baseline, so there is nobody to lose to.
        holds = not leader.meets(
            self._session.settings.winner
        ) or not self._archive.manifest.direction.is_better(theirs, ours)
        self._archive.save(challenger.model_copy(update={"lead": "held" if holds else "lost"}))
        outcome = "held" if holds else "did not hold"
        self._session.progress.say(
            f"The lead of {challenger.id} over {leader.id} {outcome} on the select items."
        )

    async def _run(self, pair: Sequence[Candidate], stage: Stage) -> None:
        try:
            await run_stage(self._session, pair, stage)
        except Outage:
            # An external proposer reads this error, and the outage's own words may quote a hidden item.
            raise Outage(
                f"Some select items of {pair[0].id} or {pair[1].id} could not be scored, and are tried again on "
                "`resume`. The reason is in their `select` traces, in the sweep's folder `private`."
            ) from None
