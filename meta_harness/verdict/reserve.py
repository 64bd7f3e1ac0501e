"""What a running search keeps back for its verdict, going by what its candidates have cost."""

from collections.abc import Sequence

from meta_harness.archive.reader import Archive
from meta_harness.evaluation.plan import kept_back
from meta_harness.evaluation.session import Session
from meta_harness.evaluation.user_costs import user_cost_on, user_reservation
from meta_harness.records.calls import Spend
from meta_harness.records.candidate import Candidate
from meta_harness.records.task import Split

SEARCH_TIME = 2 / 3
"""The share of `budget.seconds` that the search may use. The rest is the verdict's."""
MARGIN = 1.15
"""The held-out items may cost this many times what the search items did."""


def cost_on(session: Session, split: Split, *candidates: Candidate) -> Spend:
    """What running these on a split should cost, going by what they cost on the search items."""
    total = session.judging.on(split) * len(candidates)
    for c in candidates:
        used = Spend(calls=c.calls, tokens=c.tokens, usd=c.usd or 0)
        total += used * (session.archive.manifest.size(split) / max(c.items, 1))
        total += user_cost_on(session.archive, c, split)
    return total


def for_heldout(session: Session, *candidates: Candidate) -> Spend:
    """With room for the last call's reservation, which is more than the call will cost."""
    cost = cost_on(session, "heldout", *candidates)
    reservations = session.judging.reservation() + user_reservation(session.archive, *candidates)
    return cost * MARGIN + session.ledger.largest + reservations if cost.calls else cost


def costliest_of(candidates: Sequence[Candidate]) -> Candidate:
    return max(candidates, key=lambda candidate: (candidate.usd or 0, candidate.tokens))


def finalists(archive: Archive) -> list[Candidate]:
    """Return those that did best on the search items, and all that have had the lead, best first."""
    ranked = archive.eligible()
    best = {c.id for c in archive.goal.shortlist(ranked)[: archive.manifest.settings.winner.finalists]}
    first_leader = next((c for c in ranked if c.is_starting and any(other.lead for other in ranked)), None)
    return [c for c in ranked if c.id in best or c.lead or c is first_leader]


def for_verdict(session: Session) -> Spend:
    """Any finalist may win, so the held-out items are kept back at the price of the costliest."""
    candidates, manifest = session.archive.candidates(), session.archive.manifest
    if not (baseline := session.archive.baseline()):
        return Spend()
    contenders = finalists(session.archive)
    costliest = costliest_of([baseline, *contenders])
    unchecked = [c for c in contenders[: session.settings.winner.finalists] if not c.lead]
    extras = cost_on(session, "select" if manifest.size("select") else "search", *unchecked)
    extras += cost_on(session, "heldout", *session.archive.frontier(candidates)[1:])
    if session.settings.controls:
        extras += cost_on(session, "search", costliest)
    return kept_back(for_heldout(session, costliest, baseline), extras, session.settings.budget)
