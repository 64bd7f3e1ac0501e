"""A person, or any coding agent, proposes between `ask` and `tell`."""

from collections.abc import Sequence

from meta_harness.proposers.base import Assignment
from meta_harness.records.candidate import Proposal
from meta_harness.records.settings import Settings


class AwaitingProposals(Exception):
    """The loop stops here, and the sweep goes on when somebody calls `tell`."""


class External:
    def __init__(self, settings: Settings) -> None:
        """There is nothing to set up."""

    def check(self, starting: Sequence[Proposal]) -> None:
        """Any starting harness will do."""

    async def propose(self, assignment: Assignment) -> None:
        raise AwaitingProposals
