"""The default metric: the mean of the items' scores."""

from collections.abc import Sequence
from statistics import fmean

from meta_harness.records.candidate import Difference
from meta_harness.records.events import Scored
from meta_harness.stats.metric import GradedItem, Metric, by_task


class Mean(Metric):
    """A mean needs no bootstrap. Its formulas are imported late, since listing a sweep should not load NumPy."""

    supports_racing = True

    def compute(self, results: Sequence[Scored]) -> float:
        return fmean(result.score for result in results)

    def item_score(self, item: GradedItem) -> float:
        """Return the item's part in the mean."""
        return item.score

    def task_score(self, items: Sequence[GradedItem]) -> float:
        """Average each item's trials first, as the interval does."""
        return fmean(map(self.item_score, items))

    def standard_error(self, items: Sequence[GradedItem]) -> float | None:
        from meta_harness.stats.paired import standard_error

        scores = {task: list(map(self.item_score, own)) for task, own in by_task(items).items()}
        return standard_error(scores, _group_names(items))

    def gain(self, ours: Sequence[GradedItem], theirs: Sequence[GradedItem]) -> Difference:
        from meta_harness.stats.paired import paired_gain

        oriented = self.direction.oriented
        pairs: dict[str, list[tuple[float, float]]] = {}
        for one, other in zip(ours, theirs, strict=True):
            pair = oriented(self.item_score(one)), oriented(self.item_score(other))
            pairs.setdefault(one.task, []).append(pair)
        return paired_gain(pairs, _group_names(ours))


def _group_names(items: Sequence[GradedItem]) -> dict[str, list[str]]:
    return {task: [graded.item.group for graded in own] for task, own in by_task(items).items()}
