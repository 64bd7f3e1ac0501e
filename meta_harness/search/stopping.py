"""The rules that end a search, and the budget's rule for beginning another iteration."""

from collections.abc import Sequence

from meta_harness.archive.reader import Archive
from meta_harness.archive.score_table import ScoreTable
from meta_harness.evaluation.guesses import guess_proposing
from meta_harness.evaluation.plan import SHORTEST_ITERATION
from meta_harness.evaluation.session import Session
from meta_harness.records.calls import Spend
from meta_harness.scorers.registry import scorer_class
from meta_harness.search.iteration import Iteration
from meta_harness.verdict import reserve
from meta_harness.verdict.scoring_cost import recent_proposing

PERFECT = "a baseline that already solves every search item (stop.perfect)"
FREE = "a baseline that already costs nothing (stop.perfect)"


def earlier_reason(archive: Archive) -> str | None:
    """A rescored sweep first ends for the reason that the earlier one did, unless it is given more iterations."""
    ending = archive.manifest.earlier_ending
    if not ending or archive.pick() or archive.result():
        return None
    return ending.ended_by if archive.manifest.settings.iterations == ending.iterations else None


def setting_that_stops(archive: Archive, number: int) -> str | None:
    """Name the setting that keeps the iteration of this number from beginning, if there is one."""
    settings, candidates = archive.manifest.settings, archive.candidates()
    stop, eligible = settings.stop, archive.eligible(candidates)
    leader = archive.leader(candidates)
    goal = archive.goal
    best = goal.achieved(leader) if leader else None
    if stop.target is not None and leader and goal.reaches(leader, stop.target):
        return f"stop.target={stop.target:g}"
    if number > settings.iterations:
        return f"iterations={settings.iterations}"
    if stop.perfect and not archive.finished_iterations() and (reason := _nothing_to_gain(archive)):
        return reason

    def finished_since(iteration: int) -> int:
        """A new proposer is not held to what the one before it failed to find."""
        later = map(archive.iteration_start, (n for n in archive.finished_iterations() if n > iteration))
        is_first_proposer = not archive.manifest.earlier_proposers
        return sum(
            start.proposer == settings.proposer.title if start else is_first_proposer for start in later
        )

    last_improved = min((c.iteration for c in eligible if goal.achieved(c) == best), default=0)
    if stop.plateau and finished_since(last_improved) >= stop.plateau:
        return f"stop.plateau={stop.plateau}"
    usable = [c for c in candidates if c.status in ("scored", "stopped", "incomplete")]
    if finished_since(max((c.iteration for c in usable), default=0)) >= stop.empty:
        return f"stop.empty={stop.empty}"
    return None


def _nothing_to_gain(archive: Archive) -> str | None:
    """Only a scorer with a known best score can tell. An external proposer is left to decide for itself."""
    baseline = archive.baseline()
    if (
        not baseline
        or not baseline.meets(archive.manifest.settings.winner)
        or archive.manifest.takes_proposals
    ):
        return None
    if archive.goal.saves:
        return None if baseline.tokens_per_item else FREE
    if not all(scorer_class(task.spec.scorer).scores_zero_to_one for task in archive.tasks):
        return None
    rows = ScoreTable.on(archive, baseline, "search").rows.values()
    return PERFECT if all(row.score == 1 for row in rows) else None


def cost_of_scoring_one(session: Session) -> Spend:
    return reserve.cost_on(session, "search", *session.archive.ranked()[:1])


def cap_before_iteration(session: Session, number: int, in_flight: Sequence[Iteration]) -> str | None:
    """Return the cap that leaves no room to propose and score one candidate, beside the iterations in flight."""
    if session.archive.iteration_start(number) and session.archive.transcript(number).exists():
        return None  # The iteration has begun, and its recorded turns cost nothing.
    guess = guess_proposing(session.settings) * (1 if in_flight else SHORTEST_ITERATION)
    proposing, scoring = recent_proposing(session) or guess, cost_of_scoring_one(session)
    kept_back = reserve.for_verdict(session) + scoring
    for iteration in in_flight:
        kept_back += scoring * session.settings.proposals
        if iteration.proposed is None:
            kept_back += proposing
    # The ledger checks only the units that would be spent, so scoring counts as a token amount of each.
    least = Spend(calls=1, tokens=1, usd=1e-9 if scoring.usd else 0)
    return session.ledger.broken_cap(proposing + least, kept_back=kept_back)


def time_before_iteration(session: Session, proposing_seconds: float) -> str | None:
    """Return the cap on time if it would cut the next proposer off, whose calls would then be paid for in vain."""
    seconds = session.settings.budget.seconds
    if seconds is None or session.ledger.elapsed() + proposing_seconds < seconds * reserve.SEARCH_TIME:
        return None
    return f"budget.seconds={seconds:g}"
