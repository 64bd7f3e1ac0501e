"""The `Proposer` protocol, the assignment for each iteration, and the limits that hold for every proposer."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf
from typing import Protocol

from meta_harness.archive.reader import Archive
from meta_harness.models.meter import MeteredClient
from meta_harness.models.recorder import CallRecorder
from meta_harness.proposers.workspace import Workspace
from meta_harness.records.calls import Request, dollars
from meta_harness.records.candidate import Candidate, Proposal
from meta_harness.records.errors import MetaHarnessError, Rejected
from meta_harness.records.events import Event, Logged
from meta_harness.records.progress import Progress
from meta_harness.records.settings import Limits, Settings
from meta_harness.workers.executor import SandboxConfig

MOST_TRIED = 100
"""Train rows of each task that one try of a draft may run on."""

LIMIT_WARNING = "\n\n[You are near your limit of turns or cost. Finish your drafts and notes now.]"
LAST_TURNS = 4


@dataclass(frozen=True)
class Assignment:
    iteration: int
    brief: str
    workspace: Workspace
    archive: Archive
    """For the proposer's own code. A model or a program is given only `workspace`, or a digest."""
    ranked: Sequence[Candidate]
    """Every candidate that it may see: the scored ones, best first, and then the rest."""
    sandbox_config: SandboxConfig
    recorder: CallRecorder
    """Records the proposer's model calls and events in the iteration's transcript."""
    earlier_events: Sequence[Event]
    """The transcript of an attempt at this iteration that was interrupted."""
    meter: MeteredClient | None
    """The client of the proposer's model, or None if the sweep has no such model."""
    allowance: float | None
    """The most dollars that this iteration's proposing may cost."""
    try_draft: Callable[[Proposal, int], Awaitable[str]]
    """Runs a draft on this many train rows of each task, and returns a report."""
    check_draft: Callable[[Proposal], Awaitable[str]]
    """Says what is wrong with a draft without running it, if anything is."""
    progress: Progress
    hand_in: Callable[[Proposal], Candidate]
    """Adds a draft to the archive, and has it scored while the proposer goes on. Handing in the same draft again
    does nothing. Raises InputError if its name is taken, or if the iteration already has all its drafts."""
    news: Callable[[], str]
    """Says what other iterations have handed in since the last call, if anything."""

    @property
    def label(self) -> str:
        """The name of this iteration's line of progress."""
        return f"iteration {self.iteration}: proposer"


class Proposer(Protocol):
    def __init__(self, settings: Settings) -> None: ...

    def check(self, starting: Sequence[Proposal]) -> None:
        """Raise InputError if it cannot work from these starting harnesses. Nothing has been spent yet."""

    async def propose(self, assignment: Assignment) -> None:
        """Write `settings.proposals` harness folders into the workspace's `drafts`, or hand them in.

        With `proposer.parallel`, this is called again before an earlier call has returned.
        """


def try_command_of(proposer: Proposer) -> str:
    """A proposer that tries drafts by a command in its workspace, not by a tool, names it as `try_command`."""
    return str(getattr(proposer, "try_command", ""))


def brief_template_of(proposer: Proposer) -> str:
    """A proposer that is not a coding agent names another of the bundled templates as `brief_template`."""
    return str(getattr(proposer, "brief_template", "brief"))


def needs_view(proposer: Proposer) -> bool:
    """A proposer that reads no file of the archive sets `needs_view = False`, and no copy is made for it."""
    return bool(getattr(proposer, "needs_view", True))


class LimitReached(Exception):
    """The proposer has reached one of its limits. Its drafts are taken as they stand."""


@contextmanager
def until_limit(assignment: Assignment) -> Iterator[None]:
    """A proposer works in this block. If it reaches a limit, that is recorded and the iteration goes on."""
    try:
        yield
    except LimitReached as limit:
        assignment.recorder.write(Logged(name="limit reached", data={"limit": str(limit)}))
        assignment.progress.say(f"The proposer reached {limit}; its drafts are taken as they stand.")
    finally:
        assignment.progress.finished(assignment.label)


def is_affordable(assignment: Assignment, request: Request, at_once: int = 1) -> bool:
    """`at_once` is how many such requests may be in flight together."""
    return _spare_dollars(assignment, request, at_once) >= 0


def require_affordable(assignment: Assignment, request: Request) -> None:
    """A limit that allows no call at all is an error, or the search would end as if nothing had been found."""
    if is_affordable(assignment, request):
        return
    limit = f"proposer.usd={assignment.allowance:.2f}"
    if assignment.recorder.used.calls:
        raise LimitReached(limit)
    most = (assignment.allowance or 0) - _spare_dollars(assignment, request)
    raise MetaHarnessError(
        f"{limit} does not cover the proposer's first call, which may cost up to {dollars(most)}. Resume with a "
        "higher proposer.usd, or a lower proposer.model.max_tokens."
    )


def is_near_limit(assignment: Assignment, request: Request, turns_left: int) -> bool:
    return turns_left <= LAST_TURNS or _spare_dollars(assignment, request) < (assignment.allowance or 0) / 5


def _spare_dollars(assignment: Assignment, request: Request, at_once: int = 1) -> float:
    """What would be left of the allowance if this request cost the most that it can."""
    if assignment.allowance is None or not assignment.meter:
        return inf
    most = assignment.meter.at_most(request, assignment.recorder.counted_prefix(request))
    return assignment.allowance - assignment.recorder.used.usd - at_once * most.usd


def refusal(rejection: Rejected) -> MetaHarnessError:
    return MetaHarnessError(
        f"The proposer's model refused its request: {rejection}\n"
        "A resume asks it again. To let another model take over, resume with proposer.model.name=NAME."
    )


def with_resource_limits(limits: Limits, argv: Sequence[str]) -> list[str]:
    """Wrap a command so that it has a harness's limits of file size and memory."""
    script = f'ulimit -f {limits.file_mb << 10} -d {limits.memory_mb << 10} 2>/dev/null; exec "$@"'
    return ["bash", "-c", script, "bash", *argv]
