"""The metrics for class labels: `macro_f1`, `f1` and `mcc`. Their values are scikit-learn's."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from meta_harness.metrics import confusion
from meta_harness.metrics.confusion import Array, LabelCounts
from meta_harness.metrics.reading import LabelReader, Labels
from meta_harness.records.errors import InputError, suggestion
from meta_harness.records.task import Item, Task
from meta_harness.stats.metric import GradedItem, by_task
from meta_harness.stats.pooled import Counts, PooledMetric, Prediction, Scores, once_each

MOST_LABELS = 1000
MOST_DESCRIBED = 8
USUAL_POSITIVES = ("1", "true", "yes", "positive", "pos")
CLEARLY_RARER = 0.4
"""Of two labels, one that has at most this share of the rows is taken to be the positive one."""
NO_LABEL = "\0"
"""The wrong answer where only one label is known."""
NO_ANSWER = (
    "A failed item, or an answer that is none of the labels, counts as the wrong label that costs most."
)


class LabelMetric(PooledMetric):
    higher_is_better = True

    def prepare(self, tasks: Sequence[Task], trials: int) -> None:
        self._readers = {task.spec.name: LabelReader(task) for task in tasks}

    @staticmethod
    @abstractmethod
    def formula(counts: LabelCounts) -> Array: ...

    @classmethod
    def checked_task(cls, task: Task, where: str) -> Task:
        items = task.items
        name = f"{where}: `metric: {task.spec.metric}`"
        if any(item.target is None for item in items):
            raise InputError(f"{name} needs `target:`, the column of labels.")
        counts = LabelReader(task).count(items)
        if len(counts) < 2:
            raise InputError(f"{name} needs at least two labels, and all the targets are the same.")
        if len(counts) > MOST_LABELS or (not task.spec.labels and len(counts) > counts.total() / 2):
            raise InputError(
                f"{name} is for class labels, but {len(items):,} rows have {len(counts):,} different targets. "
                "Use `metric: mean`, or for numbers `spearman`."
            )
        return task

    def predictions(self, items: Sequence[GradedItem], trial: int) -> list[Prediction]:
        reader = self._readers[items[0].task]
        known = reader.known(row.item for row in items)
        read = []
        for row in items:
            scored = row.trials[trial]
            answer = reader.answer(scored, row.item, known)
            read.append(Prediction(reader.target(row.item), answer, scored.score, row.item))
        return self.with_wrong_answers(items[0].task, read, known)

    def with_wrong_answers(self, task: str, read: list[Prediction], known: Labels) -> list[Prediction]:
        """Give each item that has no answer the labels that lower the score most."""
        if self._readers[task].several:
            return [p._replace(answer=known - p.target) if p.answer is None else p for p in read]
        if not (missing := [place for place, p in enumerate(read) if p.answer is None]):
            return read
        labels = sorted(known if len(known) > 1 else known | {NO_LABEL})
        missed = [labels.index(min(read[place].target)) for place in missing]
        counts = count_labels(read, labels, once_each(len(read)))
        wrong = dict(zip(missing, confusion.costliest_labels(self.formula, counts, missed), strict=True))
        return [
            p._replace(answer=frozenset([labels[wrong[n]]])) if n in wrong else p for n, p in enumerate(read)
        ]

    def scores(self, task: str, predictions: Sequence[Prediction], counts: Counts) -> Scores:
        return self.formula(count_labels(predictions, _labels_in(predictions), counts))

    def weightiest(self, predictions: Sequence[Prediction]) -> Sequence[int]:
        """Return the items of the rarest labels."""
        counts = Counter(label for p in predictions for label in p.target)
        fewest = min(counts.values(), default=0)
        rarest = {label for label, count in counts.items() if count == fewest}
        return [n for n, p in enumerate(predictions) if p.target & rarest] or range(len(predictions))

    def right_and_wrong(
        self, task: str, predictions: Sequence[Prediction], places: Sequence[int], rng: Generator
    ) -> tuple[list[Prediction], list[Prediction]]:
        chosen = [predictions[place] for place in places]
        known = self._readers[task].known(p.item for p in predictions)
        wrong = []
        for p in chosen:
            others = [other.target for other in predictions if other.target != p.target]
            fallback = frozenset(sorted(known - p.target)[:1] or [NO_LABEL])
            wrong.append(p._replace(answer=others[rng.integers(len(others))] if others else fallback))
        return [p._replace(answer=p.target) for p in chosen], wrong

    def is_defined_on(self, items: Sequence[GradedItem]) -> bool:
        return all(len({p.target for p in self.predictions(own, 0)}) > 1 for own in by_task(items).values())

    def can_forecast(self, task: str, seen: Sequence[Item], whole: Sequence[Item]) -> bool:
        return self._readers[task].has_seen_most(seen, whole)

    def breakdown(self, items: Sequence[GradedItem]) -> list[str]:
        """Describe the labels with the lowest F1, over all the trials."""
        read = [p for trial in range(len(items[0].trials)) for p in self.predictions(items, trial)]
        labels, reader = _labels_in(read), self._readers[items[0].task]
        counts = count_labels(read, labels, once_each(len(read)))
        rows = sorted(zip(confusion.f1_by_label(counts)[0], labels, *(c[0] for c in counts), strict=True))
        return [
            f"`{reader.spelling(label)[:60]}`: F1 {f1:.2f}; found in {hits:.0f} of {wanted:.0f}, and given "
            f"wrongly to {given - hits:.0f}"
            for f1, label, hits, wanted, given in rows[:MOST_DESCRIBED]
            if f1 < 1 and label != NO_LABEL
        ]


class MacroF1(LabelMetric):
    description = (
        "It is the mean of each label's F1, so a rare label counts as much as a common one. " + NO_ANSWER
    )
    formula = staticmethod(confusion.macro_f1)


class Mcc(LabelMetric):
    description = (
        "It is the Matthews correlation between answers and targets: 1 if all are right, and 0 for a guess or for "
        "always the same label. " + NO_ANSWER
    )
    formula = staticmethod(confusion.mcc)

    @classmethod
    def checked_task(cls, task: Task, where: str) -> Task:
        if LabelReader(task).several:
            raise InputError(f"{where}: `metric: mcc` needs one label for each row. Use `f1` or `macro_f1`.")
        return super().checked_task(task, where)


class F1(LabelMetric):
    """The F1 of the positive label. For sets of labels with no positive one, it is the micro average."""

    description = (
        "It is the harmonic mean of precision and recall: for the positive label if one is named, and otherwise "
        "over all the labels that the answers list. " + NO_ANSWER
    )
    formula = staticmethod(confusion.micro_f1)

    def prepare(self, tasks: Sequence[Task], trials: int) -> None:
        super().prepare(tasks, trials)
        self._positives = {
            task.spec.name: self._readers[task.spec.name].keys(task.spec.positive)
            for task in tasks
            if task.spec.positive is not None
        }

    @classmethod
    def checked_task(cls, task: Task, where: str) -> Task:
        reader, positive = LabelReader(super().checked_task(task, where)), task.spec.positive
        counts = reader.count(task.items)
        if positive is None and not reader.several:
            positive = _usual_positive(reader, counts, where)
            note = f"F1 is that of the label {positive!r}. For another, set `positive:` in task.yaml."
            spec = task.spec.model_copy(update={"positive": positive})
            task = replace(task, spec=spec, notes=(*task.notes, note))
        if positive is None:
            return task
        if len(keys := reader.keys(positive)) != 1 or not keys <= counts.keys():
            advice = suggestion(positive, map(reader.spelling, counts))
            raise InputError(f"{where}: no row has the label {positive!r} that `positive:` names. {advice}")
        if not keys <= reader.count(task.splits["search"]).keys():
            raise InputError(
                f"{where}: no search item has the positive label {positive!r}, so every harness would score 0. "
                "Raise the size of search."
            )
        return task

    def with_wrong_answers(self, task: str, read: list[Prediction], known: Labels) -> list[Prediction]:
        if not (positive := self._positives.get(task)):
            return super().with_wrong_answers(task, read, known)
        return [
            p._replace(
                target=p.target & positive,
                answer=positive - p.target if p.answer is None else p.answer & positive,
            )
            for p in read
        ]

    def right_and_wrong(
        self, task: str, predictions: Sequence[Prediction], places: Sequence[int], rng: Generator
    ) -> tuple[list[Prediction], list[Prediction]]:
        right, wrong = super().right_and_wrong(task, predictions, places, rng)
        if positive := self._positives.get(task):
            wrong = [p._replace(answer=positive - p.target) for p in right]
        return right, wrong


def _usual_positive(reader: LabelReader, counts: Counter[str], where: str) -> str:
    """Of two labels, return the one that says yes, or else the clearly rarer one."""
    rarest = min(sorted(counts), key=counts.__getitem__)
    if len(counts) == 2:
        if len(usual := [key for key in counts if key.casefold() in USUAL_POSITIVES]) == 1:
            return reader.spelling(usual[0])
        if counts[rarest] <= CLEARLY_RARER * counts.total():
            return reader.spelling(rarest)
    raise InputError(
        f"{where}: `metric: f1` scores how well one label is found, and the data does not say which of its "
        f"{len(counts)} that is. Add a line such as `positive: {reader.spelling(rarest)}`, or use `macro_f1`."
    )


def _labels_in(predictions: Sequence[Prediction]) -> list[str]:
    return sorted({label for p in predictions for label in p.target | p.answer})


def count_labels(predictions: Sequence[Prediction], labels: Sequence[str], counts: Counts) -> LabelCounts:
    columns = {label: column for column, label in enumerate(labels)}
    wanted, given = np.zeros((2, len(predictions), len(labels)))
    for row, p in enumerate(predictions):
        for label in p.target:
            wanted[row, columns[label]] = 1
        for label in p.answer or ():
            given[row, columns[label]] = 1
    weights = counts.astype(np.float64)
    return LabelCounts(weights @ (wanted * given), weights @ wanted, weights @ given)
