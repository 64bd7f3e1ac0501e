"""The form in which a task's own metric gets targets and answers: as labels, as numbers or as text."""

import math
import re
from collections.abc import Collection, Sequence
from statistics import fmean
from typing import Any

from meta_harness.blocks.thinking import without_thinking
from meta_harness.metrics.reading import LabelReader, Labels, NumberReader
from meta_harness.records.task import Item, Task
from meta_harness.scorers.exact import ExactScorer
from meta_harness.scorers.registry import scorer_for
from meta_harness.stats.metric import GradedItem
from meta_harness.stats.pooled import Prediction

MOST_OPTIONS = 12
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?(e[-+][0-9]{1,2})?")
_BOOLEANS = {"false": False, "true": True}


class TextForm:
    """The answer is as the harness gave it, without its thinking. This is also the base of the other forms."""

    def read(self, items: Sequence[GradedItem], trial: int) -> list[Prediction]:
        """The answer is None where there is no usable one."""
        answers = self.answers(items, trial)
        return [
            Prediction(self.target(row.item), answer, row.trials[trial].score, row.item)
            for row, answer in zip(items, answers, strict=True)
        ]

    def target(self, item: Item) -> Any:
        return item.target

    def answers(self, items: Sequence[GradedItem], trial: int) -> list[Any]:
        given = (row.trials[trial].answer for row in items)
        return [None if answer is None else without_thinking(answer) for answer in given]

    def wrong_answers(self, target: Any, read: Sequence[Prediction]) -> list[Any]:
        """Return at least one answer that could stand in for a failure. The first is a good guess at the worst."""
        given = sorted({p.answer for p in read if p.answer not in (None, target)})
        return list(dict.fromkeys(["", *given[:1], *given[-1:]]))

    def can_forecast(self, seen: Sequence[Item], whole: Sequence[Item]) -> bool:
        return True


class LabelForm(TextForm):
    """A label is spelled as in the task's list of labels. With `label_set`, it is a sorted list of those.

    Labels that are all numbers, or all booleans, are given as such. As text, "10" would rank below "2".
    """

    def __init__(self, task: Task) -> None:
        self._reader = LabelReader(task)
        self._values = _values_of(self._reader.known(task.items))

    def _label(self, key: str) -> Any:
        return self._values.get(key, self._reader.spelling(key))

    def _spelled(self, keys: Labels) -> Any:
        labels = tuple(sorted(map(self._label, keys)))
        return labels if self._reader.several else labels[0]

    def target(self, item: Item) -> Any:
        return self._spelled(self._reader.target(item))

    def answers(self, items: Sequence[GradedItem], trial: int) -> list[Any]:
        known = self._reader.known(row.item for row in items)
        found = (self._reader.answer(row.trials[trial], row.item, known) for row in items)
        return [None if keys is None else self._spelled(keys) for keys in found]

    def wrong_answers(self, target: Any, read: Sequence[Prediction]) -> list[Any]:
        counts = self._reader.count(p.item for p in read)
        keys = sorted(self._reader.known(p.item for p in read), key=lambda key: (counts[key], key))
        labels = list(map(self._label, keys))
        if self._reader.several:
            return [tuple(sorted(set(labels) - set(target))), ()]
        others = [label for label in labels if label != target] or [""]
        return others if len(others) <= MOST_OPTIONS else [*others[: MOST_OPTIONS - 1], others[-1]]

    def can_forecast(self, seen: Sequence[Item], whole: Sequence[Item]) -> bool:
        return self._reader.has_seen_most(seen, whole)


class NumberForm(TextForm):
    def __init__(self, task: Task) -> None:
        self._reader = NumberReader(task)
        self._scale = [self.target(item) for item in task.splits["search"]]

    def target(self, item: Item) -> Any:
        return self._reader.number(item.target)

    def answers(self, items: Sequence[GradedItem], trial: int) -> list[Any]:
        return [self._reader.number(row.trials[trial].answer) for row in items]

    def wrong_answers(self, target: Any, read: Sequence[Prediction]) -> list[Any]:
        """Return both ends of the scale, the farther one first."""
        scale = [*self._scale, *(p.target for p in read), *(p.answer for p in read if p.answer is not None)]
        ends = sorted({min(scale), max(scale)} - {target}, key=lambda end: -abs(end - target))
        return ends or [target + 1]

    def error(self, row: GradedItem) -> float:
        """Return the mean distance of the item's answers from its target. It is infinite if one is missing."""
        answers = (self._reader.number(trial.answer) for trial in row.trials)
        return fmean(
            math.inf if answer is None else abs(answer - self.target(row.item)) for answer in answers
        )


def _values_of(texts: Collection[str]) -> dict[str, Any]:
    """Return the number or the boolean that each text spells, or nothing unless each spells one of its own."""
    if all(text.casefold() in _BOOLEANS for text in texts):
        values: dict[str, Any] = {text: _BOOLEANS[text.casefold()] for text in texts}
    elif all(map(_NUMBER.fullmatch, texts)):
        are_whole = all(float(text).is_integer() for text in texts)
        values = {text: int(float(text)) if are_whole else float(text) for text in texts}
    else:
        return {}
    return values if len(set(values.values())) == len(values) else {}


def form_for(task: Task) -> TextForm:
    scorer = scorer_for(task.spec)
    is_free_text = isinstance(scorer, ExactScorer) and not task.spec.labels
    if scorer.answer_kind == "number" or (
        is_free_text and all(_NUMBER.fullmatch(item.target or "") for item in task.items)
    ):
        return NumberForm(task)
    return LabelForm(task) if scorer.targets_are_labels and task.spec.labels else TextForm()
