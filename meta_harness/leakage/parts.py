"""The parts of an item that give it away, although a data file holds them apart from the rest of its input."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from meta_harness.blocks.prompts import chat_turns
from meta_harness.leakage.documents import letters_of
from meta_harness.records.task import Item, Task

FEWEST_LETTERS = 32
"""A shorter part, such as the options `yes` and `no`, may be in a harness by chance."""


def _question(item: Item) -> str:
    return item.input.rpartition("\nA. ")[0] if item.choices else ""


def _longest_user_turn(item: Item) -> str:
    turns = (turn["content"] for turn in chat_turns(item.input) or () if turn["role"] == "user")
    return max(turns, key=len, default="")


_PARTS: tuple[Callable[[Item], str], ...] = (
    _question,
    lambda item: "\n".join(item.choices),
    _longest_user_turn,
    lambda item: item.tests,
)


def tasks_of_parts(tasks: Sequence[Task]) -> list[Task]:
    """Return a task for each kind of part that a task has, with those parts as its inputs."""
    found = []
    for task in tasks:
        for part_of in _PARTS:
            splits = {split: _parts(items, part_of) for split, items in task.splits.items()}
            if any(splits.values()):
                found.append(replace(task, splits=splits))
    return found


def _parts(items: Sequence[Item], part_of: Callable[[Item], str]) -> tuple[Item, ...]:
    return tuple(
        item.model_copy(update={"input": part})
        for item in items
        if (part := part_of(item)) and len(letters_of(part)) >= FEWEST_LETTERS
    )
