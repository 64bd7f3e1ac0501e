"""The `Proposer` protocol, and the assignment that a proposer gets for each iteration."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from meta_harness.models.meter import MeteredClient
from meta_harness.models.recorder import CallRecorder
from meta_harness.proposers.workspace import Workspace
from meta_harness.records.candidate import Candidate, Proposal
from meta_harness.records.events import Event
from meta_harness.records.progress import Progress
from meta_harness.records.settings import Settings
from meta_harness.workers.executor import SandboxConfig

MOST_TRIED = 100
"""Train rows of each task that one try of a draft may run on."""


@dataclass(frozen=True)
class Assignment:
    iteration: int
    brief: str
    workspace: Workspace
    ranked: Sequence[Candidate]
    """Every candidate so far: the scored ones, best first, and then the rest."""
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
    progress: Progress


class Proposer(Protocol):
    def __init__(self, settings: Settings) -> None: ...

    def check(self, starting: Sequence[Proposal]) -> None:
        """Raise InputError if it cannot work from these starting harnesses. Nothing has been spent yet."""

    async def propose(self, assignment: Assignment) -> None:
        """Write `settings.proposals` harness folders into the workspace's `drafts`."""


def try_command_of(proposer: Proposer) -> str:
    """A proposer that tries drafts by a command in its workspace, not by a tool, names it as `try_command`."""
    return str(getattr(proposer, "try_command", ""))
