"""Chooses settings of a new leader's declared options to try. That needs no call of the proposer."""

import itertools
import random

from meta_harness.evaluation import plan
from meta_harness.evaluation.session import Session
from meta_harness.proposers.options import OptionSearch
from meta_harness.records.candidate import Candidate, Proposal
from meta_harness.verdict import reserve


def settings_to_try(session: Session, leader: Candidate) -> list[Proposal]:
    """Only a proposer's own candidates are tuned, each once, and as far as the budget allows."""
    archive = session.archive
    is_tuned = any(c.tuned and leader.id in c.parents for c in archive.candidates())
    if not leader.iteration or leader.tuned or is_tuned:
        return []
    is_over = archive.next_iteration() > session.settings.iterations
    if archive.manifest.rescored_from and is_over and not archive.pick():
        return []  # To rescore a search that had ended is not to search further.
    scoring = reserve.cost_on(session, "search", leader)
    count = plan.tuning(session.settings, archive.tasks, scoring)
    while count and session.ledger.broken_cap(scoring * count, kept_back=reserve.for_verdict(session)):
        count -= 1
    if not count:
        return []
    search = OptionSearch()
    search.learn((c for c in archive.candidates() if c.iteration == leader.iteration), archive.harness)
    rng = random.Random(f"{session.settings.seed}/{leader.id}")
    return list(itertools.islice(search.neighbours(leader, archive.harness(leader), rng), count))
