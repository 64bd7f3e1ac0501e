"""What a sweep is after: a higher score, or the baseline's score for less.

Any code that ranks candidates goes through the sweep's `Goal`.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import ClassVar

from meta_harness.records.candidate import Candidate, Difference, Verdict
from meta_harness.records.manifest import Manifest
from meta_harness.stats.margin import cautious_gain, chance_to_confirm
from meta_harness.stats.metric import GradedItem, Metric
from meta_harness.stats.saving import share_saved
from meta_harness.stats.selection import TINY


class Goal:
    """The default goal, `higher`: the best score, and at an equal score the lowest cost."""

    success: ClassVar[Verdict] = "better"
    saves: ClassVar[bool] = False
    """Whether candidates compete on cost, and have to hold their score against the baseline's."""

    def __init__(self, manifest: Manifest, possible_baselines: Callable[[], Iterable[Candidate]]) -> None:
        self._manifest = manifest
        self._possible_baselines = possible_baselines
        self._oriented = manifest.direction.oriented

    @property
    def margin(self) -> float:
        """How much of a score may be given up."""
        return 0.0

    @property
    def saves_dollars(self) -> bool:
        """Whether candidates compete on a cost that is counted in dollars."""
        return self.saves and self._manifest.cost_unit == "usd"

    @cached_property
    def baseline(self) -> Candidate | None:
        return min(self._scored_baselines(), key=self._by_score, default=None)

    def cost(self, candidate: Candidate) -> float:
        """Return a scored candidate's cost per item, in the sweep's unit."""
        per_item = candidate.usd_per_item if self._manifest.cost_unit == "usd" else candidate.tokens_per_item
        return per_item or 0

    def rank(self, candidate: Candidate) -> tuple[float, ...]:
        """Return the key that sorts scored candidates, best first."""
        return self._by_score(candidate)

    def achieved(self, candidate: Candidate) -> float | None:
        """Return the figure that the search tries to improve."""
        return candidate.score

    def is_good_enough(self, candidate: Candidate) -> bool:
        """Whether its score needs no more work."""
        return False

    def reaches(self, candidate: Candidate, target: float) -> bool:
        return candidate.score is not None and not self._manifest.direction.is_better(target, candidate.score)

    def remarks(self, candidate: Candidate) -> list[str]:
        """Say how a scored candidate stands towards the goal, where its score does not show that."""
        return []

    def leads_unchecked(self, candidate: Candidate) -> bool:
        """Whether it may lead without a check on the `select` items."""
        return candidate.is_starting

    def to_match(self, leader: Candidate) -> Candidate:
        """Return the candidate against whose score a challenger of this leader is checked."""
        return leader

    def shortlist(self, ranked: Sequence[Candidate]) -> Sequence[Candidate]:
        """Order the ranked candidates by their claim to be a finalist."""
        return ranked

    def gain(
        self, metric: Metric, ours: Sequence[GradedItem], theirs: Sequence[GradedItem], failed_score: float
    ) -> Difference:
        """Return the difference in score that a verdict rests on."""
        return metric.gain(ours, theirs)

    def with_margin(self, difference: Difference) -> Difference:
        """Move a difference so that zero is the least that the goal accepts."""
        interval = (difference.low + self.margin, difference.high + self.margin)
        return difference.model_copy(update={"gain": difference.gain + self.margin, "interval": interval})

    def _scored_baselines(self) -> list[Candidate]:
        return [candidate for candidate in self._possible_baselines() if candidate.status == "scored"]

    def _by_score(self, candidate: Candidate) -> tuple[float, ...]:
        return -self._oriented(candidate.score or 0), self.cost(candidate), candidate.number


class Cheaper(Goal):
    """The lowest cost among the candidates whose score is within the margin of the baseline's."""

    success = "cheaper"
    saves = True

    @property
    def margin(self) -> float:
        return self._manifest.settings.margin

    @cached_property
    def baseline(self) -> Candidate | None:
        """A starting harness that uses a further model, such as a cascade, is already an attempt to save."""
        settings, scored = self._manifest.settings, self._scored_baselines()
        # A model that the sweep took from the code is the user's own choice, like the main one.
        own = {settings.model.name, *self._manifest.adopted, settings.embedding and settings.embedding.name}
        on_main_model = [candidate for candidate in scored if own.issuperset(candidate.by_model)]
        return min(on_main_model or scored, key=self._by_score, default=None)

    def rank(self, candidate: Candidate) -> tuple[float, ...]:
        if not self.is_good_enough(candidate):
            return 1, *self._by_score(candidate)
        return 0, self.cost(candidate), *self._by_score(candidate)

    def is_good_enough(self, candidate: Candidate) -> bool:
        return self._room(candidate) >= -TINY and candidate.failed < candidate.items

    def saving(self, candidate: Candidate) -> float:
        """Return the share of the baseline's cost that it saves on the search items."""
        return share_saved(self.cost(candidate), self.cost(self.baseline or candidate))

    def achieved(self, candidate: Candidate) -> float | None:
        return self.saving(candidate) if self.is_good_enough(candidate) else None

    def reaches(self, candidate: Candidate, target: float) -> bool:
        return self.is_good_enough(candidate) and self.saving(candidate) >= target - TINY

    def remarks(self, candidate: Candidate) -> list[str]:
        if not self.baseline or candidate.id == self.baseline.id:
            return []
        side = "within" if self.is_good_enough(candidate) else "outside"
        return [f"{1 - self.saving(candidate):.0%} of the baseline's cost", f"{side} the margin on search"]

    def leads_unchecked(self, candidate: Candidate) -> bool:
        return bool(self.baseline and candidate.id == self.baseline.id)

    def to_match(self, leader: Candidate) -> Candidate:
        """If each leader were checked against the last, their losses could add up to many margins."""
        return self.baseline or leader

    def shortlist(self, ranked: Sequence[Candidate]) -> Sequence[Candidate]:
        """The cheapest may all sit right at the margin, so a saving counts by its chance of being confirmed."""

        def claim(candidate: Candidate) -> tuple[bool, bool, float]:
            # A score's own standard error stands in for the paired one, which would need the traces.
            error = max(candidate.stderr or 0, (self.baseline or candidate).stderr or 0) or self.margin
            saving = self.saving(candidate)
            expected = saving * self.chance(self._room(candidate), error, candidate.items)
            return saving <= 0, not self.is_good_enough(candidate), -expected

        return sorted(ranked, key=claim)

    def chance(self, room: float, error: float, items: int) -> float:
        """Estimate the chance that the score is confirmed, from its `room` above the margin on so many items."""
        heldout = self._manifest.size("heldout") or items
        return chance_to_confirm(room, error, error * math.sqrt(items / heldout))

    def gain(
        self, metric: Metric, ours: Sequence[GradedItem], theirs: Sequence[GradedItem], failed_score: float
    ) -> Difference:
        return cautious_gain(metric, ours, theirs, failed_score)

    def _room(self, candidate: Candidate) -> float:
        baseline = self.baseline or candidate
        return self._manifest.direction.gain(candidate.score or 0, baseline.score or 0) + self.margin


GOALS: dict[str, type[Goal]] = {"higher": Goal, "cheaper": Cheaper}
