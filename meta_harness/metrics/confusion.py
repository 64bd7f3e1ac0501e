"""F1 and MCC from the counts of each label, and the wrong labels that lower such a score most."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
MOST_TRIED = 100
"""So many labels are tried as wrong answers: those for which the first one costs most."""


class LabelCounts(NamedTuple):
    """Each array has a row for each sample, and a column for each label."""

    hits: Array
    wanted: Array
    """How many targets have the label."""
    given: Array
    """How many answers have it."""


def ratio(top: Array, bottom: Array) -> Array:
    """Divide, and give 0 where there is nothing to divide by, as scikit-learn does."""
    quotient: Array = np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), 0.0)
    return quotient


def f1_by_label(counts: LabelCounts) -> Array:
    return ratio(2 * counts.hits, counts.wanted + counts.given)


def macro_f1(counts: LabelCounts) -> Array:
    """Average over the labels that some target or some answer has."""
    return ratio(f1_by_label(counts).sum(axis=1), (counts.wanted + counts.given > 0).sum(axis=1))


def micro_f1(counts: LabelCounts) -> Array:
    return ratio(2 * counts.hits.sum(axis=1), (counts.wanted + counts.given).sum(axis=1))


def mcc(counts: LabelCounts) -> Array:
    items = counts.wanted.sum(axis=1)
    covariance = counts.hits.sum(axis=1) * items - (counts.wanted * counts.given).sum(axis=1)
    spreads = [items**2 - np.square(side).sum(axis=1) for side in (counts.wanted, counts.given)]
    return ratio(covariance, np.sqrt(np.maximum(spreads[0] * spreads[1], 0)))


def costliest_labels(
    formula: Callable[[LabelCounts], Array], counts: LabelCounts, missed: list[int]
) -> list[int]:
    """Choose a wrong label for each item that has no answer, so that the score is as low as can be found.

    `counts` has one row, and `missed` has the column of each such item's target. Leaving those items out of the
    answers would raise the precision, and so reward a crash on a hard item.
    """
    width = counts.given.shape[1]
    alone = formula(counts._replace(given=counts.given + np.eye(width)))
    labels = np.argsort(alone, kind="stable")[:MOST_TRIED]
    room = len(missed) - np.bincount(missed, minlength=width)[labels]

    def scores(extra: Array) -> Array:
        given = np.repeat(counts.given, len(extra), axis=0)
        given[:, labels] += extra
        return formula(counts._replace(given=given))

    # One search starts from nothing, and the others from giving one label all that it can take.
    starts = [np.zeros(len(labels)), *np.diag(room)[np.argsort(scores(np.diag(room)), kind="stable")[:3]]]
    found = [_improved(scores, _filled(scores, start, room, len(missed)), room) for start in starts]
    extra = min(found, key=lambda extra: float(scores(extra[None])[0]))
    return _unlike(np.array(missed), np.repeat(labels, extra.astype(np.int64)))


def _unlike(targets: NDArray[np.int64], labels: NDArray[np.int64]) -> list[int]:
    """Reorder the labels so that none stands beside the same target. No label has more than its room."""
    for place, target in enumerate(targets):
        if labels[place] == target:
            other = np.flatnonzero((targets != target) & (labels != target))[0]
            labels[[place, other]] = labels[[other, place]]
    return [int(label) for label in labels]


def _filled(scores: Callable[[Array], Array], extra: Array, room: NDArray[np.int64], total: int) -> Array:
    """Add wrong answers one at a time, each to the label where it costs most, until there are `total`."""
    steps = np.eye(len(extra))
    for _ in range(total - int(extra.sum())):
        extra = extra + steps[np.where(extra < room, scores(extra + steps), np.inf).argmin()]
    return extra


def _improved(scores: Callable[[Array], Array], extra: Array, room: NDArray[np.int64]) -> Array:
    """Move single wrong answers to another label for as long as that lowers the score."""
    steps, lowest = np.eye(len(extra)), np.inf
    while (score := float(scores(extra[None])[0])) < lowest - 1e-12:
        lowest = score
        for label in np.flatnonzero(extra):
            extra = _filled(scores, extra - steps[label], room, int(extra.sum()))
    return extra
