"""The gate for CI: whether evaluated harnesses reach a score, and whether they keep an earlier sweep's."""

import math
from dataclasses import dataclass

from meta_harness.archive.reader import Archive
from meta_harness.archive.score_table import ScoreTable
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import InputError, MetaHarnessError
from meta_harness.records.plain import counted
from meta_harness.records.result import GateCheck, GateResult
from meta_harness.stats.selection import TINY
from meta_harness.verdict.compare import compare_across


@dataclass(frozen=True)
class Gate:
    """Each candidate has to meet both conditions, as far as they are given, on the search items."""

    min_score: float | None = None
    """The worst score that passes. Where lower is better, that is the highest."""
    against: Archive | None = None
    """A sweep on the same items, whose best candidate is the one to match."""
    max_drop: float | None = None
    """By how much a score may be worse than that candidate's. Unset, it may not be worse at all."""

    def __post_init__(self) -> None:
        for name, limit in (("--min-score", self.min_score), ("--max-drop", self.max_drop)):
            if limit is not None and not (isinstance(limit, int | float) and math.isfinite(limit)):
                raise InputError(f"{name} must be a finite number, not {limit!r}.")
        if self.max_drop is not None and not self.against:
            raise InputError("--max-drop needs --against SWEEP, the sweep whose score is to be kept.")
        if self.min_score is None and not self.against:
            raise InputError("A gate needs --min-score, or --against SWEEP.")
        if (self.max_drop or 0) < 0:
            raise InputError("--max-drop is the size of a loss, so it cannot be negative.")
        if self.against and not ScoreTable.on(self.against, self.against.find("best"), "search").complete:
            raise InputError(
                f"The best candidate of {self.against.root} is not scored on all its search items."
            )

    def check(self, archive: Archive) -> GateResult:
        """A harness that is not fully scored has neither passed nor missed, so that is an error."""
        candidates = [c for c in archive.candidates() if c.status != "duplicate"]
        if archive.manifest.command != "evaluate":
            candidates = [archive.find("best")]
        for candidate in candidates:
            if candidate.status != "scored":
                raise MetaHarnessError(
                    f"The gate cannot be decided, because {candidate.id} is {candidate.status}: "
                    f"{candidate.reason or 'some of its items are not scored'}."
                )
        checks = tuple(self._check(archive, candidate) for candidate in candidates)
        return GateResult(passed=all(check.passed for check in checks), checks=checks)

    def _check(self, archive: Archive, candidate: Candidate) -> GateCheck:
        assert candidate.score is not None
        direction, passed, findings, compared = archive.manifest.direction, True, [], None
        if self.min_score is not None:
            passed = direction.gain(candidate.score, self.min_score) >= -TINY
            bound = "at least" if direction.sign > 0 else "at most"
            findings.append(
                f"It scored {_apart(candidate.score, self.min_score)}, and {bound} {self.min_score:g} is required."
            )
        if self.against:
            compared = compare_across(
                (archive, candidate), (self.against, self.against.find("best")), "search"
            )
            allowed = self.max_drop or 0
            passed &= compared.gain + allowed >= -TINY
            change = f"a drop of {_apart(-compared.gain, allowed)}" if compared.gain < 0 else "no drop"
            findings.append(
                f"On the same {counted(compared.items, 'item')} it scored {compared.score:.3f} against "
                f"{compared.against_score:.3f} for {compared.against}. That is {change}, and {allowed:g} is allowed "
                f"(95% interval of the gain {compared.interval[0]:+.3f} to {compared.interval[1]:+.3f})."
            )
        return GateCheck(
            candidate=candidate.id,
            score=candidate.score,
            passed=passed,
            finding=" ".join(findings),
            comparison=compared,
        )


def _apart(figure: float, limit: float) -> str:
    """Write a figure with enough digits that it does not look like a limit which it differs from."""
    looks_equal = round(figure, 3) == round(limit, 3) and abs(figure - limit) > TINY
    return f"{figure:.8g}" if looks_equal else f"{figure:.3f}"
