"""A proposal is a harness on its way into the archive, and a candidate is its entry there."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from meta_harness.records.base import Files, Record
from meta_harness.records.calls import dollars
from meta_harness.records.plain import counted
from meta_harness.records.settings import Winner

Verdict = Literal["better", "cheaper", "worse", "no evidence"]
Status = Literal["scored", "invalid", "duplicate", "stopped", "flagged", "incomplete"]
Lead = Literal["held", "lost"]
CandidateId = Annotated[str, Field(pattern=r"^\d{4,}-[\w-]+$")]


@dataclass(frozen=True)
class Proposal:
    name: str
    files: Files
    hypothesis: str = ""
    parents: tuple[str, ...] = ()
    problem: str = ""
    """Why the folder could not be taken as a harness, if it could not."""


class Difference(Record):
    """A paired difference in score, with its 95% interval. Positive is better, also when minimising."""

    gain: float
    interval: tuple[float, float]
    items: int
    groups: int | None = None
    """How many groups the interval rests on, lone items included. None if every item stands alone."""

    @property
    def low(self) -> float:
        return self.interval[0]

    @property
    def high(self) -> float:
        return self.interval[1]

    @property
    def error(self) -> float:
        """The standard error that the interval implies."""
        return (self.high - self.low) / (2 * 1.96)

    @property
    def verdict(self) -> Verdict:
        if self.low > 0:
            return "better"
        return "worse" if self.high < 0 else "no evidence"

    def __str__(self) -> str:
        interval = f"95% interval {self.low:+.3f} to {self.high:+.3f}"
        if self.groups:
            interval += f", from {counted(self.groups, 'group')}"
        return f"{self.gain:+.3f} ({interval})"


class ModelUse(Record):
    """What a candidate asks of one model, per item."""

    calls: float
    tokens: float
    usd: float | None


def in_words_by_model(by_model: Mapping[str, ModelUse]) -> str:
    parts = (
        f"{name} {use.calls:.3g} {'call' if use.calls == 1 else 'calls'}, {use.tokens:.0f} tokens, {dollars(use.usd)}"
        for name, use in by_model.items()
    )
    return "; ".join(parts)


def cost_in_words(cost: float, unit: str) -> str:
    return dollars(cost) if unit == "usd" else f"{cost:,.0f} tokens"


class Lost(Record):
    """How a stopped candidate stood against its rival, on the items that it ran."""

    rival: CandidateId
    difference: Difference
    cost_share: float | None = None
    """With `goal=cheaper`, its cost as a share of the rival's."""


class Candidate(Record):
    """A candidate's `result.json`. Every proposer reads it, so it holds nothing about any one item or hidden split."""

    id: CandidateId
    name: str
    iteration: int
    """It is 0 for a starting harness."""
    parents: tuple[CandidateId, ...] = ()
    hypothesis: str = ""
    tuned: bool = False
    """Whether it is a leader with other values for its declared options, and not a proposer's work."""
    source: str
    """The hash of the harness folder."""
    fingerprint: str
    """A hash of the same folder that ignores comments and layout."""
    status: Status = "incomplete"
    reason: str = ""
    score: float | None = None
    stderr: float | None = None
    task_scores: dict[str, float] = Field(default_factory=dict)
    items: int = 0
    failed: int = 0
    calls: int = 0
    tokens: int = 0
    usd: float | None = 0.0
    tokens_per_item: float | None = None
    usd_per_item: float | None = None
    by_model: dict[str, ModelUse] = Field(default_factory=dict)
    """By the model's name. It is empty for a harness that can only reach the main model."""
    success: float | None = None
    """The share of attempts that passed. This and the next two cover only tasks with tools."""
    steps_per_item: float | None = None
    interventions_per_item: float | None = None
    oddities: dict[str, int] = Field(default_factory=dict)
    missed_required: int = 0
    """How many of the rows that must pass did not."""
    lost: Lost | None = None
    lead: Lead | None = None
    """Whether its lead held on the `select` items. None if it never led, and for an undisputed starting harness."""

    @property
    def number(self) -> int:
        return int(self.id.partition("-")[0])

    @property
    def is_starting(self) -> bool:
        """Whether it is a starting harness, and not a proposal."""
        return self.iteration == 0

    def meets(self, conditions: Winner) -> bool:
        """Whether it passes every required item and stays within the limits on cost."""
        limits = ((self.tokens_per_item, conditions.max_tokens), (self.usd_per_item, conditions.max_usd))
        is_affordable = all(most is None or (cost is not None and cost <= most) for cost, most in limits)
        return is_affordable and not self.missed_required
