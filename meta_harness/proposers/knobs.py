"""A proposer with no model: it tries other values for the options that a harness declares.

This is local search from the best candidate so far, and a control that a coding agent has to beat.
"""

import itertools
import random
from collections.abc import Iterator, Sequence

from meta_harness.archive.files import write_folder
from meta_harness.archive.proposals import proposal_text
from meta_harness.proposers.base import Assignment
from meta_harness.proposers.options import OptionSearch, declared_options
from meta_harness.records.candidate import Proposal
from meta_harness.records.errors import InputError
from meta_harness.records.settings import Settings


class Knobs:
    needs_view = False

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._search = OptionSearch()

    def check(self, starting: Sequence[Proposal]) -> None:
        if not any(declared_options(proposal.files.get("harness.py", b"")) for proposal in starting):
            raise InputError(
                "proposer=knobs needs a starting harness that declares options, such as "
                "`SHOTS: Literal[1, 2, 4] = 2`. Add one, or add `--harness tunable`."
            )

    async def propose(self, assignment: Assignment) -> None:
        self._search.learn(assignment.ranked, assignment.archive.harness)
        for proposal in itertools.islice(self._untried(assignment), self._settings.proposals):
            folder = assignment.workspace.drafts / proposal.name
            while folder.exists():
                folder = folder.with_name(f"{folder.name}-again")
            note = proposal_text(proposal.hypothesis, proposal.parents)
            write_folder(folder, {**proposal.files, "proposal.md": note})

    def _untried(self, assignment: Assignment) -> Iterator[Proposal]:
        """The best candidate's neighbours, nearest first, and then the next best one's."""
        rng = random.Random(f"{self._settings.seed}/{assignment.iteration}")
        for parent in assignment.ranked:
            if parent.status in ("scored", "stopped") and self._search.has_options(parent):
                yield from self._search.neighbours(parent, assignment.archive.harness(parent), rng)
