"""Describes how a task's problems are laid out, with placeholders and none of their text."""

import json
from collections.abc import Sequence
from string import ascii_uppercase

from meta_harness.records.task import Item, Task
from meta_harness.runtime.images import TAG
from meta_harness.stats.slices import flat_cells

MOST_ITEMS = 200


def input_form(task: Task) -> str:
    """Only what all the sampled items share is shown, and no hidden item is looked at."""
    items = (*task.splits["search"], *task.splits["train"])[:MOST_ITEMS]
    texts = [TAG.sub("", item.input).strip() for item in items]
    lines = []
    if any(texts):
        columns = [f"{name}: <{name}>" for name in _columns(items, texts)]
        lines = columns or [_json_form(texts) or "<text>"]
    most_choices = max(len(item.choices) for item in items)
    options = [f"{letter}. <option>" for letter in ascii_uppercase[:most_choices]]
    return "\n".join(lines + options)


def _columns(items: Sequence[Item], texts: Sequence[str]) -> list[str]:
    """Several input columns are joined as lines that each begin with the column's name."""
    names = {name for name, _ in flat_cells(items[0].row)} | items[0].row.keys()
    shared = [name for name in names if all(f"\n{name}:" in f"\n{text}" for text in texts)]
    return sorted(shared, key=lambda name: f"\n{texts[0]}".index(f"\n{name}:"))


def _json_form(texts: Sequence[str]) -> str:
    try:
        values = [json.loads(text) for text in texts]
    except (ValueError, RecursionError):
        return ""
    if all(isinstance(value, list) and value for value in values):
        entry = _object_form([entry for value in values for entry in value])
        return f"[{entry or '<value>'}, ...]"
    return _object_form(values)


def _object_form(values: Sequence[object]) -> str:
    objects = [value for value in values if isinstance(value, dict)]
    if len(objects) < len(values):
        return ""
    keys = [key for key in objects[0] if all(key in other for other in objects)]
    fields = ", ".join(f"{json.dumps(key, ensure_ascii=False)}: <{key}>" for key in keys)
    return "{" + (fields or "...") + "}"
