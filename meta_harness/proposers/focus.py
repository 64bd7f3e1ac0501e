"""Gives iterations that run at the same time different things to work on."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, count, zip_longest

from meta_harness.archive.item_table import ItemTable
from meta_harness.archive.reader import Archive
from meta_harness.proposers.digest.failures import failures_of
from meta_harness.proposers.digest.ideas import merge_partners
from meta_harness.records.candidate import Candidate

MOST_GROUPS = 4
NEW_MECHANISM = "Try a mechanism that no candidate has used."
FEWER_TOKENS = "Reach the leader's score with fewer tokens, and then spend what you save where it helps."
CHEAPER_MODEL = "Have a cheaper model answer more of the items, and find a cheap sign of when it is wrong."
SAVINGS = (
    "Shorten the leader's prompts: keep only the instructions and examples that change its answers.",
    "Make fewer calls: let code answer the items that it can, or stop as soon as the answer is clear.",
    "Shorten the replies that the leader asks for.",
)


def choose_focus(archive: Archive, candidates: Sequence[Candidate], taken: Collection[str]) -> str:
    """Return the most promising focus that is not `taken`.

    No text names the leader or counts its failures, so a focus still counts as taken after the lead has changed.
    """
    in_turns = (_ways_to_save if archive.goal.saves else _ways_to_improve)(archive, candidates)
    return next(focus for focus in chain(in_turns, _further()) if focus and focus not in taken)


def _ways_to_improve(archive: Archive, candidates: Sequence[Candidate]) -> Iterable[str | None]:
    leader = archive.leader_or_best(candidates)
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
    return chain.from_iterable(zip_longest(mendings, [NEW_MECHANISM], merges, cheaper))


def _ways_to_save(archive: Archive, candidates: Sequence[Candidate]) -> Iterable[str | None]:
    goal = archive.goal
    too_weak = [c for c in archive.frontier(candidates) if not goal.is_good_enough(c)]
    mendings = [f"Bring the score of {c.id} within the margin, and keep it cheap." for c in too_weak[:1]]
    routing = [CHEAPER_MODEL] if archive.manifest.settings.models else []
    return [*routing, *mendings, *SAVINGS, NEW_MECHANISM]


def _further() -> Iterator[str]:
    for place in count(2):
        yield f"List mechanisms that no candidate has used, the most promising first, and try number {place}."
