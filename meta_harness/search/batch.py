"""Checks and scores a batch of candidates on the search items, several candidates at a time."""

import asyncio
from collections.abc import Sequence
from itertools import groupby

from meta_harness.archive.narrative import gist
from meta_harness.archive.reader import Archive
from meta_harness.archive.score_table import ScoreTable, describe, with_totals
from meta_harness.archive.trace import read_events
from meta_harness.evaluation.run import CandidateRun
from meta_harness.evaluation.session import Session
from meta_harness.records.calls import Spend
from meta_harness.records.candidate import Candidate, Lost, Status
from meta_harness.records.errors import BrokenHarness, Outage, TooExpensive
from meta_harness.records.events import Failed
from meta_harness.records.stage import Stage
from meta_harness.search.racing import RacePlan, RacePlanner, Racer
from meta_harness.search.screening import forbidden_change, screen
from meta_harness.stats.racing import FIRST_ITEMS
from meta_harness.stats.saving import share_saved
from meta_harness.verdict import reserve
from meta_harness.workers.executor import gather_all

MOST_WORKERS = 24

LONGEST_TRACEBACK = 4000


class BatchScorer:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._archive = session.archive
        self._stage = Stage.on("search", session.settings.trials)
        workers_per_candidate = len(session.archive.tasks) * session.settings.trials
        self._running = asyncio.Semaphore(max(4, MOST_WORKERS // workers_per_candidate))
        self._screening = asyncio.Lock()
        self._planner = RacePlanner(session)

    async def score(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Screen and score the candidates. Several calls may run at once, each with candidates of its own."""
        for (iteration, _), group in groupby(sorted(candidates, key=_batch_of), _batch_of):
            members = list(group)
            # The lock keeps the order of arrival, on which it depends who is whose duplicate.
            async with self._screening:
                batch = [candidate for candidate in members if await self._passes_screening(candidate)]
            if batch:
                await self._score_batch(batch, iteration)
            if not iteration:
                require_working(self._archive, self._as_saved(members))
        return self._as_saved(candidates)

    async def _score_batch(self, batch: Sequence[Candidate], iteration: int) -> None:
        self._session.clients["model"].warm_up()
        self._keep_back_for_verdict(iteration)
        plans = [self._planner.plan(candidate) for candidate in batch]
        stuck = await gather_all(map(self._score, batch, plans))
        if not iteration:
            self._require_baseline_despite([outage for outage in stuck if outage])

    def _as_saved(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        wanted = {candidate.id for candidate in candidates}
        return [candidate for candidate in self._archive.candidates() if candidate.id in wanted]

    def _require_baseline_despite(self, stuck: Sequence[Outage]) -> None:
        """A search can go on without a starting harness, as long as it has a baseline."""
        manifest = self._archive.manifest
        if stuck and not (manifest.command == "run" and self._archive.baseline()):
            raise stuck[0]

    def _keep_back_for_verdict(self, iteration: int) -> None:
        """Nothing is kept back from the starting harnesses, because a verdict needs them first."""
        if iteration:
            self._session.ledger.kept_back = reserve.for_verdict(self._session)

    async def _passes_screening(self, candidate: Candidate) -> bool:
        if candidate.status != "incomplete":
            self._session.progress.say(describe(self._archive, candidate))
            return False
        files = self._archive.harness(candidate)
        if candidate.iteration and (reason := forbidden_change(self._archive, files)):
            self._save(candidate, "invalid", reason)
            return False
        others = [self._as_screening_sees(other, candidate) for other in self._archive.candidates()]
        if refusal := await asyncio.to_thread(screen, candidate, files, others, self._session.scan):
            self._save(candidate, *refusal)
        return not refusal

    def _as_screening_sees(self, other: Candidate, candidate: Candidate) -> Candidate:
        """Whether a candidate is a duplicate must not depend on how far its sibling's run has come."""
        is_invalid_sibling = other.status == "invalid" and other.iteration == candidate.iteration
        if is_invalid_sibling and self._archive.stages(other):
            return other.model_copy(update={"status": "incomplete"})
        return other

    async def _score(self, candidate: Candidate, plan: RacePlan) -> Outage | None:
        """Score one candidate. A new outage is raised; one that also happened before a resume is returned."""
        async with self._running, self._session.run(candidate, self._stage) as run:
            try:
                concluded = await self._conclude(run, plan)
            except BaseException as interruption:
                if isinstance(interruption, TooExpensive) and candidate.iteration:
                    reason = f"it costs too much to be scored and verified within {interruption}"
                    self._save(candidate, "incomplete", reason, run.table)
                    return None
                if not isinstance(interruption, OSError):
                    self._archive.save(with_totals(self._archive, candidate, run.table))
                raise
        if concluded:
            return None
        self._save(candidate, "incomplete", run.shortfall(), run.table)
        if not run.stuck:
            raise run.outage()
        return run.outage()

    async def _conclude(self, run: CandidateRun, plan: RacePlan) -> bool:
        """Give the candidate its final status, and return False if unscored items prevent that."""
        candidate, order = run.candidate, plan.order
        if reason := await self._validate(run, order):
            self._save(candidate, "invalid", reason, run.table)
            return True
        self._require_affordable(run)
        loss = None
        if plan.race:
            loss = await Racer(run, plan).lost_to()
        else:
            await run.score_all(order)
        if reason := self._asks_for_missing_model(run.table):
            self._save(candidate, "invalid", reason, run.table)
            return True
        if loss:
            self._stop(candidate, *loss)
            return True
        if not run.table.complete:
            return False
        if candidate.is_starting and (reason := failure_on_every_item(run.table)):
            self._save(candidate, "invalid", reason, run.table)
        else:
            self._save(candidate, "scored", "", run.table)
            self._keep_back_for_verdict(candidate.iteration)
        return True

    async def _validate(self, run: CandidateRun, order: Sequence[int]) -> str | None:
        """Say why the candidate is invalid, if it is. The score needs all that runs here, so nothing is wasted."""
        if fault := await run.learn():
            # An error's own words may quote a reply, which only `feedback=traces` lets a proposer see.
            raw = self._session.settings.feedback == "traces"
            return f"it could not load and learn: {fault.event.reason[:500] if raw else gist(fault.event)}"
        if not run.candidate.iteration:
            return None
        first = order[:FIRST_ITEMS]
        await run.score_all(first)
        if reason := self._asks_for_missing_model(run.table.only(first)):
            return reason
        rows = run.table.only(first).rows.values()
        kinds = [trial.failure for row in rows for trial in row.trials]
        if len(rows) == len(first) and all(kinds):
            # An error's own words may quote the item, so they stay in the trace.
            return f"it failed on each of its first {len(first)} items (kind of failure: {kinds[0]})"
        return None

    def _asks_for_missing_model(self, table: ScoreTable) -> str | None:
        """The name may quote an item, which only `feedback=traces` lets a proposer see."""
        if not (failed := next((trial for trial in table.all_trials() if trial.failure == "model"), None)):
            return None
        is_shown = self._session.settings.feedback == "traces"
        return failed.feedback if is_shown else "it asks for a model that the sweep does not have"

    def _require_affordable(self, run: CandidateRun) -> None:
        """Raise TooExpensive if, going by its first items, the budget cannot both score and verify the candidate."""
        session, table = self._session, run.table
        if not run.candidate.iteration or not table.rows or table.complete:
            return
        sampled = sum((row.used for row in table.rows.values()), Spend())
        figures = {
            "items": len(table.rows),
            "calls": sampled.calls,
            "tokens": sampled.tokens,
            "usd": sampled.usd,
        }
        projected = run.candidate.model_copy(update=figures)
        rest = reserve.cost_on(session, "search", projected) * (1 - len(table.rows) / table.size)
        verdict = reserve.for_heldout(session, projected, self._archive.require_baseline())
        if cap := session.ledger.broken_cap(rest + verdict, kept_back=Spend()):
            raise TooExpensive(cap)

    def _stop(self, candidate: Candidate, rival: str, table: ScoreTable) -> None:
        theirs = ScoreTable.read(self._archive, self._archive.find(rival), self._stage).only(table.rows)
        behind, cost_share = table.gain_over(theirs), None
        reason = f"after {behind.items} items it stood at {behind} against {rival}"
        if self._archive.goal.saves:
            costs = (sum(own.costs(self._archive.manifest.cost_unit).values()) for own in (table, theirs))
            cost_share = 1 - share_saved(*costs)
            reason += f", at {cost_share:.0%} of its cost"
        lost = Lost(rival=rival, difference=behind, cost_share=cost_share)
        self._save(candidate.model_copy(update={"lost": lost}), "stopped", reason, table)

    def _save(
        self, candidate: Candidate, status: Status, reason: str, table: ScoreTable | None = None
    ) -> None:
        candidate = candidate.model_copy(update={"status": status, "reason": reason})
        if table:
            candidate = with_totals(self._archive, candidate, table)
        self._archive.save(candidate)
        self._session.progress.say(describe(self._archive, candidate))


def _batch_of(candidate: Candidate) -> tuple[int, bool]:
    """The candidates of one batch have the same rivals."""
    return candidate.iteration, candidate.tuned


def failure_on_every_item(table: ScoreTable) -> str | None:
    """Say so if no trial of any item of some task gave an answer."""
    for task in table.task_names:
        rows = [row for row in table.rows.values() if row.task == task]
        kinds = [trial.failure for row in rows for trial in row.trials]
        if all(kinds):
            return f"it failed on all {len(rows)} items of {task} (kind of failure: {kinds[0]})"
    return None


def require_working(archive: Archive, starting: Sequence[Candidate]) -> None:
    """Stop a sweep whose starting harness has just been found invalid, since any proposal would beat that."""
    broken = next((candidate for candidate in starting if candidate.status == "invalid"), None)
    if not broken:
        return
    lines = [f"The starting harness {broken.id} does not work: {broken.reason}."]
    traces = (archive.trace(broken, task.name) for task in archive.manifest.tasks)
    if failure := next((event for trace in traces for event in read_events(trace, Failed)), None):
        lines += [f"On {failure.item}:", failure.traceback.rstrip()[-LONGEST_TRACEBACK:] or failure.reason]
    lines.append("Mend it, and start a new sweep.")
    if archive.manifest.command == "run" and archive.baseline():
        lines[-1] += " To search without it, `resume` this one."
    raise BrokenHarness("\n".join(lines))
