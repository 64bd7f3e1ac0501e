"""How a sweep ends: the pick, fixed first, and then what the held-out items say about it."""

from typing import Literal

from pydantic import Field

from meta_harness.records.base import Record
from meta_harness.records.calls import Role, Spend
from meta_harness.records.candidate import CandidateId, Difference, ModelUse, Verdict
from meta_harness.records.manifest import CostUnit
from meta_harness.records.task import Split


class Pick(Record):
    """The choice of a winner. It is stored before `heldout` is opened, and never changed."""

    opening: int
    """Counts the openings of `heldout` from 1. Only the first can confirm a gain."""
    winner: CandidateId
    baseline: CandidateId
    frontier: tuple[CandidateId, ...]
    picked_on: str
    finalists: dict[CandidateId, float]
    among: tuple[CandidateId, ...]
    """Every candidate that had a score by then. If more are scored later, a new pick is made."""
    notes: tuple[str, ...] = ()
    ended_by: str
    basis: str
    """See `Result.basis`."""


class Measured(Record):
    score: float
    task_scores: dict[str, float]
    items: int
    failed: int
    calls_per_item: float
    tokens_per_item: float
    usd_per_item: float | None
    by_model: dict[str, ModelUse] = Field(default_factory=dict)


ControlName = Literal["sampling", "model use", "noise"]


class Control(Record):
    name: ControlName
    finding: str
    figures: dict[str, float | list[float]] = Field(default_factory=dict)


class ParserGain(Record):
    """The part of a gain that comes from items on which the baseline's reply held the right answer unread."""

    version: int
    """The version of the rules by which the replies were read again."""
    items: int
    gain: float
    rest: Difference
    """The gain that is left when the baseline is given those answers."""
    finding: str


class Saving(Record):
    """What the winner saves on the baseline's cost per item, without the provider's cache."""

    unit: CostUnit
    share: float
    interval: tuple[float, float]
    winner: float
    baseline: float
    as_billed: Difference | None = None
    """The share saved with the provider's cache as it happened to work. None if that changed no cost."""
    learning: float = 0.0
    """How much more the winner's learning costs than the baseline's. It is paid once."""

    @property
    def is_clear(self) -> bool:
        return self.interval[0] > 0 and (self.as_billed is None or self.as_billed.low > 0)


class SliceScore(Record):
    """A candidate's score on the items of a split that have one value in a column."""

    split: Split
    column: str
    value: str
    items: int
    failed: int
    score: float
    stderr: float | None
    is_item_mean: bool = False
    """The metric means nothing on this slice, as F1 on one label, so the score is the mean of the items' scores."""


class SliceComparison(Record):
    """Two candidates on the items that have one value in a column."""

    column: str
    value: str
    items: int
    score: float
    against_score: float
    gain: float
    interval: tuple[float, float] | None = None
    """It makes no allowance for there being several slices."""
    is_worse: bool = False
    """Whether the loss is clear even after allowing for all the slices that were looked at."""
    is_item_mean: bool = False
    """See `SliceScore`."""

    def __str__(self) -> str:
        measure = "the items' mean score" if self.is_item_mean else "the score"
        return (
            f"On the {self.items} items whose {self.column} is {self.value!r}, {measure} went from "
            f"{self.against_score:.3f} to {self.score:.3f}."
        )


class Result(Record):
    winner: CandidateId | None = None
    baseline: CandidateId | None = None
    gain: float | None = None
    """By how much the winner beats the baseline on `split`. Positive is better, also when minimising."""
    interval: tuple[float, float] | None = None
    verdict: Verdict = "no evidence"
    margin: float | None = None
    """The loss in score that the verdict allows. This and `saving` are set only with `goal=cheaper`."""
    saving: Saving | None = None
    exploratory: bool = False
    summary: str
    split: Literal["heldout", "search"] | None = None
    items: int = 0
    groups: int | None = None
    """How many groups the interval rests on, lone items included. None if every item stands alone."""
    gap: float | None = None
    """The winner's search score minus its held-out score."""
    frontier: tuple[CandidateId, ...] = ()
    heldout: dict[CandidateId, Measured] = Field(default_factory=dict)
    parser_gain: ParserGain | None = None
    """None if there is no gain, or if no task has a scorer that compares an answer with a target."""
    worse_slices: tuple[SliceComparison, ...] = ()
    """The slices of the held-out items on which the winner is clearly worse. They quote hidden rows' cells."""
    controls: tuple[Control, ...] = ()
    notes: tuple[str, ...] = ()
    ended_by: str = ""
    spent: dict[Role, Spend] = Field(default_factory=dict)
    lacks: Literal["budget", "unscored items"] | None = None
    """Why some held-out items are missing. `resume` tries them again."""
    basis: str = ""
    """A hash of the settings that could extend the sweep. While they are unchanged, there is nothing to resume."""
    scorer_versions: dict[str, int] = Field(default_factory=dict)
    """The version for each task. A task that is not listed was scored with version 1."""


class TaskComparison(Difference):
    score: float
    against_score: float


class Comparison(Record):
    candidate: str
    against: str
    split: Literal["heldout", "search"]
    score: float
    against_score: float
    gain: float
    interval: tuple[float, float]
    items: int
    groups: int | None = None
    verdict: Verdict
    exploratory: bool
    tasks: dict[str, TaskComparison]
    """Each task alone. These intervals make no allowance for there being several."""
    fixed: tuple[str, ...]
    broken: tuple[str, ...]
    slices: tuple[SliceComparison, ...] = ()
    summary: str


class GateCheck(Record):
    candidate: CandidateId
    score: float
    passed: bool
    finding: str
    comparison: Comparison | None = None
    """With the best candidate of the sweep whose score is to be kept. It lists the items that broke."""


class GateResult(Record):
    passed: bool
    checks: tuple[GateCheck, ...]
