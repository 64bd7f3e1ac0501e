"""The default sizes of the splits.

The first cut fixes the held-out rows. `select` and `search` are then topped up from unused rows and from train,
so that no held-out row depends on these further rules, and the verdict loses none.
"""

from collections.abc import Collection, Mapping

from meta_harness.records.errors import InputError
from meta_harness.records.task import Split

LARGE = 1000
"""From this many rows on, `select` is part of the first cut. A smaller task takes it from what is left."""

DEFAULT_LIMITS: Mapping[Split, int] = {"train": 2000, "search": 250, "select": 250, "heldout": 500}
"""The largest default sizes. Every candidate pays for search, and every finalist for select and heldout."""

LEAST_SELECT = 20
"""With fewer items, `select` would mostly report noise."""
MOST_CHEAP_SEARCH = 500
"""The largest default size of `search` where items are cheap to score."""
LEAST_TRAIN = 100
"""Train gives no rows to `search` below this size."""


def plan_sizes(rows: int, splits: Collection[Split], asked: Mapping[Split, int]) -> dict[Split, int]:
    """Share rows among splits. A split with no size in `asked` takes its default, as far as the rest allows."""
    fixed = {split: asked[split] for split in splits if split in asked}
    defaults = {split: size for split, size in _default_sizes(rows).items() if split in splits}
    free = {split: size for split, size in defaults.items() if split not in fixed}
    left = rows - sum(fixed.values())
    if left < (1 if "search" in free else 0):
        listed = ", ".join(f"{split} {size}" for split, size in fixed.items())
        also = ", and search needs some too" if "search" in free else ""
        raise InputError(f"The sizes ask for {listed}{also}, but there are {rows} rows to cut. Lower them.")

    if (wanted := sum(free.values())) > left:
        free = {split: size * left // wanted for split, size in free.items()}
    spare = left - sum(free.values())
    by_priority: tuple[Split, ...] = ("heldout", "train", "search")
    if free.get("search") == 0:
        by_priority = ("search", "heldout", "train")
    for split in by_priority:
        if split in free:
            more = min(spare, DEFAULT_LIMITS[split] - free[split])
            free[split] += more
            spare -= more
    return fixed | free


def _default_sizes(rows: int) -> dict[Split, int]:
    if rows < LARGE:
        select, heldout = 0, round(0.4 * rows)
        search = max(round(0.2 * rows), min(50, round(0.6 * (rows - heldout))))
    else:
        search, select = min(DEFAULT_LIMITS["search"], rows // 5), min(DEFAULT_LIMITS["select"], rows // 8)
        heldout = min(DEFAULT_LIMITS["heldout"], round(0.4 * rows))
    train = min(DEFAULT_LIMITS["train"], rows - search - select - heldout)
    return {"train": train, "search": search, "select": select, "heldout": heldout}


def select_top_up(search: int, unused: int, train: int) -> int:
    """Return the size of `select` for a task that has none yet. `train` counts the rows that may be given up.

    It aims at the size of `search`. Train gives a third of its rows, or up to half to reach the least size.
    """
    spare = unused + max(train // 3, min(LEAST_SELECT, train // 2))
    size = min(max(search, LEAST_SELECT), DEFAULT_LIMITS["select"], spare)
    return size if size >= LEAST_SELECT else 0


def search_top_up(search: int, unused: int, train: int) -> int:
    """Return the size of `search` where items are cheap to score. Train gives rows while it stays the larger."""
    spare = unused + max(0, min((train - search - unused) // 2, train - LEAST_TRAIN))
    return max(search, min(search + spare, MOST_CHEAP_SEARCH))


def topped_up(
    sizes: Mapping[Split, int], rows: int, splits: Collection[Split], *, from_train: bool
) -> dict[Split, int]:
    """Return the sizes after the top-ups of `splits`, for a cut that has to know all of them beforehand."""
    sizes = dict(sizes)
    for split in splits:
        unused = rows - sum(sizes.values())
        size_for = select_top_up if split == "select" else search_top_up
        size = size_for(sizes["search"], unused, sizes["train"] if from_train else 0)
        sizes["train"] -= max(0, size - sizes.get(split, 0) - unused)
        sizes[split] = size
    return sizes
