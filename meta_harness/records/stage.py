"""When a candidate runs: the stages, and the steps in which it learns.

A stage is one occasion on which a candidate is run, such as `search` or `heldout`. Each has its own traces.
A sweep and an export must go through the very same learning steps.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pydantic import JsonValue

from meta_harness.records.events import Scored
from meta_harness.records.task import Item, Split, Task, TaskSpec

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

    def doubled(self) -> "Stage":
        """Return this stage with as many trials again."""
        return replace(self, trials=range(self.trials.start, self.trials.stop + len(self.trials)))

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


def lessons(spec: TaskSpec, train: Sequence[Item]) -> Iterator[tuple[str, Sequence[Item]]]:
    """Yield the name in the trace and the rows of each call of `learn`."""
    size = spec.batch_size if spec.learning == "online" else len(train) or 1
    for number, start in enumerate(range(0, len(train), size)):
        yield f"learn-{number}", train[start : start + size]


def example(item: Item, scored: Scored | None = None) -> dict[str, JsonValue]:
    """Return a row as `learn` gets it. In online learning, it comes with how the harness did on it."""
    outcome = scored.model_dump(include={"answer", "score", "feedback"}) if scored else {}
    return {"input": item.input, "target": item.target, **outcome}


def is_learning(name: str) -> bool:
    """Whether a name in a trace is that of loading, a lesson or a train row."""
    return name.startswith(("load", "learn", "train-"))
