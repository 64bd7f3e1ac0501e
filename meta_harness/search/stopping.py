"""The rules that end a search, and the budget's rule for beginning another iteration."""

from collections.abc import Sequence
from functools import cache

from meta_harness.archive.reader import Archive
from meta_harness.archive.score_table import ScoreTable
from meta_harness.archive.trace import read_events
from meta_harness.evaluation.plan import SHORTEST_ITERATION, guess_proposing
from meta_harness.evaluation.session import Session
from meta_harness.records.calls import Spend
from meta_harness.records.events import Replied
from meta_harness.scorers.registry import scorer_class
from meta_harness.search.iteration import Iteration
from meta_harness.verdict import reserve

RECENT_ITERATIONS = 5
PERFECT = "a baseline that already solves every search item (stop.perfect)"


def setting_that_stops(archive: Archive, number: int) -> str | None:
    """Name the setting that keeps the iteration of this number from beginning, if there is one."""
    settings, candidates = archive.manifest.settings, archive.candidates()
    stop, eligible = settings.stop, archive.eligible(candidates)
    best = eligible[0].score if eligible else None
    if (
        stop.target is not None
        and best is not None
        and not archive.manifest.direction.is_better(stop.target, best)
    ):
        return f"stop.target={stop.target:g}"
    if number > settings.iterations:
        return f"iterations={settings.iterations}"
    if stop.perfect and not archive.finished_iterations() and _baseline_is_perfect(archive):
        return PERFECT

    def finished_since(iteration: int) -> int:
        return sum(finished > iteration for finished in archive.finished_iterations())

    leader = archive.leader(candidates)
    last_improved = min((c.iteration for c in eligible if leader and c.score == leader.score), default=0)
    if stop.plateau and finished_since(last_improved) >= stop.plateau:
        return f"stop.plateau={stop.plateau}"
    usable = [c for c in candidates if c.status in ("scored", "stopped", "incomplete")]
    if finished_since(max((c.iteration for c in usable), default=0)) >= stop.empty:
        return f"stop.empty={stop.empty}"
    return None


def _baseline_is_perfect(archive: Archive) -> bool:
    """Only a scorer with a known best score can tell. An external proposer is left to decide for itself."""
    baseline = archive.baseline()
    if (
        not baseline
        or not baseline.meets(archive.manifest.settings.winner)
        or archive.manifest.takes_proposals
    ):
        return False
    if not all(scorer_class(task.spec.scorer).scores_zero_to_one for task in archive.tasks):
        return False
    return all(row.score == 1 for row in ScoreTable.on(archive, baseline, "search").rows.values())


class IterationBudget:
    """Estimates what iterations will cost from what the recent ones did."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._archive = session.archive
        self._cost_of = cache(self._read_cost)

    def scoring_one(self) -> Spend:
        return reserve.cost_on(self._session, "search", *self._archive.ranked()[:1])

    def cap_before(self, number: int, in_flight: Sequence[Iteration]) -> str | None:
        """Return the cap that leaves no room to propose and score one candidate, beside the iterations in flight."""
        if self._archive.iteration_start(number) and self._archive.transcript(number).exists():
            return None  # The iteration has begun, and its recorded turns cost nothing.
        proposing, scoring = self._proposing(), self.scoring_one()
        if proposing is None:
            proposing = guess_proposing(self._session.settings) * (1 if in_flight else SHORTEST_ITERATION)
        kept_back = reserve.for_verdict(self._session) + scoring
        for iteration in in_flight:
            kept_back += scoring * self._session.settings.proposals
            if iteration.proposed is None:
                kept_back += proposing
        # The ledger checks only the units that would be spent, so scoring counts as a token amount of each.
        least = Spend(calls=1, tokens=1, usd=1e-9 if scoring.usd else 0)
        return self._session.ledger.broken_cap(proposing + least, kept_back=kept_back)

    def _proposing(self) -> Spend | None:
        recent = map(self._cost_of, self._archive.finished_iterations()[-RECENT_ITERATIONS:])
        costs = [cost for cost in recent if cost is not None]
        return sum(costs, Spend()) * (1 / len(costs)) if costs else None

    def _read_cost(self, number: int) -> Spend | None:
        """Return None for the iteration of another proposer, which says nothing about this one's cost."""
        start = self._archive.iteration_start(number)
        if start and start.proposer != self._session.settings.proposer.title:
            return None
        replies = read_events(self._archive.transcript(number), Replied)
        return sum((reply.cost for reply in replies), Spend())
