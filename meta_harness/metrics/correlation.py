"""The metrics for numbers: `pearson` and `spearman`. Their values are SciPy's, or 0 where one side is constant."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from meta_harness.metrics.confusion import Array, ratio
from meta_harness.metrics.reading import NumberReader
from meta_harness.records.errors import InputError
from meta_harness.records.task import Task
from meta_harness.stats.metric import GradedItem, by_task
from meta_harness.stats.pooled import Counts, PooledMetric, Prediction, Scores, once_each

MOST_CUTS = 64
MOST_DESCRIBED = 8
LEAST_CHANGE = 0.1
"""In standard deviations: an answer that moves less has neither fixed nor broken its item."""
MISSING_DISTANCE = 100.0
"""In standard deviations: a missing answer is further from its target than any that was given."""
NO_ANSWER = (
    "An item's own score does not count, and neither does the scale of the answers. A failed item, or an answer "
    "that is not one number, counts as an answer at the wrong end of the scale."
)


class Pearson(PooledMetric):
    description = "It is the linear correlation between the answers and the targets, as numbers. " + NO_ANSWER
    higher_is_better = True

    def prepare(self, tasks: Sequence[Task], trials: int) -> None:
        self._readers = {task.spec.name: NumberReader(task) for task in tasks}

    @classmethod
    def checked_task(cls, task: Task, where: str) -> Task:
        reader, name = NumberReader(task), f"`metric: {task.spec.metric}`"
        for item in task.items:
            if reader.number(item.target) is None:
                raise InputError(
                    f"{item.source}: {name} needs a number as the target, not {(item.target or '')[:60]!r}. "
                    "Correct it, or choose another metric."
                )
        if len({reader.number(item.target) for item in task.splits["search"]}) < 2:
            raise InputError(
                f"{where}: {name} needs targets that differ, and those in search are all the same."
            )
        return task

    def scaled(self, values: Array, counts: Counts) -> Array:
        """Return the values that are correlated, with a row for each sample. Scaling keeps their squares finite."""
        return np.broadcast_to(values / (np.abs(values).max() or 1), counts.shape)

    def wrong_ends(self, targets: Array, low: float, high: float) -> tuple[Array, Array]:
        """Return the worst high answer and the worst low answer for items with these targets, in rising order."""
        return np.full(len(targets), high), np.full(len(targets), low)

    def predictions(self, items: Sequence[GradedItem], trial: int) -> list[Prediction]:
        targets, answers = self._numbers(items, trial)
        if np.isnan(answers).any():
            answers = self._with_wrong_answers(targets, answers)
        pairs = zip(targets.tolist(), answers.tolist(), items, strict=True)
        return [
            Prediction(target, answer, row.trials[trial].score, row.item) for target, answer, row in pairs
        ]

    def _numbers(self, items: Sequence[GradedItem], trial: int) -> tuple[Array, Array]:
        """Return the targets and the answers, with NaN where there is no answer."""
        number = self._readers[items[0].task].number
        targets = np.array([number(row.item.target) for row in items], dtype=np.float64)
        answers = np.array([number(row.trials[trial].answer) for row in items], dtype=np.float64)
        return targets, answers

    def _with_wrong_answers(self, targets: Array, answers: Array) -> Array:
        """Give high answers to the missing items with low targets, and low ones to the rest. Try each cut."""
        missing = np.flatnonzero(np.isnan(answers))
        missing = missing[np.argsort(targets[missing], kind="stable")]
        scale = np.concatenate([targets, answers])
        high, low = self.wrong_ends(targets[missing], float(np.nanmin(scale)), float(np.nanmax(scale)))
        options = []
        for cut in np.unique(np.linspace(0, len(missing), MOST_CUTS).round().astype(np.int64)):
            options.append(option := answers.copy())
            option[missing] = np.concatenate([high[:cut], low[cut:]])
        return min(
            options, key=lambda option: float(self._correlate(targets, option, once_each(len(option)))[0])
        )

    def scores(self, task: str, predictions: Sequence[Prediction], counts: Counts) -> Scores:
        return self._correlate(*_columns(predictions), counts)

    def _correlate(self, targets: Array, answers: Array, counts: Counts) -> Scores:
        one, other = (self._centred(values, counts) for values in (targets, answers))
        spread = np.sqrt((counts * one * one).sum(axis=1) * (counts * other * other).sum(axis=1))
        return np.clip(ratio((counts * one * other).sum(axis=1), spread), -1, 1)

    def _centred(self, values: Array, counts: Counts) -> Array:
        scaled = self.scaled(values, counts)
        # Measuring from a value that was drawn makes a constant sample exactly zero, whatever the rounding.
        scaled = scaled - np.take_along_axis(scaled, counts.argmax(axis=1)[:, None], axis=1)
        means: Array = (counts * scaled).sum(axis=1, keepdims=True) / counts.sum(axis=1, keepdims=True)
        return scaled - means

    def right_and_wrong(
        self, task: str, predictions: Sequence[Prediction], places: Sequence[int], rng: Generator
    ) -> tuple[list[Prediction], list[Prediction]]:
        """The wrong answer is another item's target."""
        chosen = [predictions[place] for place in places]
        others = rng.choice([p.target for p in predictions], len(chosen)).tolist()
        wrong = [p._replace(answer=other) for p, other in zip(chosen, others, strict=True)]
        return [p._replace(answer=p.target) for p in chosen], wrong

    def is_defined_on(self, items: Sequence[GradedItem]) -> bool:
        return all(len({p.target for p in self.predictions(own, 0)}) > 1 for own in by_task(items).values())

    def item_scores(self, items: Sequence[GradedItem]) -> list[float]:
        """Give 1 to an answer that stands where its target does, and 0 to one two standard deviations away."""
        errors = self._errors(items)
        nearness = [round(max(0, 1 - errors[row.task, row.item.id] / 2), 1) for row in items]
        return nearness if self.item_direction.sign > 0 else [round(1 - value, 1) for value in nearness]

    def item_gains(self, ours: Sequence[GradedItem], theirs: Sequence[GradedItem]) -> list[float]:
        """An answer that changed is better if it stands nearer to its target, each on its own scale."""
        our_errors, their_errors = self._errors(ours), self._errors(theirs)
        gains = []
        for one, other in zip(ours, theirs, strict=True):
            number, key = self._readers[one.task].number, (one.task, one.item.id)
            is_same = {number(t.answer) for t in one.trials} == {number(t.answer) for t in other.trials}
            gain = their_errors[key] - our_errors[key]
            gains.append(0.0 if is_same or abs(gain) < LEAST_CHANGE else gain)
        return gains

    def _errors(self, items: Sequence[GradedItem]) -> dict[tuple[str, str], float]:
        """Return how far each item's answers are from its target, in standard deviations."""
        errors = {}
        for task, own in by_task(items).items():
            distances = [self._distances(own, trial) for trial in range(len(own[0].trials))]
            for row, error in zip(own, np.mean(distances, axis=0).tolist(), strict=True):
                errors[task, row.item.id] = error
        return errors

    def _distances(self, items: Sequence[GradedItem], trial: int) -> Array:
        """The items with no answer are left out of the scales, so that they do not move the others."""
        targets, answers = self._numbers(items, trial)
        distances, given = np.full(len(items), MISSING_DISTANCE), ~np.isnan(answers)
        if given.any():
            distances[given] = np.abs(self._standard(targets[given]) - self._standard(answers[given]))
        return distances

    def _standard(self, values: Array) -> Array:
        centred: Array = self._centred(values, once_each(len(values)))[0]
        return centred / (float(centred.std()) or 1)

    def breakdown(self, items: Sequence[GradedItem]) -> list[str]:
        """Describe the items whose answers are furthest out of place."""
        errors = self._errors(items)
        worst = sorted(items, key=lambda row: -errors[row.task, row.item.id])[:MOST_DESCRIBED]
        return [
            f"{row.item.id}: target {(row.item.target or '')[:40]!r}, "
            + ("failed" if row.trials[0].answer is None else f"answer {row.trials[0].answer[:40]!r}")
            for row in worst
            if errors[row.task, row.item.id] > 1e-9
        ]


class Spearman(Pearson):
    description = "It is the rank correlation between the answers and the targets, as numbers. " + NO_ANSWER

    def scaled(self, values: Array, counts: Counts) -> Array:
        """Return each value's rank in each sample. Equal values share their mean rank."""
        _, level = np.unique(values, return_inverse=True)
        order = np.argsort(level, kind="stable")
        firsts = np.flatnonzero(np.diff(level[order], prepend=-1))
        drawn = np.add.reduceat(counts[:, order], firsts, axis=1)
        ranks: Array = (drawn.cumsum(axis=1) - drawn / 2)[:, level]
        return ranks

    def wrong_ends(self, targets: Array, low: float, high: float) -> tuple[Array, Array]:
        """These lie beyond every answer, and in the opposite order to the targets."""
        _, level = np.unique(targets, return_inverse=True)
        step = max(abs(low), abs(high), 1) / 1e6
        return high + step * (level.max() + 1 - level), low - step * (level + 1)


def _columns(predictions: Sequence[Prediction]) -> tuple[Array, Array]:
    return np.array([p.target for p in predictions]), np.array([p.answer for p in predictions])
