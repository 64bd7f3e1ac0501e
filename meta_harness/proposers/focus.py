"""Gives iterations that run at the same time different things to work on."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, count, zip_longest

from meta_harness.archive.item_table import ItemTable
from meta_harness.archive.reader import Archive
from meta_harness.proposers.digest.failures import failures_of
from meta_harness.proposers.digest.ideas import leading
from meta_harness.proposers.digest.items import merge_partners
from meta_harness.records.candidate import Candidate

MOST_GROUPS = 4
NEW_MECHANISM = "Try a mechanism that no candidate has used."
FEWER_TOKENS = "Reach the leader's score with fewer tokens, and then spend what you save where it helps."


def choose_focus(archive: Archive, candidates: Sequence[Candidate], taken: Collection[str]) -> str:
    """Return the most promising focus that is not `taken`.

    No text names the leader or counts its failures, so a focus still counts as taken after the lead has changed.
    """
    leader = leading(archive, candidates)
    mendings, merges = [], []
    if leader:
        groups = failures_of(archive, leader).groups[:MOST_GROUPS]
        mendings = [f"Mend the leader's failures in which {group.title}." for group in groups]
        partners = [other for other, _ in merge_partners(ItemTable(archive, candidates), leader)]
        # Without traces, the frontier is the best guess at who does something else well.
        partners = partners or [c for c in archive.frontier(candidates) if c.id != leader.id][:1]
        merges = [f"Merge what {other.id} does well into the leader." for other in partners]
    mendings = mendings or ["Improve the leader by changing one of its mechanisms."]
    cheaper = [FEWER_TOKENS] if leader and leader.tokens_per_item else []
    in_turns = chain.from_iterable(zip_longest(mendings, [NEW_MECHANISM], merges, cheaper))
    return next(focus for focus in chain(in_turns, _further()) if focus and focus not in taken)


def _further() -> Iterator[str]:
    for place in count(2):
        yield f"List mechanisms that no candidate has used, the most promising first, and try number {place}."
