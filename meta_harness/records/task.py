"""A task as a sweep sees it: a description, a scorer, tools, and items cut into splits."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import Field, JsonValue

from meta_harness.records.base import Files, Record, digest, digest_files
from meta_harness.records.plain import counted
from meta_harness.records.repository import Repository
from meta_harness.records.resource import Resource

Split = Literal["train", "search", "select", "heldout"]
SPLITS: tuple[Split, ...] = ("train", "search", "select", "heldout")
HIDDEN_SPLITS: tuple[Split, ...] = ("select", "heldout")


class Direction(StrEnum):
    """Whether a higher or a lower score is better."""

    MAXIMIZE = "maximize"
    MINIMIZE = "minimize"

    @property
    def sign(self) -> int:
        return 1 if self is Direction.MAXIMIZE else -1

    def oriented(self, score: float) -> float:
        """Return the score on a scale where higher is better, for instance to sort by it."""
        return self.sign * score

    def gain(self, score: float, other: float) -> float:
        """Return by how much `score` is better than `other`."""
        return self.oriented(score) - self.oriented(other)

    def is_better(self, score: float, other: float) -> bool:
        return self.gain(score, other) > 0

    def passes(self, item_score: float) -> bool:
        """An item passes with a score of 1 or more, or when minimising, of 0 or less."""
        return item_score >= 1 if self is Direction.MAXIMIZE else item_score <= 0


class Item(Record):
    id: str
    """`search-007`: the split and the place in it after shuffling, so it says nothing about the target."""
    input: str
    target: str | None = None
    accepted: tuple[str, ...] = ()
    """Further answers that are as right as `target`."""
    choices: tuple[str, ...] = ()
    """The options of a multiple-choice item, in the order of their letters. `target` is then a letter."""
    tests: str = ""
    """Python source that tests an answer. Only the scorer sees it."""
    user: str = ""
    """The simulated user's instructions. Only that user and the task's own scorer see them."""
    row: dict[str, JsonValue] = Field(default_factory=dict)
    """Every column of the row. Only the scorer sees it."""
    source: str = ""
    """Where the user finds the row, such as `tickets.csv, row 12`. Never an absolute path."""
    must_pass: bool = False
    """A winner has to get this item right. Such items are always in `search`."""
    group: str = ""
    """Items of one task with the same group are one piece of evidence. Empty if the item stands alone."""

    @property
    def right_answers(self) -> tuple[str, ...]:
        return () if self.target is None else (self.target, *self.accepted)


class TaskSpec(Record):
    """All that a proposer may know about a task besides its train rows."""

    name: str
    description: str
    labels: tuple[str, ...] = ()
    """Declared, or seen in train; never taken from another split."""
    scorer: str = "exact"
    """The name of a built-in scorer or a plug-in, or `file.py:function` in the task's code."""
    scorer_options: dict[str, JsonValue] = Field(default_factory=dict)
    metric: str = "mean"
    """How the items add up to a score: a name in `stats.registry`, or `file.py:function` in the task's code."""
    positive: str | None = None
    """The label whose F1 the metric `f1` is."""
    metric_direction: Direction | None = None
    """The direction of the task's own metric, where it is not that of one item's score."""
    direction: Direction = Direction.MAXIMIZE
    """The direction of one item's score. The metric has the same, unless it states its own."""
    worst: float | None = None
    """The score of a failed item, and the floor for all others. Unset means 0, and no score may be lower."""
    learning: Literal["offline", "online"] = "offline"
    batch_size: int = 8
    harnesses: tuple[str, ...] = ()
    """The default starting harnesses: bundled names, or paths relative to the task's folder."""
    corpus: int = 0
    """How many solved problems `ctx.corpus` holds."""
    resources: dict[str, str] = Field(default_factory=dict)
    """The hash of each resource, by name."""
    resource_modes: dict[str, int | str] = Field(default_factory=dict)
    """The mode of each executable resource, and the target of each link among them."""
    editable: tuple[str, ...] = ()
    """The files that a proposal may change, in the patterns of .gitignore. None means all."""
    has_images: bool = False
    """Whether inputs hold the tags of images."""
    has_user: bool = False
    """Whether each item has a simulated user. Its input, if it has one, is that user's first message."""

    @property
    def failed_score(self) -> float:
        return self.worst or 0


class Grade(Record):
    """What a scorer says about one answer."""

    score: float
    feedback: str = ""
    metrics: dict[str, float] = Field(default_factory=dict)


class ToolGrants(Record):
    """What the tools may reach besides their item's files."""

    env: tuple[str, ...] = ()
    """Names only. The values are read on the machine that runs the sweep, and never stored."""
    network: bool = False
    read: tuple[str, ...] = ()

    def __str__(self) -> str:
        given = ["the network"] if self.network else []
        given += [f"the variable {name!r}" for name in self.env]
        given += [f"reading {path!r}" for path in self.read]
        return ", ".join(given)


class ToolSettings(Record):
    python: str | None = None
    """A file whose public functions are the tools."""
    mcp: tuple[str, ...] = ()
    """The command that starts a stdio MCP server."""
    irreversible: tuple[str, ...] = ()
    grants: ToolGrants = ToolGrants()


@dataclass(frozen=True)
class Tooling:
    settings: ToolSettings
    code: Files
    """All of the task's folder that the tools see."""


@dataclass(frozen=True)
class Task:
    spec: TaskSpec
    splits: Mapping[Split, tuple[Item, ...]]
    """All four keys are present; only `search` must have items."""
    code: Files = field(default_factory=dict)
    """The user's scorer and the files that it needs."""
    notes: tuple[str, ...] = ()
    """What the user should know about the data, such as overlap between splits. Hidden from proposers."""
    origins: tuple[Path, ...] = ()
    """The task's folder, then every local data file or folder that was read. Never stored."""
    item_files: Mapping[str, Files] = field(default_factory=dict)
    """Each item's own files, by its id. No harness or proposer reads them, except through tools."""
    tools: Tooling | None = None
    resources: tuple[Resource, ...] = ()
    """Large files that harnesses and proposers may read. `spec` has their hashes."""
    check_targets: bool = True
    """Whether `check` requires each target to score full marks as an answer. Never stored."""
    inherited_run_hash: str = ""
    """If the task was mended for `rescore`, the `run_hash` that it had before."""
    images: Files = field(default_factory=dict)
    """The file for each image tag in the items' inputs, by hash."""
    repository: Repository | None = None
    """For a terminal task whose items are commits."""

    def __str__(self) -> str:
        sizes = ", ".join(f"{len(self.splits[split])} {split}" for split in SPLITS if self.splits[split])
        granted = f" Its tools are granted {self.grants}." if str(self.grants or "") else ""
        sizes += f", with {counted(len(self.images), 'image')}" if self.images else ""
        return f"Task {self.spec.name}: {sizes}; scorer {self.spec.scorer}.{granted}"

    @property
    def items(self) -> list[Item]:
        """The items of all splits, including the hidden ones."""
        return [item for split in self.splits.values() for item in split]

    @property
    def grants(self) -> ToolGrants | None:
        if self.repository:
            settings = self.repository.settings
            return ToolGrants(read=tuple(filter(None, (settings.python, *settings.read))))
        return self.tools.settings.grants if self.tools else None

    @property
    def run_hash(self) -> str:
        """The task's part of each call's key.

        `rescore` keeps it when a task is mended, so that the recorded replies are found again.
        """
        return self.inherited_run_hash or self.grading_hash

    @cached_property
    def grading_hash(self) -> str:
        """The hash that decides a grade. Scores can be compared only if it is the same."""
        parts: list[object] = [self.spec, dict(self.splits), digest_files(self.code)]
        if files := {item: digest_files(own) for item, own in self.item_files.items() if own}:
            parts.append(files)
        if self.images:
            parts.append(digest_files(self.images))
        if self.tools:
            parts += [self.tools.settings, digest_files(self.tools.code)]
        if self.repository:
            parts += [self.repository.settings, digest_files({"trees": self.repository.trees})]
        return digest(parts)
