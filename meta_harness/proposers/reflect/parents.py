"""Chooses parents among the candidates that are best on some item, as GEPA does (Agrawal et al. 2025)."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence

from meta_harness.archive.reader import Archive
from meta_harness.archive.search_results import item_scores
from meta_harness.records.candidate import Candidate


def draw_parents(
    archive: Archive, ranked: Sequence[Candidate], count: int, rng: random.Random
) -> list[Candidate]:
    """`ranked` is best first. Where `feedback=` hides single items, parents come from the frontier instead."""
    scored = [c for c in ranked if c.status == "scored" and c.lead != "lost"]
    oriented = archive.item_direction.oriented
    scores = {c.id: {n: oriented(score) for n, score in item_scores(archive, c).items()} for c in scored}
    weights = _weights_to_save(archive, scored) if archive.goal.saves else items_led(scores)
    if not weights:
        weights = {c.id: 1 for c in archive.frontier(scored) or scored}
        weights[scored[0].id] = len(weights)
    by_id = {candidate.id: candidate for candidate in scored}
    return [by_id[name] for name in rng.choices(list(weights), list(weights.values()), k=count)]


def _weights_to_save(archive: Archive, scored: Sequence[Candidate]) -> dict[str, int]:
    """Half of the draws go to the leader, and the rest to the frontier, where a cheap candidate may be mended."""
    others = {c.id: 1 for c in archive.frontier(scored) if c.id != scored[0].id}
    return {scored[0].id: max(len(others), 1), **others}


def items_led(scores: Mapping[str, Mapping[int, float]]) -> dict[str, int]:
    """Count the items on which each candidate is best. `scores` has the best candidate first.

    A candidate is left out if better ones are as good on all of its items. Items on which all tie do not count.
    """
    leaders = []
    for item in {item for own in scores.values() for item in own}:
        on_item = {name: own[item] for name, own in scores.items() if item in own}
        if (best := max(on_item.values())) > min(on_item.values()):
            leaders.append({name for name, score in on_item.items() if score == best})
    for name in reversed(list(scores)):
        if {name} not in leaders:
            for names in leaders:
                names.discard(name)
    counts = Counter(name for names in leaders for name in names)
    return {name: counts[name] for name in scores if counts[name]}
