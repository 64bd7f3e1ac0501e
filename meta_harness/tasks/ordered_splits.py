"""Cuts splits by time: `heldout` takes the latest items, then `select`, `search` and `train` the ones before.

Nothing here reads a date. Whatever gives items a time, such as a column or a commit's date, can order the splits.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from meta_harness.records.plain import counted
from meta_harness.records.task import HIDDEN_SPLITS, SPLITS, Split
from meta_harness.tasks.units import Unit
from meta_harness.tasks.unplaced import AnyItem

TimeOf = Callable[[AnyItem], float]


def cut_in_order(
    latest_first: Sequence[AnyItem],
    units: Sequence[Unit],
    sizes: Mapping[Split, int],
    fixed: Mapping[int, Split],
    is_seen: Callable[[AnyItem], bool],
) -> dict[Split, list[AnyItem]]:
    """Share the items among the splits in `sizes`. `fixed` has, by `id()`, those whose split is already decided.

    A unit belongs to the split that takes its latest item. Its items from before that split began are not used,
    since they would break either the order or the unit.
    """
    unit_of = {id(item): number for number, unit in enumerate(units) for item in unit}
    seen = {number for number, unit in enumerate(units) if any(map(is_seen, unit))}
    owners = {unit_of[item]: split for item, split in fixed.items()}
    splits: dict[Split, list[AnyItem]] = {split: [] for split in SPLITS if split in sizes}
    to_come = Counter(fixed[id(item)] for item in latest_first if id(item) in fixed and not item.must_pass)
    room = Counter(sizes) - Counter(fixed.values())
    open_splits = list(splits)
    for item in latest_first:
        if home := fixed.get(id(item)):
            splits[home].append(item)
            if not item.must_pass:
                to_come[home] -= 1
                open_splits = [split for split in open_splits if SPLITS.index(split) <= SPLITS.index(home)]
            continue
        while open_splits and not (room[open_splits[-1]] or to_come[open_splits[-1]]):
            open_splits.pop()
        if not open_splits:
            continue
        split, unit = open_splits[-1], unit_of[id(item)]
        is_barred = split in HIDDEN_SPLITS and unit in seen
        if room[split] and not is_barred and owners.setdefault(unit, split) == split:
            splits[split].append(item)
            room[split] -= 1
    return splits


def order_notes(
    splits: Mapping[Split, Sequence[AnyItem]],
    time_of: TimeOf,
    shown: Callable[[AnyItem], str],
    given: Collection[Split],
) -> Iterator[str]:
    """Say which times each split covers, and whether the held-out items fail to be the latest."""
    spans = [
        f"{split} from {shown(min(items, key=time_of))} to {shown(max(items, key=time_of))}"
        for split in SPLITS
        if (items := splits[split])
    ]
    yield f"The splits are in order of time: {'; '.join(spans)}."
    first = min(map(time_of, splits["heldout"]), default=float("inf"))
    if later := [item for split in SPLITS[:-1] for item in splits[split] if time_of(item) > first]:
        cause = "The data's own splits" if len(given) > 1 else "Marked rows and those of earlier sweeps"
        yield (
            f"A held-out row is earlier than {counted(len(later), 'other row')}, such as {later[0].source}. "
            f"{cause} stay in place."
        )
