"""The limits that hold for every proposer with a model or a shell."""

from collections.abc import Sequence
from math import inf

from meta_harness.proposers.base import Assignment
from meta_harness.records.calls import Request
from meta_harness.records.errors import MetaHarnessError, Rejected
from meta_harness.records.events import Logged
from meta_harness.records.settings import Limits

LIMIT_WARNING = "\n\n[You are near your limit of turns or cost. Finish your drafts and notes now.]"
LAST_TURNS = 4


class LimitReached(Exception):
    """The proposer has reached one of its limits. Its drafts are taken as they stand."""

    @property
    def event(self) -> Logged:
        return Logged(name="limit reached", data={"limit": str(self)})

    @property
    def notice(self) -> str:
        return f"The proposer reached {self}; its drafts are taken as they stand."


def require_affordable(assignment: Assignment, request: Request) -> None:
    if _spare_dollars(assignment, request) < 0:
        raise LimitReached(f"proposer.usd={assignment.allowance:.2f}")


def is_near_limit(assignment: Assignment, request: Request, turns_left: int) -> bool:
    return turns_left <= LAST_TURNS or _spare_dollars(assignment, request) < (assignment.allowance or 0) / 5


def _spare_dollars(assignment: Assignment, request: Request) -> float:
    """What would be left of the allowance if this request cost the most that it can."""
    if assignment.allowance is None or not assignment.meter:
        return inf
    most = assignment.meter.at_most(request, assignment.recorder.counted_prefix(request))
    return assignment.allowance - assignment.recorder.used.usd - most.usd


def refusal(rejection: Rejected) -> MetaHarnessError:
    return MetaHarnessError(f"The proposer's model refused its request: {rejection}")


def with_resource_limits(limits: Limits, argv: Sequence[str]) -> list[str]:
    """Wrap a command so that it has a harness's limits of file size and memory."""
    script = f'ulimit -f {limits.file_mb << 10} -d {limits.memory_mb << 10} 2>/dev/null; exec "$@"'
    return ["bash", "-c", script, "bash", *argv]
