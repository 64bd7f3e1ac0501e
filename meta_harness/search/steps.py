"""The steps of a search. The loop, the command line, the MCP server and Python all call these."""

import itertools
import random
import time
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, suppress
from pathlib import Path

from meta_harness.evaluation.plan import MeasuredCosts, make_plan, tuning
from meta_harness.evaluation.session import Session
from meta_harness.proposers.base import Proposer, brief_template_of, needs_view, try_command_of
from meta_harness.proposers.focus import choose_focus
from meta_harness.proposers.options import OptionSearch
from meta_harness.proposers.workspace import Workspace
from meta_harness.records.candidate import Candidate, Proposal
from meta_harness.records.errors import CapReached
from meta_harness.records.iteration import IterationStart
from meta_harness.records.plain import counted
from meta_harness.records.result import Result
from meta_harness.search.batch import BatchScorer
from meta_harness.search.briefing import brief_for, write_summaries
from meta_harness.search.in_flight import InFlight
from meta_harness.search.iteration import Iteration
from meta_harness.search.leads import LeadChecker
from meta_harness.search.stopping import (
    cap_before_iteration,
    cost_of_scoring_one,
    earlier_reason,
    setting_that_stops,
    time_before_iteration,
)
from meta_harness.verdict import conclusion, reserve
from meta_harness.verdict.regrading import regrade_if_outdated


class SearchOver(Exception):
    """A rule for stopping applies, or the budget does not buy another iteration. The message names it."""


class Search:
    """The steps of one sweep's search: `ask`, `propose`, `tell` and `finish`.

    Any step raises CapReached if the search's share of the budget runs out while it works.
    """

    def __init__(self, session: Session, proposer: Proposer, workspace: Path) -> None:
        self.workspace = Workspace(session.archive, workspace)
        """The first proposer's workspace. Those that work beside it get further ones."""
        self.in_flight = InFlight(session.progress)
        self._session = session
        self._archive = session.archive
        self._proposer = proposer
        self._workspaces = [self.workspace]
        self._batch_scorer = BatchScorer(session)
        self._leads = LeadChecker(session)
        self._proposing_seconds = 0.0
        """How long the latest proposer took."""
        self._has_caught_up = False

    async def ask(self) -> Iteration:
        """Begin an iteration: bring a workspace up to date, and write the brief. Raises SearchOver."""
        await self._catch_up()
        if reason := self.reason_to_stop():
            raise SearchOver(reason)
        number = self._next_number()
        start = self._archive.iteration_start(number)
        # An iteration that is half done goes on as it began, or its recorded replies would be of no use.
        if not start or not self._archive.transcript(number).exists():
            start = await self._begin(number)
        workspace = self._free_workspace()
        if not self._archive.manifest.takes_proposals:
            workspace.clear()  # An external proposer's drafts stay until it hands them in.
        workspace.prepare(start, with_view=needs_view(self._proposer))
        return Iteration(self._session, start, self._archive.brief(number), workspace, self._score_in_search)

    async def propose(self, iteration: Iteration) -> list[Proposal]:
        """Have the sweep's own proposer write drafts. Return those that it has not handed in yet."""
        if not self._archive.manifest.takes_proposals:
            most = self._session.settings.iterations
            self._session.progress.say(f"Iteration {iteration.number} of at most {most}")
        async with self._spending():
            with iteration.assignment() as assignment:
                await self._proposer.propose(assignment)
        self._proposing_seconds = time.monotonic() - iteration.began
        return iteration.remaining_drafts()

    async def tell(
        self, proposals: Sequence[Proposal], iteration: Iteration | None = None
    ) -> list[Candidate]:
        """Add the proposals to the archive, and check and score them. Without `iteration`, they make a new one."""
        await self._catch_up()
        if not iteration:
            start = IterationStart(number=self._next_number())
            iteration = Iteration(self._session, start, "", self.workspace, self._score_in_search)
        async with self._spending():
            iteration.finish(proposals)
            self.in_flight.wake()
            if not iteration.candidates():
                self._session.progress.say("The proposer wrote no harness.")
            await iteration.scored()
            await self._follow_up(iteration.number)
        return iteration.candidates()

    async def finish(self, ended_by: str) -> Result:
        """Pick the winner, and measure it against the baseline on the held-out items."""
        return await conclusion.conclude(self._session, ended_by)

    async def finish_early(self) -> Result:
        """Finish where the search stands. Any starting harness may be the baseline, so those are scored first."""
        if result := await self.final_result():
            return result
        with suppress(CapReached):
            async with self._session.spending():
                await self._score([candidate for candidate in self._unscored() if candidate.is_starting])
        return await self.finish(ended_by="`finish`")

    async def final_result(self) -> Result | None:
        """The sweep's result, if it has ended and its settings ask for nothing more."""
        return await conclusion.standing_result(self._session)

    def reason_to_stop(self) -> str | None:
        number = self._next_number()
        return (
            earlier_reason(self._archive)
            or setting_that_stops(self._archive, number)
            or cap_before_iteration(self._session, number, self.in_flight.iterations)
            or time_before_iteration(self._session, self._proposing_seconds)
        )

    def has_to_wait(self) -> bool:
        """Whether the next iteration depends on how those in flight turn out."""
        return self._works_alone() or self.reason_to_stop() is not None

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
        async with self._session.spending(time_share=reserve.SEARCH_TIME):
            await self._score([candidate for candidate in self._unscored() if candidate.is_starting])
        self._archive.require_baseline()
        self._plan()
        # Iterations go one at a time, so that each meets the rivals and the leader that it met, or would have.
        async with self._spending():
            await self._leads.check_starting()
            for number in sorted({c.iteration for c in self._archive.candidates() if c.iteration}):
                await self._score([c for c in self._unscored() if c.iteration == number and not c.tuned])
                if number in self._archive.finished_iterations():
                    await self._follow_up(number)
        self._archive.history.update()
        self._has_caught_up = True

    def _plan(self) -> None:
        """Plan the search by what the costliest starting harness has cost, which is the same on every resume."""
        settings, archive = self._session.settings, self._archive
        starting = [candidate for candidate in archive.candidates() if candidate.is_starting]
        costliest = reserve.costliest_of(starting)
        costs = MeasuredCosts(
            lambda split: reserve.cost_on(self._session, split, costliest), f"what {costliest.id} has cost"
        )
        revised = make_plan(settings, archive.tasks, len(starting), measured=costs)
        self.in_flight.parallel = revised.parallel
        is_first_plan = self._next_number() == 1 and not archive.iteration_start(1)
        if is_first_plan and revised.differs_from(make_plan(settings, archive.tasks, len(starting))):
            self._session.progress.say(str(revised.model_copy(update={"power": ""})))

    async def _follow_up(self, number: int) -> None:
        """Check whether a scored iteration has taken the lead, and if so, tune the new leader's options."""
        own = [c for c in self._archive.candidates() if c.iteration == number]
        await self._leads.check([c for c in own if not c.tuned])
        tuned = [c for c in own if c.tuned]
        # A candidate of another iteration in flight may rank first only because it has not been checked yet.
        others = self.in_flight.numbers - {number}
        leader = self._archive.leader(
            c for c in self._archive.candidates() if c.lead or c.iteration not in others
        )
        if leader and leader.iteration == number and (proposals := self._settings_to_try(leader)):
            self._session.progress.say(f"Tuning {leader.id}: {counted(len(proposals), 'setting')}")
            tuned += self._archive.add_candidates(proposals, number, tuned=True)
        await self._score([c for c in tuned if c.status == "incomplete"])
        await self._leads.check(tuned)

    def _settings_to_try(self, leader: Candidate) -> list[Proposal]:
        """Only a proposer's own candidates are tuned, each once, and as far as the budget allows."""
        session, archive = self._session, self._archive
        is_tuned = any(c.tuned and leader.id in c.parents for c in archive.candidates())
        if leader.tuned or is_tuned:
            return []
        is_over = archive.next_iteration() > session.settings.iterations
        if archive.manifest.rescored_from and is_over and not archive.pick():
            return []  # To rescore a search that had ended is not to search further.
        scoring = reserve.cost_on(session, "search", leader)
        count = tuning(session.settings, archive.tasks, scoring)
        while count and session.ledger.broken_cap(scoring * count, kept_back=reserve.for_verdict(session)):
            count -= 1
        if not count:
            return []
        options = OptionSearch()
        options.learn((c for c in archive.candidates() if c.iteration == leader.iteration), archive.harness)
        rng = random.Random(f"{session.settings.seed}/{leader.id}")
        return list(itertools.islice(options.neighbours(leader, archive.harness(leader), rng), count))

    def _works_alone(self) -> bool:
        """By default, iterations run one at a time until a proposal has been scored.

        That shows that the proposer works and what it costs, and the first proposal often makes the largest gain.
        """
        if self.in_flight.parallel == 1:
            return True
        if self._session.settings.proposer.parallel:
            return False
        in_flight = self.in_flight.numbers
        settled = (c for c in self._archive.candidates() if c.iteration and c.iteration not in in_flight)
        return not any(candidate.status in ("scored", "stopped") for candidate in settled)

    def _next_number(self) -> int:
        return self._archive.next_iteration(skip=self.in_flight.numbers)

    async def _begin(self, number: int) -> IterationStart:
        """Decide what the iteration's proposer may see and should work on, and store that with its brief."""
        others = self.in_flight.iterations
        unseen = {number, *self.in_flight.numbers}
        seen = [c for c in self._archive.candidates() if c.iteration not in unseen]
        if self._session.settings.feedback == "summaries":
            async with self._spending():
                await write_summaries(self._session)
        start = IterationStart(
            number=number,
            proposer=self._session.settings.proposer.title,
            seen=tuple(candidate.id for candidate in seen),
            leads={candidate.id: candidate.lead for candidate in seen if candidate.lead},
            finished=tuple(n for n in self._archive.finished_iterations() if n not in unseen),
            focus="" if self._works_alone() else self._focus(number, seen),
            others=tuple(line for other in others for line in other.activity()),
            notes=self._archive.proposer_notes(),
        )
        self._archive.forget_start(number)
        brief = brief_for(
            self._archive,
            start,
            try_command=try_command_of(self._proposer),
            template_name=brief_template_of(self._proposer),
        )
        self._archive.begin_iteration(start, brief)
        return start

    def _focus(self, number: int, seen: Sequence[Candidate]) -> str:
        """A proposer that decides by itself what to work on says so through `own_focus`."""
        if own_focus := getattr(self._proposer, "own_focus", None):
            return str(own_focus(self._archive, seen, number))
        return choose_focus(self._archive, seen, [other.start.focus for other in self.in_flight.iterations])

    def _free_workspace(self) -> Workspace:
        """Workspaces are used again, so that each file of the archive is copied once into each."""
        busy = [i.workspace for i in self.in_flight.iterations if i.proposed is None]
        if len(busy) == len(self._workspaces):
            folder = self.workspace.root.with_name(f"{self.workspace.root.name}-{len(busy) + 1}")
            self._workspaces.append(Workspace(self._archive, folder))
        return next(workspace for workspace in self._workspaces if workspace not in busy)

    def _unscored(self) -> list[Candidate]:
        return [candidate for candidate in self._archive.candidates() if candidate.status == "incomplete"]

    async def _score_in_search(self, batch: Sequence[Candidate]) -> None:
        async with self._spending():
            await self._score(batch)

    async def _score(self, batch: Sequence[Candidate]) -> None:
        if batch:
            began = time.monotonic()
            await self._batch_scorer.score(batch)
            self.in_flight.scoring_seconds = time.monotonic() - began
            self._archive.history.update()

    def _spending(self) -> AbstractAsyncContextManager[None]:
        """The verdict's share is kept back, and each proposer at work leaves enough to score one draft."""
        proposing = sum(iteration.proposed is None for iteration in self.in_flight.iterations)
        self._session.ledger.kept_from_proposer = cost_of_scoring_one(self._session) * max(proposing, 1)
        return self._session.spending(reserve.for_verdict(self._session), time_share=reserve.SEARCH_TIME)
