"""`sweep.json`: what a sweep is, fixed when it starts."""

from typing import Annotated, Literal

from pydantic import Field

from meta_harness.records.base import Record
from meta_harness.records.candidate import CandidateId
from meta_harness.records.settings import Settings
from meta_harness.records.task import Direction, Split, ToolGrants

FORMAT = 2
CostUnit = Literal["tokens", "usd"]
Command = Literal["run", "evaluate", "transfer"]
Name = Annotated[str, Field(pattern=r"^\w[\w.+!-]*$")]


class FrozenTask(Record):
    name: Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
    hash: str
    """The task's `grading_hash`."""
    direction: Direction
    """The direction of the task's metric. With this copy, candidates can be ranked without a plug-in."""
    sizes: dict[Split, int]
    notes: tuple[str, ...] = ()
    grants: ToolGrants | None = None
    """A copy of what its tools are granted. The user is shown it before trusting the sweep."""
    scorer_version: int = 1
    """The version under which the sweep's figures were worked out."""
    earlier_hash: str = ""
    """In a rescored sweep, the task's `inherited_run_hash`."""


class EarlierEnding(Record):
    """How the search of the sweep that was rescored had ended."""

    iterations: int
    ended_by: str


class Manifest(Record):
    format: int = FORMAT
    id: Annotated[str, Field(pattern=r"^[0-9a-f]+$")]
    created: str
    command: Command
    settings: Settings
    tasks: tuple[FrozenTask, ...]
    blocks: str
    """The hash of the building blocks."""
    model: str
    """The hash of the settings that decide the model's replies."""
    further_models: dict[str, str] = Field(default_factory=dict)
    """The same kind of hash for each further model."""
    named_models: dict[str, str] | None = None
    """The key of the model that answers for each other name that the starting harnesses' SDK code gives.

    With None, the sweep's main model answers whatever is named.
    """
    earlier_models: dict[str, str] = Field(default_factory=dict)
    """The key of the model that answered for each name in the sweep that this one was made from."""
    adopts_models: bool = False
    """Whether the user named no model, so that the sweep takes on those that the starting harnesses name."""
    cost_unit: CostUnit = "tokens"
    """What the frontier, racing and ties count as a candidate's cost."""
    judges: str = ""
    """The same kind of hash for the judges, if there are any. So are the next two, for their models."""
    user: str = ""
    embedding: str = ""
    environment: dict[Name, Name] = Field(default_factory=dict)
    """The version of Python and of each package, where harnesses ran in an environment of their own."""
    baseline: CandidateId | None = None
    versions: dict[str, str]
    rescored_from: str = ""
    """The id of the sweep whose candidates and replies this one took over."""
    earlier_ending: EarlierEnding | None = None
    earlier_proposers: tuple[str, ...] = ()
    """The proposers that worked on the sweep before a `resume` chose the one in `settings`, in order."""
    is_shared: bool = Field(default=False, exclude_if=lambda is_shared: not is_shared)
    """Whether this is a copy that `share` wrote, which has no rows and no traces."""

    @property
    def scorer_versions(self) -> dict[str, int]:
        return {task.name: task.scorer_version for task in self.tasks}

    @property
    def takes_proposals(self) -> bool:
        """Whether the proposals come from outside, through `ask` and `tell`."""
        return self.command == "run" and self.settings.proposer.kind == "external"

    @property
    def had_external_proposer(self) -> bool:
        return self.takes_proposals or any(p.split()[0] == "external" for p in self.earlier_proposers)

    @property
    def adopted(self) -> dict[str, str]:
        """Return the key of each further model that the sweep took from the code, by the model's name."""
        models = self.settings.harness_models()
        named = (self.named_models or {}).items()
        return {name: key for name, key in named if key in models and models[key].name == name}

    @property
    def swaps(self) -> list[str]:
        """Say where a model answers in place of the one that the code names."""
        models = self.settings.all_models()
        answering = {
            named: models[key].name for named, key in (self.named_models or {}).items() if key in models
        }
        return [
            f"The code names the model {named}, and {name} answers in its place."
            for named, name in answering.items()
            if name != named
        ]

    @property
    def direction(self) -> Direction:
        return self.tasks[0].direction

    def size(self, split: Split) -> int:
        return sum(task.sizes[split] for task in self.tasks)


class Exposure(Record):
    """What the sweeps that this one started from have already done with which rows, by hash of the input."""

    seen: tuple[str, ...] = ()
    opened: tuple[str, ...] = ()
    heldout_opened: bool = False
    """Whether that includes this sweep's held-out items, which makes it an extension."""
