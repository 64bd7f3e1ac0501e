"""Decides for `race=auto` whether scoring a candidate is cheap beside proposing one.

Times are estimated from counts of calls, not measured, so that a sweep decides the same way every time it runs.
"""

from functools import lru_cache
from math import inf
from pathlib import Path

from meta_harness.archive.trace import read_events
from meta_harness.evaluation.guesses import guess_proposing
from meta_harness.evaluation.session import Session
from meta_harness.records.calls import Spend
from meta_harness.records.candidate import Candidate
from meta_harness.records.events import Replied
from meta_harness.records.settings import Settings, role_of
from meta_harness.verdict.reserve import cost_on

CALL_SECONDS, TURN_SECONDS = 2, 30
"""Guesses at how long a harness's call or tool step takes, and a proposer's turn."""
EXTERNAL_ITERATION = Spend(calls=5, tokens=80_000, usd=0.40)
"""An external proposer's costs are not in the ledger, so it is taken to cost what a coding agent does."""
RECENT_ITERATIONS = 5


def can_spare_trials(session: Session, leader: Candidate, iteration: int) -> bool:
    """Whether a candidate of this iteration is worth more than the items that could be saved on it.

    Its scoring is taken to cost what the leader's did.
    """
    settings = session.settings
    if settings.race != "auto":
        return False
    steps = (leader.steps_per_item or 0) * leader.items * settings.trials
    return is_cheap(cost_on(session, "search", leader), steps, _proposing(session, iteration), settings)


def can_gain_from_trials(session: Session, leader: Candidate, iteration: int) -> bool:
    """Whether further trials are cheap, and could come out differently from the first."""
    return not replies_repeat(session.settings) and can_spare_trials(session, leader, iteration)


def replies_repeat(settings: Settings) -> bool:
    """A local model at temperature 0 gives the same reply every time. No hosted model promises that."""
    models = (model for key, model in settings.all_models().items() if role_of(key) != "proposer")
    return all(model.is_local and not model.temperature for model in models)


def is_cheap(scoring: Spend, steps: float, proposing: Spend, settings: Settings) -> bool:
    """Compare one candidate's scoring, with its tool steps, against one iteration's proposing.

    It has to cost no more than a proposal, in dollars and in any other unit that the budget caps, and to take no
    longer than the iteration's proposing. Tokens stand in for a price that is unknown.
    """
    units = {"tokens" if scoring.unpriced or proposing.unpriced else "usd"}
    units |= {unit for unit in ("tokens", "calls") if getattr(settings.budget, unit) is not None}
    if any(getattr(scoring, unit) > getattr(proposing, unit) / settings.proposals for unit in units):
        return False
    # More calls at once do not make a local model faster.
    at_once = 1 if settings.model.is_local else settings.model.concurrency
    return (scoring.calls + steps) * CALL_SECONDS / at_once <= proposing.calls * TURN_SECONDS


def _proposing(session: Session, iteration: int) -> Spend:
    """Return the mean cost of the latest iterations before this one, or a guess if there are none."""
    if session.archive.manifest.takes_proposals:
        return EXTERNAL_ITERATION
    return recent_proposing(session, before=iteration) or guess_proposing(session.settings)


def recent_proposing(session: Session, before: float = inf) -> Spend | None:
    """Return the mean cost of the latest iterations. Another proposer's say nothing about this one's cost."""
    archive, costs = session.archive, []
    finished = [number for number in archive.finished_iterations() if number < before]
    for number in finished[-RECENT_ITERATIONS:]:
        start, transcript = archive.iteration_start(number), archive.transcript(number)
        if transcript.exists() and (not start or start.proposer == session.settings.proposer.title):
            costs.append(_cost_of(transcript, transcript.stat().st_mtime_ns))
    return sum(costs, Spend()) * (1 / len(costs)) if costs else None


@lru_cache(4 * RECENT_ITERATIONS)
def _cost_of(transcript: Path, modified: int) -> Spend:
    """`modified` is part of the cache's key."""
    return sum((reply.cost for reply in read_events(transcript, Replied)), Spend())
