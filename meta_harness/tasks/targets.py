"""Checks that the scorer can read a task's targets, and finds the labels that they hold."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from meta_harness.records.errors import InputError, suggestion
from meta_harness.records.task import Split
from meta_harness.scorers.base import Scorer, UnreadableTarget
from meta_harness.scorers.number import NumberOptions
from meta_harness.scorers.text import TextScorer
from meta_harness.tasks.unplaced import AnyItem

MOST_LABELS = 1000
MOST_LABEL_CHARACTERS = 100


class Targets:
    """All of a task's targets, read as its scorer reads them."""

    def __init__(self, items: Sequence[AnyItem], scorer: Scorer, declared: Sequence[str] | None) -> None:
        """`declared` is the `labels:` of task.yaml. Raises InputError for a target that cannot be used."""
        self._scorer = scorer
        self._declared = declared
        self._known = self._distinct(declared or ())
        self._labels: dict[str | None, dict[str, str]] = {None: {}}
        """For each target, the spelling of each of its labels by the label's key."""
        for item in items:
            if item.target is None or item.accepted or item.target not in self._labels:
                self._add(item)
        self._with_several = next((item for item in items if item.accepted), None)
        self._counts = Counter(key for item in items for key in self._labels[item.target])
        self.are_labels = (
            bool(declared) if declared is not None else self._may_be_labels() and self._labels_repeat()
        )
        """Whether the targets come from a fixed set of labels."""
        self._strata = {
            target: min(keys, key=lambda key: (self._counts[key], key), default="")
            for target, keys in (self._labels.items() if self.are_labels else ())
        }

    def _add(self, item: AnyItem) -> None:
        scorer = self._scorer
        if item.target is None and scorer.needs_target:
            raise InputError(
                f"{item.source}: the scorer {scorer.spec.scorer} needs `target:`, the column of right answers, "
                "unless the input is a chat that ends with the assistant's reply."
            )
        try:
            for answer in item.right_answers:
                if answer not in self._labels:
                    scorer.check_target(answer)
        except UnreadableTarget as why:
            raise InputError(f"{item.source}: {why}") from None
        if item.target is not None and item.target not in self._labels:
            labels = {scorer.label_key(label): label for label in scorer.labels_in(item.target)}
            self._labels[item.target] = labels
            if self._declared and isinstance(scorer, TextScorer):
                self._require_declared(item, labels)

    def _require_declared(self, item: AnyItem, labels: Mapping[str, str]) -> None:
        for key, label in labels.items():
            if key not in self._known:
                advice = suggestion(label, self._known.values())
                raise InputError(f"{item.source}: {label[:100]!r} is not among `labels:`. {advice}")

    def _may_be_labels(self) -> bool:
        if self._scorer.targets_are_labels is None:
            return any(NumberOptions().read_target(key) is None for key in self._counts)
        return self._scorer.targets_are_labels

    def _distinct(self, labels: Sequence[str]) -> dict[str, str]:
        known: dict[str, str] = {}
        for label in labels:
            if (other := known.setdefault(self._scorer.label_key(label), label)) != label:
                raise InputError(
                    f"The scorer cannot tell the labels {other!r} and {label!r} apart. "
                    "Drop one, or see case_sensitive and ignore_punctuation under scorer_options."
                )
        return known

    def _labels_repeat(self) -> bool:
        """Whether a new row seldom brings a new label. The share of labels seen once estimates that (Good-Turing)."""
        counts = self._counts
        once = sum(count == 1 for count in counts.values())
        short = all(len(key) <= MOST_LABEL_CHARACTERS for key in counts)
        return 0 < len(counts) <= MOST_LABELS and short and once <= counts.total() / 2

    def stratum(self, item: AnyItem) -> str:
        """Return the item's rarest label, since that is the one that a split would most easily miss."""
        return self._strata.get(item.target, "")

    def labels(self, train: Iterable[AnyItem]) -> tuple[str, ...]:
        """Return the labels that a harness is told. Each has its most common spelling in train."""
        if self._declared is not None or not self.are_labels:
            return tuple(self._known.values())
        spellings = Counter(pair for item in train for pair in self._labels[item.target].items())

        def preference(pair: tuple[str, str]) -> tuple[int, int, str]:
            """Of equally common spellings, the one with the fewest bytes has no stray stop or full-width letter."""
            _, spelling = pair
            return spellings[pair], -len(spelling.encode(errors="replace")), spelling

        # The preferred spelling comes last, and so replaces the others under its key.
        by_key = dict(sorted(spellings, key=preference))
        return tuple(sorted(by_key.values()))

    def differ(self, first: AnyItem, second: AnyItem) -> bool:
        return self._labels[first.target].keys() != self._labels[second.target].keys()

    def notes(self, splits: Mapping[Split, Sequence[AnyItem]]) -> list[str]:
        notes = self._unseen(splits) + self._spellings() if self.are_labels else []
        if self._with_several and not self._scorer.runs_task_code:
            notes.append(
                f"Any one entry of a list of targets is a right answer, as in {self._with_several.source}. If an "
                "answer needs all of them, set `scorer: label_set`, or `list_target: whole` to compare lists as JSON."
            )
        return notes

    def _unseen(self, splits: Mapping[Split, Sequence[AnyItem]]) -> list[str]:
        if not splits["train"]:
            return (
                [] if self._declared else ["With no train rows and no `labels:`, harnesses know no labels."]
            )
        seen = {key for item in splits["train"] for key in self._labels[item.target]}
        notes = []
        for split, items in splits.items():
            lacking = [item for item in items if not seen.issuperset(self._labels[item.target])]
            if lacking:
                label = next(v for key, v in self._labels[lacking[0].target].items() if key not in seen)
                notes.append(
                    f"{len(lacking)} of {len(items)} {split} items need a label that train lacks, "
                    f"such as {label!r} ({lacking[0].source})."
                )
        return notes

    def _spellings(self) -> list[str]:
        spellings: dict[str, set[str]] = {}
        for labels in self._labels.values():
            for key, label in labels.items():
                spellings.setdefault(key, set()).add(label)
        merged = [" = ".join(map(repr, sorted(group))) for group in spellings.values() if len(group) > 1]
        return [f"These spellings count as one label: {'; '.join(sorted(merged)[:5])}."] if merged else []
