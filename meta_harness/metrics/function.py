"""The metric for `file.py:function`: a function in the task's own code, which runs in a sandbox."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from meta_harness.metrics.forms import NumberForm, form_for
from meta_harness.metrics.permission import code_key, permission_for
from meta_harness.metrics.process import process_for
from meta_harness.records.base import Json
from meta_harness.records.errors import InputError, MetaHarnessError
from meta_harness.records.task import Direction, Item, Task
from meta_harness.stats.metric import GradedItem, by_task
from meta_harness.stats.pooled import Counts, PooledMetric, Prediction, Scores
from meta_harness.stats.registry import metric_for

MOST_SEARCHED_TARGETS = 30
"""The worst stand-in for a failure is searched for so many different targets. The rest get a guess at it."""


class FunctionMetric(PooledMetric):
    description = (
        "It is a function of the task's own, of all the answers and targets together. A failed item counts as the "
        "wrong answer that costs most."
    )
    samples = 400

    def prepare(self, tasks: Sequence[Task], trials: int) -> None:
        self._functions = {task.spec.name: TaskFunction(task, self.direction) for task in tasks}

    @classmethod
    def checked_task(cls, task: Task, where: str) -> Task:
        name = posixpath.normpath(task.spec.metric)
        if (file := name.rpartition(":")[0]) not in task.code:
            raise InputError(f"{where}: the metric's file {file} is not in the task's folder. Put it there.")
        return replace(task, spec=task.spec.model_copy(update={"metric": name}))

    def predictions(self, items: Sequence[GradedItem], trial: int) -> list[Prediction]:
        function = self._functions[items[0].task]
        return function.with_wrong_answers(function.form.read(items, trial))

    def task_score(self, items: Sequence[GradedItem]) -> float:
        function = self._functions[items[0].task]
        return float(np.mean([function.score(trial) for trial in self._read(items)]))

    def scores(self, task: str, predictions: Sequence[Prediction], counts: Counts) -> Scores:
        places = np.arange(len(predictions))
        return self._functions[task].values(predictions, [np.repeat(places, row).tolist() for row in counts])

    def weightiest(self, predictions: Sequence[Prediction]) -> Sequence[int]:
        """Return the items with the rarest targets."""
        counts = Counter(p.target for p in predictions)
        fewest = min(counts.values())
        return [place for place, p in enumerate(predictions) if counts[p.target] == fewest]

    def right_and_wrong(
        self, task: str, predictions: Sequence[Prediction], places: Sequence[int], rng: Generator
    ) -> tuple[list[Prediction], list[Prediction]]:
        function, chosen = self._functions[task], [predictions[place] for place in places]
        wrong = []
        for p in chosen:
            others = [other.target for other in predictions if other.target != p.target]
            if others and function.takes_targets_as_answers:
                wrong.append(function.failed(p, others[rng.integers(len(others))]))
            else:
                wrong.append(function.failed(p, function.form.wrong_answers(p.target, predictions)[0]))
        return function.solved(chosen, predictions), wrong

    def is_defined_on(self, items: Sequence[GradedItem]) -> bool:
        for task, own in by_task(items).items():
            function, read = self._functions[task], self.predictions(own, 0)
            has_one_target = len({p.target for p in read}) == 1 and read[0].target is not None
            if has_one_target or np.isnan(function.value(read)):
                return False
        return True

    def item_gains(self, ours: Sequence[GradedItem], theirs: Sequence[GradedItem]) -> list[float]:
        """Of two numbers with the same score, the one nearer to the target is better."""
        gains = super().item_gains(ours, theirs)
        for place, (one, other) in enumerate(zip(ours, theirs, strict=True)):
            form = self._functions[one.task].form
            if not gains[place] and isinstance(form, NumberForm):
                our_error, their_error = form.error(one), form.error(other)
                gains[place] = float(our_error < their_error) - float(our_error > their_error)
        return gains

    def can_forecast(self, task: str, seen: Sequence[Item], whole: Sequence[Item]) -> bool:
        return self._functions[task].form.can_forecast(seen, whole)


class TaskFunction:
    """One task's function. Nothing of it runs until a value is asked for."""

    def __init__(self, task: Task, direction: Direction) -> None:
        self._task = task
        self._direction = direction
        self.form = form_for(task)

    @cached_property
    def _key(self) -> str:
        return code_key(self._task)

    def _request(self, read: Sequence[Prediction], samples: list[list[int]]) -> Json:
        columns = {
            "targets": [p.target for p in read],
            "answers": [p.answer for p in read],
            "scores": [p.score for p in read],
            "rows": [p.item.row for p in read],
        }
        permission = permission_for(self._task, self._key)
        return process_for(self._task, self._key, permission).request(columns, samples)

    def values(self, read: Sequence[Prediction], samples: list[list[int]]) -> Scores:
        """Return the function's value on each list of places, or NaN where it raises or gives no finite number."""
        return np.array(self._request(read, samples)["values"], dtype=np.float64)

    def value(self, read: Sequence[Prediction]) -> float:
        return float(self.values(read, [list(range(len(read)))])[0])

    def score(self, read: Sequence[Prediction]) -> float:
        """Where the function has no value, as a correlation has none for one constant answer, nothing is earned."""
        reply = self._request(read, [list(range(len(read)))])
        if reply["values"][0] is not None:
            return float(reply["values"][0])
        split = next((name for name, items in self._task.splits.items() if read[0].item in items), None)
        if reply["error"] and split and len(read) == len(self._task.splits[split]):
            # An error's own words may quote a hidden row, and an external proposer reads this message.
            words = f": {reply['error']['words']}" if split == "search" else ""
            raise MetaHarnessError(
                f"The metric {self._task.spec.metric} raised {reply['error']['kind']} on the {split} items{words}. "
                "The sweep has its own copy of it. After mending yours, `rescore` the sweep."
            )
        return self._floor

    def failed(self, prediction: Prediction, answer: Any) -> Prediction:
        return prediction._replace(answer=answer, score=self._task.spec.failed_score)

    def solved(self, chosen: Sequence[Prediction], among: Sequence[Prediction]) -> list[Prediction]:
        direction = self._task.spec.direction
        best = max(
            [float(direction is Direction.MAXIMIZE), *(p.score for p in among)], key=direction.oriented
        )
        return [
            p._replace(answer=p.target if self.takes_targets_as_answers else p.answer, score=best)
            for p in chosen
        ]

    def with_wrong_answers(self, read: list[Prediction]) -> list[Prediction]:
        """Give the items that have no answer, target by target, the wrong one with which the function is worst."""
        missing: dict[Any, set[int]] = {}
        for place, prediction in enumerate(read):
            if prediction.answer is None:
                missing.setdefault(prediction.target, set()).add(place)
        options = {target: self.form.wrong_answers(target, read) for target in missing}
        filled = [self.failed(p, options[p.target][0]) if p.answer is None else p for p in read]
        for target in sorted(missing, key=lambda target: -len(missing[target]))[:MOST_SEARCHED_TARGETS]:
            versions = [
                [self.failed(p, answer) if place in missing[target] else p for place, p in enumerate(filled)]
                for answer in options[target]
            ]
            if len(versions) > 1:
                values = self._direction.sign * np.array([self.value(version) for version in versions])
                filled = versions[int(np.nan_to_num(values, nan=np.inf).argmin())]
        return filled

    @cached_property
    def _search_items(self) -> list[Prediction]:
        return [Prediction(self.form.target(item), None, 0, item) for item in self._task.splits["search"]]

    @cached_property
    def _perfect(self) -> float:
        """The value with each search item's target as its answer."""
        best = float(self._task.spec.direction is Direction.MAXIMIZE)
        return self.value([p._replace(answer=p.target, score=best) for p in self._search_items])

    @property
    def takes_targets_as_answers(self) -> bool:
        return self._search_items[0].target is not None and not np.isnan(self._perfect)

    @cached_property
    def _floor(self) -> float:
        """The value if every search item fails."""
        items = self._search_items
        wrong = {target: self.form.wrong_answers(target, items)[0] for target in {p.target for p in items}}
        reply = self._request([self.failed(p, wrong[p.target]) for p in items], [list(range(len(items)))])
        if reply["values"][0] is None:
            error = reply["error"]
            problem = f"raised {error['kind']}: {error['words']}" if error else "gave no finite number"
            raise InputError(
                f"Given a wrong answer for each search item, such as {wrong[items[0].target]!r} for the target "
                f"{items[0].target!r:.80}, the metric {self._task.spec.metric} {problem}. Mend it."
            )
        return float(reply["values"][0])

    def require_working(self) -> None:
        """Raise InputError unless the function loads, copes with wrong answers, and prefers right ones."""
        floor, spec = self._floor, self._task.spec
        if spec.metric_direction or not self.takes_targets_as_answers:
            return
        if self._direction.is_better(floor, self._perfect):
            other = "minimize" if self._direction is Direction.MAXIMIZE else "maximize"
            raise InputError(
                f"The metric {spec.metric} gives {self._perfect:.3g} for right answers and {floor:.3g} for wrong "
                f"ones, so the search would look for wrong ones. Add `metric_direction: {other}` to task.yaml."
            )


def require_working(tasks: Sequence[Task]) -> None:
    """Try each task's own metric, which is best done before anything is spent."""
    for task in tasks:
        TaskFunction(task, metric_for(task.spec).direction).require_working()
