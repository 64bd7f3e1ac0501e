"""Reads answers and targets as labels or as numbers, by the rules of the task's scorer."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from meta_harness.blocks.thinking import without_thinking
from meta_harness.records.base import from_json
from meta_harness.records.events import Scored
from meta_harness.records.task import Item, Task
from meta_harness.scorers.choice import ChoiceScorer
from meta_harness.scorers.exact import ExactScorer
from meta_harness.scorers.number import NotOneNumber, NumberOptions
from meta_harness.scorers.registry import scorer_for

MOST_REMEMBERED = 100_000

Labels = frozenset[str]
"""The keys of an answer's or a target's labels. There is just one, unless the scorer takes several."""


class LabelReader:
    """A scorer that does not say when two answers are the same gets the rules of `exact`."""

    def __init__(self, task: Task) -> None:
        self._scorer = scorer_for(task.spec)
        if self._scorer.canonical_form("") is None:
            self._scorer = ExactScorer(task.spec.model_copy(update={"scorer_options": {}}))
        self._direction = task.spec.direction
        self.several = self._scorer.several_labels
        self.keys = lru_cache(MOST_REMEMBERED)(self._keys)
        self._spellings = {key: label for label in task.spec.labels for key in self.keys(label)}
        # The search score must not depend on which labels the hidden splits have.
        self._known = frozenset(self._spellings).union(*map(self.target, task.splits["search"]))

    def _keys(self, text: str) -> Labels:
        form = self._scorer.canonical_form(without_thinking(text)) or ""
        return frozenset(from_json(form.encode(errors="backslashreplace")) if self.several else [form])

    def target(self, item: Item) -> Labels:
        return self.keys(item.target or "")

    def count(self, items: Iterable[Item]) -> Counter[str]:
        return Counter(key for item in items for key in self.target(item))

    def known(self, items: Iterable[Item]) -> Labels:
        """Return the labels that an answer to one of these items can name."""
        return self._known.union(*map(self.target, items))

    def answer(self, scored: Scored, item: Item, known: Labels) -> Labels | None:
        """Return None if the item failed, or if it takes one label and the answer is none."""
        if scored.answer is None:
            return None
        if self._direction.passes(scored.score):
            return self.target(item)
        answer = scored.answer
        if isinstance(self._scorer, ChoiceScorer):  # An option's text stands for its letter.
            answer = self._scorer.chosen(without_thinking(answer), item.choices) or ""
        given = self.keys(answer) & known
        return given if given or self.several else None

    def spelling(self, key: str) -> str:
        return self._spellings.get(key, key)

    def has_seen_most(self, seen: Sequence[Item], whole: Sequence[Item]) -> bool:
        """Whether four labels in five have come three times, or as often as they ever will."""
        so_far, in_all = self.count(seen), self.count(whole)
        return sum(so_far[key] >= min(3, count) for key, count in in_all.items()) >= 0.8 * len(in_all)


class NumberReader:
    """Any scorer but `number` gets that scorer's default rules."""

    def __init__(self, task: Task) -> None:
        options = scorer_for(task.spec).options
        self._options = options if isinstance(options, NumberOptions) else NumberOptions()
        self.number = lru_cache(MOST_REMEMBERED)(self._number)

    def _number(self, text: str | None) -> float | None:
        """Return None unless the text states one finite number."""
        try:
            value = float(self._options.read_answer(without_thinking(text or "")).value)
        except (NotOneNumber, OverflowError):
            return None
        return value if math.isfinite(value) else None
