"""Checks on the `select` items whether a candidate that leads on the search items is really ahead.

The proposer has read the search items, so a gain on them may be a fit to those very items. All that it learns of
the check is `Candidate.lead`.
"""

import asyncio
from collections.abc import Sequence

from meta_harness.archive.score_table import ScoreTable
from meta_harness.evaluation.session import Session
from meta_harness.records.candidate import Candidate, Difference, Lead
from meta_harness.records.errors import Outage
from meta_harness.records.stage import Stage
from meta_harness.stats.goal import Goal
from meta_harness.stats.selection import is_close, lead_holds
from meta_harness.verdict.finalists import needs_more_trials, tables_on
from meta_harness.verdict.scoring_cost import can_gain_from_trials, can_spare_trials


class LeadChecker:
    """The leader is the best candidate whose lead has held, or else the best starting harness.

    A challenger ranks above it on the search items, and its lead is then held or lost. Where scoring is cheap, a
    close contender below it is checked too, so that a leader that was lucky, or fits the search items, cannot keep
    a better candidate out. A contender that fails never had a lead, and stays unmarked.

    With `goal=cheaper`, a challenger costs less than the leader, and its lead holds if its score is still within the
    margin of the baseline's.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._archive = session.archive
        self._stage = Stage.selection(session.archive.tasks, session.settings.trials)
        self._lock = asyncio.Lock()

    async def check(self, candidates: Sequence[Candidate]) -> None:
        """Check the challengers and contenders among the candidates, best first. A second call changes nothing."""
        if not self._archive.manifest.size("select"):
            return
        wanted = {candidate.id for candidate in candidates}
        async with self._lock:
            while await self._settle_one(wanted):
                pass

    async def check_starting(self) -> None:
        """Before the first iteration, check those starting harnesses that the goal does not let lead unchecked."""
        goal, scored = self._archive.goal, self._archive.ranked()
        unchecked = [c for c in scored if c.is_starting and not goal.leads_unchecked(c)]
        if unchecked and not self._archive.begun_iterations():
            await self.check(unchecked)

    async def _settle_one(self, wanted: set[str]) -> bool:
        """Mark the lead of one candidate. Return False if none is left to mark."""
        ranked, goal = self._archive.eligible(), self._archive.goal
        leader = next((c for c in ranked if _has_led(c, goal)), None)
        place = ranked.index(leader) if leader else len(ranked)
        for challenger in (c for c in ranked[:place] if not c.lead):
            # An older candidate comes to rank above the leader when a contender takes the lead.
            if challenger.id in wanted or (leader and challenger.number < leader.number):
                await self._settle_challenger(challenger, leader)
                return True
        for contender in (c for c in ranked[place + 1 :] if c.id in wanted):
            if leader and self._is_contender(contender, leader) and await self._beats(contender, leader):
                displaced = [
                    _marked(c, "lost") for c in ranked[: ranked.index(contender)] if _has_led(c, goal)
                ]
                self._archive.save_together([_marked(contender, "held"), *displaced])
                self._session.progress.say(
                    f"{contender.id} took the lead from {leader.id} on the select items."
                )
                return True
        return False

    async def _settle_challenger(self, challenger: Candidate, leader: Candidate | None) -> None:
        """There is no leader if no earlier candidate meets the conditions on the winner."""
        if not leader:
            await self._tables([challenger], self._stage)
        holds = not leader or await self._beats(challenger, leader)
        self._archive.save(_marked(challenger, "held" if holds else "lost"))
        outcome = "held" if holds else "did not hold"
        self._session.progress.say(f"The lead of {challenger.id} {outcome} on the select items.")

    def _is_contender(self, candidate: Candidate, leader: Candidate) -> bool:
        """A candidate contends only with the leader of its own time, so that a resume checks nobody new."""
        are_siblings = (candidate.iteration, candidate.tuned) == (leader.iteration, leader.tuned)
        return (
            bool(candidate.iteration and not candidate.lead)
            and not self._archive.goal.saves  # One that ranks lower is costlier, or outside the margin.
            and (candidate.number > leader.number or are_siblings)
            and can_spare_trials(self._session, leader, candidate.iteration)
            and is_close(self._gain_on_search(candidate, leader))
        )

    async def _beats(self, candidate: Candidate, leader: Candidate) -> bool:
        goal = self._archive.goal
        other = goal.to_match(leader)
        ours, theirs = await self._tables([candidate, other], self._stage)
        has_trials = can_gain_from_trials(self._session, leader, candidate.iteration)
        if has_trials and needs_more_trials(ours, theirs, goal):
            ours, theirs = await self._tables([candidate, other], self._stage.doubled())
        gains = map(goal.with_margin, (self._gain_on_search(candidate, other), ours.gain_over(theirs)))
        return lead_holds(*gains, is_cheaper=goal.cost(candidate) < goal.cost(leader))

    def _gain_on_search(self, candidate: Candidate, leader: Candidate) -> Difference:
        ours, theirs = (ScoreTable.on(self._archive, c, "search") for c in (candidate, leader))
        return ours.gain_over(theirs)

    async def _tables(self, candidates: Sequence[Candidate], stage: Stage) -> list[ScoreTable]:
        try:
            return list((await tables_on(self._session, candidates, stage)).values())
        except Outage:
            # An external proposer reads this error, and the outage's own words may quote a hidden item.
            raise Outage(
                f"Some select items of {' or '.join(c.id for c in candidates)} could not be scored. The reason is "
                "in the `select` trace, under the sweep's folder `private/traces`."
            ) from None


def _marked(candidate: Candidate, lead: Lead) -> Candidate:
    return candidate.model_copy(update={"lead": lead})


def _has_led(candidate: Candidate, goal: Goal) -> bool:
    return candidate.lead == "held" or (not candidate.lead and goal.leads_unchecked(candidate))
