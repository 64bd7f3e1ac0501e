"""What an iteration's proposer is given. It is stored first, so that a resumed iteration is given the same."""

from collections.abc import Iterable

from pydantic import Field

from meta_harness.records.base import Record
from meta_harness.records.candidate import Candidate, CandidateId, Lead

Notes = dict[str, str]
"""The text files in a proposer's `notes` folder, by their path in it."""
NOTES_FILE = "notes.md"


class IterationStart(Record):
    number: int
    proposer: str = ""
    """The kind of proposer and the name of its model."""
    seen: tuple[CandidateId, ...] = ()
    """The candidates that it may read. Those of iterations that were still in flight are left out."""
    leads: dict[CandidateId, Lead] = Field(default_factory=dict)
    """How their leads stood. That is all about them that other iterations can still change."""
    finished: tuple[int, ...] = ()
    """The iterations whose briefs and transcripts it may read."""
    focus: str = ""
    """What it is asked to work on, if several iterations run at once."""
    others: tuple[str, ...] = ()
    """What the other iterations in flight were working on, or had handed in."""
    notes: Notes = Field(default_factory=dict)

    def as_seen(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """Return the candidates that it may read, as they stood when it began."""
        seen = set(self.seen)
        return [c.model_copy(update={"lead": self.leads.get(c.id)}) for c in candidates if c.id in seen]
