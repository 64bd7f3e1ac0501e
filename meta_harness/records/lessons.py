"""The steps in which a harness learns. A sweep and an export must go through the very same ones."""

from collections.abc import Iterator, Sequence

from pydantic import JsonValue

from meta_harness.records.events import Scored
from meta_harness.records.task import Item, TaskSpec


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
