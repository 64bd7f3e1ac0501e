"""Gives iterations that run at the same time different things to work on."""

from collections.abc import Collection, Sequence

from meta_harness.archive.reader import Archive
from meta_harness.records.candidate import Candidate

FOCUSES = (
    "Mend the leader's commonest kind of failure.",
    "Try a mechanism that no candidate has used.",
    "Combine the ideas of two different candidates.",
    "Reach the leader's score with fewer tokens.",
)


def choose_focus(archive: Archive, candidates: Sequence[Candidate], taken: Collection[str]) -> str:
    return next((focus for focus in FOCUSES if focus not in taken), "")
