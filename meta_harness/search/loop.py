"""The outer loop of Meta-Harness (Lee et al. 2026): propose, score, archive, and at the end, verify."""

from collections.abc import Sequence

from meta_harness.archive import standings
from meta_harness.evaluation.session import Session
from meta_harness.proposers.base import Proposer, try_command_of
from meta_harness.proposers.external import AwaitingProposals
from meta_harness.proposers.workspace import Workspace
from meta_harness.records.candidate import Candidate, Proposal
from meta_harness.records.errors import CapReached
from meta_harness.records.result import Result
from meta_harness.search.asking import assignment_for, prepare_brief
from meta_harness.search.batch import Batches
from meta_harness.verdict import conclusion, reserve


class Search:
    """Every step reads where the sweep stands from its folder, so to resume is just to run again."""

    def __init__(self, session: Session, proposer: Proposer, workspace: Workspace) -> None:
        self._session = session
        self._archive = session.archive
        self._proposer = proposer
        self._workspace = workspace
        self._batches = Batches(session)

    async def run(self) -> Result | None:
        """None while the sweep waits for an external proposer."""
        if result := await conclusion.standing_result(self._session):
            return result
        try:
            async with self._session.spending(time_share=reserve.SEARCH_TIME):
                await self.score_waiting()
                while not (ended_by := self.reason_to_stop()):
                    brief = await self.ask()
                    await self.tell(await self._propose(brief))
        except AwaitingProposals:
            return None
        except CapReached as cap:
            ended_by = str(cap)
        return await self.finish(ended_by)

    async def score_waiting(self, *, only_starting: bool = False) -> None:
        """The starting harnesses, or whatever an interruption or a cap left incomplete."""
        waiting = [c for c in self._archive.candidates() if c.status == "incomplete"]
        await self._score([c for c in waiting if not (only_starting and c.iteration)])

    def reason_to_stop(self) -> str | None:
        standings.require_baseline(self._archive)
        return standings.reason_to_stop(self._archive) or reserve.cap_before_next_iteration(self._session)

    async def ask(self) -> str:
        """Get the workspace ready, and return the brief. An outside proposer's drafts are its own."""
        if self._session.settings.proposer.kind != "external":
            self._workspace.clear()
        return await prepare_brief(self._session, self._workspace, try_command_of(self._proposer))

    async def _propose(self, brief: str) -> list[Proposal]:
        with assignment_for(self._session, self._workspace, brief) as assignment:
            await self._proposer.propose(assignment)
        return self._workspace.proposals(self._session.settings.proposals)

    async def tell(self, proposals: Sequence[Proposal]) -> list[Candidate]:
        batch = self._archive.add_batch(proposals, self._workspace.read_notes())
        if not batch:
            self._session.progress.say("The proposer wrote no harness.")
        return await self._score(batch)

    async def _score(self, batch: Sequence[Candidate]) -> list[Candidate]:
        scored = await self._batches.score(batch)
        self._archive.history.update()
        return scored

    async def finish(self, ended_by: str) -> Result:
        return await conclusion.conclude(self._session, ended_by)
