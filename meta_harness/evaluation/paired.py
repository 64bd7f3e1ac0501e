"""Puts two score sheets side by side."""

from collections.abc import Iterable
from typing import NamedTuple

from meta_harness.archive.score_table import ScoreTable
from meta_harness.records.candidate import Difference
from meta_harness.records.task import Item
from meta_harness.stats.paired import paired_gain


class PairedScore(NamedTuple):
    """Two harnesses' scores on one item, signed so that higher is better."""

    task: str
    item: Item
    ours: float
    theirs: float


def difference(ours: ScoreTable, theirs: ScoreTable, sign: int) -> Difference:
    """On the items that both have. A sheet set against itself differs by exactly nothing."""
    measured = gain_of(
        PairedScore(row.task, row.item, sign * row.score, sign * other.score)
        for row, other in ours.pairs(theirs)
    )
    return measured.model_copy(update={"interval": (0.0, 0.0)}) if ours is theirs else measured


def gain_of(scores: Iterable[PairedScore]) -> Difference:
    pairs: dict[str, list[tuple[float, float]]] = {}
    groups: dict[str, list[str]] = {}
    for score in scores:
        pairs.setdefault(score.task, []).append((score.ours, score.theirs))
        groups.setdefault(score.task, []).append(score.item.group)
    return paired_gain(pairs, groups)
