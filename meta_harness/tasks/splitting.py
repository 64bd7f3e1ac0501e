"""Cuts items into splits: seeded, stratified, and with related rows kept together.

Every random choice comes from hashing an item with the seed, so the order of rows in the file changes nothing. A
row that an earlier sweep used keeps its split, and a row that a proposer has seen never goes to a hidden one.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from meta_harness.records.errors import InputError
from meta_harness.records.plain import counted
from meta_harness.records.task import HIDDEN_SPLITS, SPLITS, Item, Split
from meta_harness.tasks.duplicates import images_key
from meta_harness.tasks.ordered_splits import TimeOf, cut_in_order
from meta_harness.tasks.row_history import EarlierPlace, RowHistory
from meta_harness.tasks.split_sizes import (
    DEFAULT_LIMITS,
    LEAST_SELECT,
    plan_sizes,
    search_top_up,
    select_top_up,
    topped_up,
)
from meta_harness.tasks.units import Unit, Units
from meta_harness.tasks.unplaced import AnyItem, with_id


@dataclass
class Splitter:
    seed: int
    stratum: Callable[[AnyItem], str]
    """Gives the label by which an item is stratified."""
    group: str | None = None
    """The column whose equal values keep rows together."""
    files: str | None = None
    """The column that names each item's files."""
    history: RowHistory = field(default_factory=RowHistory)
    is_cheap: bool = False
    """Whether an item is cheap to score, so that `search` may be larger."""
    time_of: TimeOf | None = None
    """If given, the splits follow each other in time, and the held-out items are the latest."""
    notes: list[str] = field(default_factory=list, init=False)
    """What the user should know about rows that could not stay where they were."""
    _earlier: dict[int, EarlierPlace] = field(default_factory=dict, init=False)
    """What the history says of each item. The key is its `id()`, since two rows can be equal in every field."""

    def __post_init__(self) -> None:
        self._units = Units(self.seed, self.stratum, self.group, self.files)

    def split(
        self, given: Mapping[Split, Sequence[AnyItem]], asked: Mapping[Split, int], *, use_all: bool
    ) -> dict[Split, tuple[Item, ...]]:
        """Sample the `given` splits, and cut the others from train. `use_all` lifts the default limits on sizes."""
        pools = {split: list(items) for split, items in given.items()}
        self._apply_history(pools)
        self._units.joins_by_images = (
            len({key for items in pools.values() for key in map(images_key, items)}) > 1
        )
        home = _gather_must_pass(pools)
        home_rows = list(pools[home])
        missing = [split for split in SPLITS if split not in pools]
        if home == "search":
            missing = [split for split in missing if asked.get(split)]
        decided = {*asked, *given.keys() - {"search"}}
        splits: dict[Split, list[AnyItem]] = {}
        units: list[Unit] = []
        if missing:
            if "train" not in pools:
                raise InputError(
                    f"The sizes ask for {missing[0]} rows, but there is no train to cut them from."
                )
            units = self._units.connected(pool := pools.pop("train"))
            sizes = plan_sizes(len(pool), ["train", *missing], asked)
            if self.time_of:
                splits = self._cut_in_order(units, sizes, asked, decided, use_all=use_all)
            else:
                splits = self._cut(units, sizes, asked, use_all=use_all)
        for split, items in pools.items():
            size = asked.get(split, len(items) if use_all else DEFAULT_LIMITS[split])
            splits[split] = self._sample(items, size, split)
        if not splits["search"]:
            raise InputError(
                "No rows are left for search, since equal inputs and rows of one group stay together. "
                "Add more varied rows, or set `sizes: {train: 0}`."
            )
        short = [] if self.time_of else self._to_top_up(len(splits.get("select", ())), decided)
        others = [item for split, items in pools.items() if split != home for item in items]
        if short and (others or home != "train"):
            units = self._units_apart_from(home_rows, others)
        for split in short:
            # Train gives rows only if search was cut from it too. Otherwise they may be of another kind.
            self._top_up(splits, split, units, from_train=home == "train" and "train" not in asked)
        return {split: self._numbered(splits.get(split, []), split) for split in SPLITS}

    def _apply_history(self, pools: dict[Split, list[AnyItem]]) -> None:
        """Look the rows up in the history, and take those that a proposer has seen out of hidden files."""
        rows = [item for split in SPLITS for item in pools.get(split, ())]
        places = zip(rows, self.history.places(rows, self.files), strict=True)
        self._earlier = {id(row): place for row, place in places if place}
        for split in pools.keys() & HIDDEN_SPLITS:
            if seen := [item for item in pools[split] if self._is_seen(item) and not item.must_pass]:
                pools[split] = [item for item in pools[split] if item.must_pass or not self._is_seen(item)]
                self.notes.append(
                    f"The split {split} leaves out {counted(len(seen), 'row')} that a proposer has seen, "
                    f"such as {seen[0].source}."
                )

    def _is_seen(self, item: AnyItem) -> bool:
        return id(item) in self._earlier and self._earlier[id(item)].is_seen

    def _earlier_split(self, item: AnyItem) -> Split | None:
        return self._earlier[id(item)].split if id(item) in self._earlier else None

    def _keep_in_place(
        self, units: list[Unit], splits: Collection[Split]
    ) -> tuple[dict[Split, list[Unit]], list[Unit]]:
        """Return the units that have a split already, by split, and then the other units.

        A new row joins the rest of its unit. If a proposer has seen any of a unit, none of it stays hidden.
        """
        kept: dict[Split, list[Unit]] = {split: [] for split in splits}
        if not self._earlier:
            return kept, units
        free: list[Unit] = []
        moved: list[AnyItem] = []
        for unit in units:
            is_seen = any(map(self._is_seen, unit))
            allowed = [split for split in splits if not (is_seen and split in HIDDEN_SPLITS)]
            earlier = [self._earlier_split(item) for item in unit]
            moved += [
                item for item, was in zip(unit, earlier, strict=True) if is_seen and was in HIDDEN_SPLITS
            ]
            if not (homes := [split for split in allowed if split in earlier]):
                free.append(unit)
                continue
            for home in homes:
                joining = homes[0] == home
                members = zip(unit, earlier, strict=True)
                staying = [item for item, was in members if was == home or (joining and was not in homes)]
                kept[home].append(self._units.of(staying))
        if moved:
            self.notes.append(
                f"The hidden splits lose {counted(len(moved), 'row')}, because a proposer has seen another row of "
                f"the same group, such as {moved[0].source}."
            )
        return kept, free

    def _refill(self, taken: list[AnyItem], kept: list[Unit], asked: int | None, split: Split) -> None:
        """Put back the units that were in the split, unless a smaller size is now asked for."""
        before = sum(self._earlier_split(item) == split for unit in kept for item in unit)
        if asked is not None and asked < before:
            self._fill(taken, kept, asked, split)
        else:
            taken += [item for unit in kept for item in unit]

    def _cut(
        self, units: list[Unit], sizes: Mapping[Split, int], asked: Mapping[Split, int], *, use_all: bool
    ) -> dict[Split, list[AnyItem]]:
        """Share one pool of units among several splits."""
        rows = sum(map(len, units))
        splits: dict[Split, list[AnyItem]] = {split: [] for split in SPLITS if split in sizes}
        if "search" in splits and any(item.must_pass for unit in units for item in unit):
            splits["search"] = [item for unit in units if _must_pass(unit) for item in unit]
            units = [unit for unit in units if not _must_pass(unit)]
        kept, units = self._keep_in_place(units, splits.keys())
        for split, taken in splits.items():
            self._refill(taken, kept[split], asked.get(split), split)
            units = self._fill(taken, units, sizes[split], split)

        # Groups seldom add up to the planned sizes, and what they leave over should not go to waste.
        open_ended: list[Split] = ["train"] if use_all else ["heldout", "train"]
        for split in open_ended:
            if split not in asked and sizes.get(split):
                units = self._fill(splits[split], units, rows if use_all else DEFAULT_LIMITS[split], split)
        return splits

    def _cut_in_order(
        self,
        units: list[Unit],
        sizes: dict[Split, int],
        asked: Mapping[Split, int],
        decided: Collection[Split],
        *,
        use_all: bool,
    ) -> dict[Split, list[AnyItem]]:
        assert self.time_of
        items = self._units.shuffled((item for unit in units for item in unit), "cut")
        items.sort(key=self.time_of, reverse=True)
        if "search" in sizes:
            short = self._to_top_up(sizes.get("select", 0), decided)
            sizes = topped_up(sizes, len(items), short, from_train="train" not in asked)
        if use_all and "train" not in asked:
            sizes["train"] += len(items) - sum(sizes.values())
        fixed: dict[int, Split] = {id(item): "search" for item in items if item.must_pass}
        kept, _ = self._keep_in_place([unit for unit in units if not _must_pass(unit)], sizes.keys())
        for split, its_units in kept.items():
            earlier = {id(item) for unit in its_units for item in unit if self._earlier_split(item) == split}
            fixed |= dict.fromkeys(
                [id(item) for item in items if id(item) in earlier][: asked.get(split)], split
            )
        splits = cut_in_order(items, units, sizes, fixed, self._is_seen)
        if self.group and sum(map(len, splits.values())) < sum(sizes.values()):
            self.notes.append(
                f"Where the rows of one {self.group!r} span the time of several splits, only the latest split has any."
            )
        return splits

    def _to_top_up(self, select: int, decided: Collection[Split]) -> list[Split]:
        wanted: dict[Split, bool] = {"select": not select, "search": self.is_cheap}
        return [split for split, is_wanted in wanted.items() if is_wanted and split not in decided]

    def _top_up(
        self, splits: dict[Split, list[AnyItem]], split: Split, units: Sequence[Unit], *, from_train: bool
    ) -> None:
        """Move whole units to `select` or `search`: first the unused ones, and then those of train."""
        places = {id(item): name for name, items in splits.items() for item in items}
        placed = places.keys()
        unused, train = list[Unit](), list[Unit]()
        for unit in units:
            if placed.isdisjoint(map(id, unit)):
                unused.append(unit)
            elif from_train and all(places.get(id(item)) == "train" for item in unit):
                train.append(unit)
        taken = list(splits.get(split, []))
        if self.history.items:
            # The earlier sweep's splits stand, so only its own rows of this split return.
            taken += [item for unit in unused for item in unit if self._earlier_split(item) == split]
        else:
            size_for = select_top_up if split == "select" else search_top_up
            size = size_for(len(splits["search"]), sum(map(len, unused)), sum(map(len, train)))
            for donors in (unused, self._without_first_of_each_label(train)):
                self._fill(taken, [unit for unit in donors if len(unit) <= size], size, split)
            if split == "select" and len(taken) < LEAST_SELECT:
                return
        moved = set(map(id, taken))
        splits["train"] = [item for item in splits.get("train", []) if id(item) not in moved]
        splits[split] = taken

    def _units_apart_from(self, items: Sequence[AnyItem], others: Sequence[AnyItem]) -> list[Unit]:
        """Leave out the units that reach into another file, so that no copy of a held-out row moves to search."""
        foreign = set(map(id, others))
        return [
            unit for unit in self._units.connected([*items, *others]) if foreign.isdisjoint(map(id, unit))
        ]

    def _without_first_of_each_label(self, units: list[Unit]) -> list[Unit]:
        """Harnesses are told the labels that train has, so it has to keep them all."""
        units = sorted(units, key=lambda unit: self._units.draw(unit[0], "unit"))
        firsts = {self.stratum(item): id(unit) for unit in reversed(units) for item in unit}
        kept = set(firsts.values())
        return [unit for unit in units if id(unit) not in kept]

    def _sample(self, items: Sequence[AnyItem], size: int, split: Split) -> list[AnyItem]:
        """Choose up to `size` items from a split that the data itself provides."""
        taken = [item for item in items if item.must_pass]
        units = [self._units.of([item]) for item in items if not item.must_pass]
        self._refill(taken, [unit for unit in units if self._earlier_split(unit[0]) == split], size, split)
        self._fill(taken, [unit for unit in units if self._earlier_split(unit[0]) != split], size, split)
        return taken

    def _fill(self, taken: list[AnyItem], units: list[Unit], size: int, split: Split) -> list[Unit]:
        """Add units to `taken` while they fit, and return the others."""
        if len(taken) >= size:
            return units
        used: set[int] = set()
        too_large: list[Unit] = []
        for unit in self._units.interleaved(units, split):
            if split in HIDDEN_SPLITS and any(map(self._is_seen, unit)):
                continue
            if len(taken) + len(unit) > size:
                too_large.append(unit)
                continue
            taken += unit
            used.add(id(unit))
            if len(taken) == size:
                break
        if too_large and not taken:
            taken += (smallest := min(too_large, key=len))
            used.add(id(smallest))
        return [unit for unit in units if id(unit) not in used]

    def _numbered(self, items: Sequence[AnyItem], split: Split) -> tuple[Item, ...]:
        kept_ids = {
            id(item): self._earlier[id(item)].id for item in items if self._earlier_split(item) == split
        }
        used = [item.id for was, item in self.history.items if was == split and self.history.keeps_ids]
        numbered = _with_ids(self._units.shuffled(items, "order"), split, kept_ids, used)
        return _with_groups(numbered, self._units)


def _gather_must_pass(pools: dict[Split, list[AnyItem]]) -> Split:
    """Move the marked rows to the pool that search comes from, and return that pool's name."""
    home: Split = "search" if "search" in pools else "train"
    if home not in pools:
        raise InputError("The data has neither a search split nor a train split to cut one from.")
    for split in pools.keys() - {home}:
        pools[home] += [item for item in pools[split] if item.must_pass]
        pools[split] = [item for item in pools[split] if not item.must_pass]
    return home


def _must_pass(unit: Unit) -> bool:
    return any(item.must_pass for item in unit)


def _with_ids(
    items: Sequence[AnyItem], split: Split, kept_ids: Mapping[int, str], used: Iterable[str]
) -> list[Item]:
    """Items that keep an id, by their `id()` in `kept_ids`, come first. The others get numbers that are not `used`."""
    kept = [with_id(item, kept_ids[id(item)]) for item in items if kept_ids.get(id(item))]
    new = [item for item in items if not kept_ids.get(id(item))]
    first = max(map(_number_in, used), default=-1) + 1
    width = max(3, len(str(first + len(new) - 1)))
    kept.sort(key=lambda item: _number_in(item.id))
    return kept + [with_id(item, f"{split}-{n:0{width}}") for n, item in enumerate(new, first)]


def _with_groups(items: Sequence[Item], units: Units) -> tuple[Item, ...]:
    """Set the `group` of each item that shares its unit with others, to the id of the first of them."""
    groups: dict[str, str] = {}
    for unit in units.connected(items):
        if len(ids := [item.id for item in unit]) > 1:
            groups |= dict.fromkeys(ids, min(ids, key=_number_in))
    return tuple(
        item.model_copy(update={"group": groups[item.id]}) if item.id in groups else item for item in items
    )


def _number_in(item_id: str) -> int:
    return int(item_id.rpartition("-")[2])
