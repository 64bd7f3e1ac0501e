"""What a simulated user costs is in the ledger but in no candidate's figures, so it is estimated apart."""

from functools import lru_cache
from pathlib import Path

from meta_harness.archive.reader import Archive
from meta_harness.archive.trace import read_scores
from meta_harness.evaluation.guesses import USER_TURN, typical_user
from meta_harness.evaluation.judging_costs import BYTES_PER_TOKEN
from meta_harness.models.prices import Prices
from meta_harness.records.calls import Spend
from meta_harness.records.candidate import Candidate
from meta_harness.records.task import Split


def user_cost_on(archive: Archive, candidate: Candidate, split: Split) -> Spend:
    """For all trials. How long a user talks depends on the harness, so this goes by the candidate's own items."""
    settings, total = archive.manifest.settings, Spend()
    for task in (task for task in archive.tasks if task.spec.has_user):
        attempts = len(task.splits[split]) * settings.trials
        if costs := _conversation_costs(archive.trace(candidate, task.spec.name)):
            total += sum(costs, Spend()) * (attempts / len(costs))
        else:
            total += typical_user(task, settings) * attempts
    return total


def user_reservation(archive: Archive, *candidates: Candidate) -> Spend:
    """What has to be free for the user's last reply to be asked for."""
    if not (model := archive.manifest.settings.user):
        return Spend()
    traces = (archive.trace(c, task.name) for c in candidates for task in archive.manifest.tasks)
    # The last request of a conversation is about twice as long as its average one.
    longest = [2 * cost.tokens // cost.calls for t in traces for cost in _conversation_costs(t) if cost.calls]
    return Prices(model).at_most(max([USER_TURN.tokens, *longest]) * BYTES_PER_TOKEN, model.max_tokens)


def _conversation_costs(trace: Path) -> tuple[Spend, ...]:
    return _read_costs(trace, trace.stat().st_mtime_ns) if trace.exists() else ()


@lru_cache(256)
def _read_costs(trace: Path, modified: int) -> tuple[Spend, ...]:
    """`modified` is part of the cache's key."""
    return tuple(scored.used_by_user for scored in read_scores(trace).values())
