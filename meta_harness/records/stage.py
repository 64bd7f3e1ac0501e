"""A stage is one occasion on which a candidate is run, such as `search` or `heldout`. Each has its own traces."""

from collections.abc import Sequence
from dataclasses import dataclass

from meta_harness.records.task import Item, Split, Task

SEARCH = "search"
"""The only stage whose traces are not private."""


@dataclass(frozen=True)
class Stage:
    name: str
    split: Split
    trials: range

    @property
    def alters_model(self) -> bool:
        """Whether this is a control that changes the model's replies, during learning too."""
        return self.name in ("blank", "vote")

    def items_of(self, task: Task) -> tuple[Item, ...]:
        """A task with no `select` split takes part in the selection with its search items."""
        return task.splits[self.split] or (task.splits["search"] if self.split == "select" else ())

    @classmethod
    def on(cls, split: Split, trials: int) -> "Stage":
        return cls(split, split, range(trials))

    @classmethod
    def selection(cls, tasks: Sequence[Task], trials: int) -> "Stage":
        """Return the stage in which the finalists are compared."""
        has_select = [bool(task.splits["select"]) for task in tasks]
        if all(has_select):
            return cls.on("select", trials)
        # A task with no `select` split runs its search items again, in trials that chose no finalist.
        fresh_trials = range(trials, 2 * trials)
        if any(has_select):
            return cls("select", "select", fresh_trials)
        return cls("recheck", "search", fresh_trials)
