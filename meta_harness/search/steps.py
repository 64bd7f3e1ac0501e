"""The steps of a search. The loop, the command line, the MCP server and Python all call these."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, suppress

from meta_harness.archive.reader import Archive
from meta_harness.evaluation.session import Session
from meta_harness.proposers.base import Proposer, try_command_of
from meta_harness.proposers.workspace import Workspace
from meta_harness.records.calls import Spend
from meta_harness.records.candidate import Candidate, Proposal
from meta_harness.records.errors import CapReached
from meta_harness.records.result import Result
from meta_harness.search.batch import BatchScorer
from meta_harness.search.briefing import assignment_for, prepare_brief
from meta_harness.verdict import conclusion, reserve
from meta_harness.verdict.regrading import regrade_if_outdated


class SearchOver(Exception):
    """A rule for stopping applies, or the budget does not buy another iteration. The message names it."""


class Search:
    """Any step raises CapReached if the search's share of the budget runs out while it works."""

    def __init__(self, session: Session, proposer: Proposer, workspace: Workspace) -> None:
        self.workspace = workspace
        self._session = session
        self._archive = session.archive
        self._proposer = proposer
        self._batch_scorer = BatchScorer(session)
        self._has_caught_up = False

    async def ask(self) -> str:
        """Begin an iteration: bring the workspace up to date, and return the brief. Raises SearchOver."""
        await self._catch_up()
        if reason := self.reason_to_stop():
            raise SearchOver(reason)
        if not self._archive.manifest.takes_proposals:
            self.workspace.clear()  # An external proposer's drafts stay until it hands them in.
        async with self._spending(keep_back=reserve.while_proposing(self._session)):
            return await prepare_brief(self._session, self.workspace, try_command_of(self._proposer))

    async def propose(self, brief: str) -> list[Proposal]:
        """Have the sweep's own proposer write drafts."""
        async with self._spending(keep_back=reserve.while_proposing(self._session)):
            with assignment_for(self._session, self.workspace, brief) as assignment:
                await self._proposer.propose(assignment)
        return self.workspace.proposals(self._session.settings.proposals)

    async def tell(self, proposals: Sequence[Proposal]) -> list[Candidate]:
        """End an iteration: add the proposals to the archive, check them and score them."""
        await self._catch_up()
        async with self._spending():
            batch = self._archive.add_batch(proposals, self.workspace.read_notes())
            if not batch:
                self._session.progress.say("The proposer wrote no harness.")
            return await self._score(batch)

    async def finish(self, ended_by: str) -> Result:
        """Pick the winner, and measure it against the baseline on the held-out items."""
        return await conclusion.conclude(self._session, ended_by)

    async def finish_early(self) -> Result:
        """Finish where the search stands. Any starting harness may be the baseline, so those are scored first."""
        if result := await self.final_result():
            return result
        with suppress(CapReached):
            async with self._session.spending():
                await self._score([candidate for candidate in self._unscored() if not candidate.iteration])
        return await self.finish(ended_by="`finish`")

    async def final_result(self) -> Result | None:
        """The sweep's result, if it has ended and its settings ask for nothing more."""
        return await conclusion.standing_result(self._session)

    def reason_to_stop(self) -> str | None:
        return setting_that_stops(self._archive) or reserve.cap_before_next_iteration(self._session)

    async def score_unscored(self) -> None:
        """Score the candidates that are waiting, with the whole budget and without searching further."""
        if self._unscored():
            await regrade_if_outdated(self._session)
        async with self._session.spending():
            await self._score(self._unscored())

    async def _catch_up(self) -> None:
        """Before the first step, score the starting harnesses and complete whatever was interrupted."""
        if self._has_caught_up:
            return
        await regrade_if_outdated(self._session)
        await conclusion.complete_interrupted(self._session)
        async with self._spending():
            await self._score(self._unscored())
        self._archive.require_baseline()
        self._has_caught_up = True

    def _unscored(self) -> list[Candidate]:
        return [candidate for candidate in self._archive.candidates() if candidate.status == "incomplete"]

    async def _score(self, batch: Sequence[Candidate]) -> list[Candidate]:
        scored = await self._batch_scorer.score(batch)
        self._archive.history.update()
        return scored

    def _spending(self, keep_back: Spend | None = None) -> AbstractAsyncContextManager[None]:
        return self._session.spending(keep_back, time_share=reserve.SEARCH_TIME)


def setting_that_stops(archive: Archive) -> str | None:
    """Name the setting that ends the search now, if there is one. The budget's rule is in `verdict.reserve`."""
    settings, done = archive.manifest.settings, archive.iterations()
    stop, candidates = settings.stop, archive.candidates()
    leaders = archive.eligible(candidates)
    best = leaders[0].score if leaders else None
    if (
        stop.target is not None
        and best is not None
        and not archive.manifest.direction.is_better(stop.target, best)
    ):
        return f"stop.target={stop.target:g}"
    if done >= settings.iterations:
        return f"iterations={settings.iterations}"
    last_improved = min((c.iteration for c in leaders if c.score == best), default=0)
    if stop.plateau and done - last_improved >= stop.plateau:
        return f"stop.plateau={stop.plateau}"
    usable = [c for c in candidates if c.status in ("scored", "stopped", "incomplete")]
    if done - max((c.iteration for c in usable), default=0) >= stop.empty:
        return f"stop.empty={stop.empty}"
    return None
