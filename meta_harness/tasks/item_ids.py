"""Gives the items of a split their ids and their groups."""

from collections.abc import Iterable, Mapping, Sequence

from meta_harness.records.task import Item, Split
from meta_harness.tasks.units import Units
from meta_harness.tasks.unplaced import AnyItem, with_id


def numbered(
    items: Sequence[AnyItem], split: Split, kept_ids: Mapping[int, str], used: Iterable[str]
) -> list[Item]:
    """Items that keep an id, by their `id()` in `kept_ids`, come first. The others get numbers that are not `used`."""
    kept = [with_id(item, kept_ids[id(item)]) for item in items if kept_ids.get(id(item))]
    new = [item for item in items if not kept_ids.get(id(item))]
    first = max(map(_number, used), default=-1) + 1
    width = max(3, len(str(first + len(new) - 1)))
    kept.sort(key=lambda item: _number(item.id))
    return kept + [with_id(item, f"{split}-{n:0{width}}") for n, item in enumerate(new, first)]


def with_groups(items: Sequence[Item], units: Units) -> tuple[Item, ...]:
    """Set the `group` of each item that shares its unit with others, to the id of the first of them."""
    groups: dict[str, str] = {}
    for unit in units.connected(items):
        if len(ids := [item.id for item in unit]) > 1:
            groups |= dict.fromkeys(ids, min(ids, key=_number))
    return tuple(
        item.model_copy(update={"group": groups[item.id]}) if item.id in groups else item for item in items
    )


def _number(item_id: str) -> int:
    return int(item_id.rpartition("-")[2])
