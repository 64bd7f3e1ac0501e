"""Cuts items into splits: seeded, stratified, and with related rows kept together.

Every random choice comes from hashing an item with the seed, so the order of rows in the file changes nothing. A
row that an earlier sweep used keeps its split, and a row that a proposer has seen never goes to a hidden one.
"""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from meta_harness.records.errors import InputError
from meta_harness.records.task import HIDDEN_SPLITS, SPLITS, Item, Split
from meta_harness.tasks.duplicates import files_key, group_key, images_key, input_key
from meta_harness.tasks.row_history import EarlierPlace, RowHistory
from meta_harness.tasks.split_sizes import (
    DEFAULT_LIMITS,
    LEAST_SELECT,
    plan_sizes,
    search_top_up,
    select_top_up,
)

Unit = list[Item]
"""Items that go to one split together."""


@dataclass
class Splitter:
    seed: int
    stratum: Callable[[Item], str]
    """Gives the label by which an item is stratified."""
    group: str | None = None
    """The column whose equal values keep rows together."""
    files: str | None = None
    """The column that names each item's files."""
    history: RowHistory = field(default_factory=RowHistory)
    is_cheap: bool = False
    """Whether an item is cheap to score, so that `search` may be larger."""
    notes: list[str] = field(default_factory=list, init=False)
    """What the user should know about rows that could not stay where they were."""
    _earlier: dict[int, EarlierPlace] = field(default_factory=dict, init=False)
    """What the history says of each item. The key is its `id()`, since two rows can be equal in every field."""
    _joins_by_images: bool = field(default=False, init=False)
    """This is false if every row has the same images, such as one map that all the questions are about."""

    def split(
        self, given: Mapping[Split, Sequence[Item]], asked: Mapping[Split, int], *, use_all: bool
    ) -> dict[Split, tuple[Item, ...]]:
        """Sample the `given` splits, and cut the others from train. `use_all` lifts the default limits on sizes."""
        pools = {split: list(items) for split, items in given.items()}
        self._apply_history(pools)
        self._joins_by_images = len({images_key(item) for items in pools.values() for item in items}) > 1
        home: Split = "search" if "search" in pools else "train"
        if home not in pools:
            raise InputError("The data has neither a search split nor a train split to cut one from.")
        for split in pools.keys() - {home}:
            pools[home] += [item for item in pools[split] if item.must_pass]
            pools[split] = [item for item in pools[split] if not item.must_pass]

        home_rows = list(pools[home])
        missing = [split for split in SPLITS if split not in pools]
        if home == "search":
            missing = [split for split in missing if asked.get(split)]
        splits: dict[Split, list[Item]] = {}
        if missing:
            if "train" not in pools:
                raise InputError(
                    f"The sizes ask for {missing[0]} rows, but there is no train to cut them from."
                )
            pool = pools.pop("train")
            sizes = plan_sizes(len(pool), ["train", *missing], asked)
            splits = self._cut(pool, sizes, asked, use_all=use_all)
        for split, items in pools.items():
            size = asked.get(split, len(items) if use_all else DEFAULT_LIMITS[split])
            splits[split] = self._sample(items, size, split)
        if not splits["search"]:
            raise InputError(
                "No rows are left for search, since equal inputs and rows of one group stay together. "
                "Add more varied rows, or set `sizes: {train: 0}`."
            )
        short = self._to_top_up(splits, decided={*asked, *given.keys() - {"search"}})
        others = [item for split, items in pools.items() if split != home for item in items]
        units = self._units_apart_from(home_rows, others) if short else []
        for split in short:
            # Train gives rows only if search was cut from it too. Otherwise they may be of another kind.
            self._top_up(splits, split, units, from_train=home == "train" and "train" not in asked)
        return {split: self._with_groups(self._numbered(splits.get(split, []), split)) for split in SPLITS}

    def _apply_history(self, pools: dict[Split, list[Item]]) -> None:
        """Look the rows up in the history, and take those that a proposer has seen out of hidden files."""
        rows = [item for split in SPLITS for item in pools.get(split, ())]
        places = zip(rows, self.history.places(rows, self.files), strict=True)
        self._earlier = {id(row): place for row, place in places if place}
        for split in pools.keys() & HIDDEN_SPLITS:
            if seen := [item for item in pools[split] if self._is_seen(item) and not item.must_pass]:
                pools[split] = [item for item in pools[split] if item.must_pass or not self._is_seen(item)]
                self.notes.append(
                    f"{len(seen)} row(s) of {split} are left out because a proposer has seen them, "
                    f"such as {seen[0].source}."
                )

    def _is_seen(self, item: Item) -> bool:
        return id(item) in self._earlier and self._earlier[id(item)].is_seen

    def _earlier_split(self, item: Item) -> Split | None:
        return self._earlier[id(item)].split if id(item) in self._earlier else None

    def _keep_in_place(
        self, units: list[Unit], splits: Collection[Split]
    ) -> tuple[dict[Split, list[Unit]], list[Unit]]:
        """Return the units that have a split already, by split, and then the other units.

        A new row joins the rest of its unit. If a proposer has seen any of a unit, none of it stays hidden.
        """
        kept: dict[Split, list[Unit]] = {split: [] for split in splits}
        free: list[Unit] = []
        moved: list[Item] = []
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
                kept[home].append(
                    [item for item, was in members if was == home or (joining and was not in homes)]
                )
        if moved:
            self.notes.append(
                f"{len(moved)} hidden row(s) are no longer hidden, because a proposer has seen another row of "
                f"their group, such as {moved[0].source}."
            )
        return kept, free

    def _refill(self, taken: list[Item], kept: list[Unit], asked: int | None, split: Split) -> None:
        """Put back the units that were in the split, unless a smaller size is now asked for."""
        before = sum(self._earlier_split(item) == split for unit in kept for item in unit)
        if asked is not None and asked < before:
            self._fill(taken, kept, asked, split)
        else:
            taken += [item for unit in kept for item in unit]

    def _cut(
        self, items: Sequence[Item], sizes: Mapping[Split, int], asked: Mapping[Split, int], *, use_all: bool
    ) -> dict[Split, list[Item]]:
        """Share one pool of items among several splits."""
        units = self._units(items)
        splits: dict[Split, list[Item]] = {split: [] for split in SPLITS if split in sizes}
        if "search" in splits:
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
                units = self._fill(
                    splits[split], units, len(items) if use_all else DEFAULT_LIMITS[split], split
                )
        return splits

    def _to_top_up(self, splits: Mapping[Split, Sequence[Item]], decided: Collection[Split]) -> list[Split]:
        wanted: dict[Split, bool] = {"select": not splits.get("select"), "search": self.is_cheap}
        return [split for split, is_wanted in wanted.items() if is_wanted and split not in decided]

    def _top_up(
        self, splits: dict[Split, list[Item]], split: Split, units: Sequence[Unit], *, from_train: bool
    ) -> None:
        """Move whole units to `select` or `search`: first the unused ones, and then those of train."""
        places = {id(item): name for name, items in splits.items() for item in items}
        unused = [unit for unit in units if not any(id(item) in places for item in unit)]
        train = [unit for unit in units if from_train and all(places.get(id(i)) == "train" for i in unit)]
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

    def _units_apart_from(self, items: Sequence[Item], others: Sequence[Item]) -> list[Unit]:
        """Leave out the units that reach into another file, so that no copy of a held-out row moves to search."""
        foreign = set(map(id, others))
        return [unit for unit in self._units([*items, *others]) if foreign.isdisjoint(map(id, unit))]

    def _without_first_of_each_label(self, units: list[Unit]) -> list[Unit]:
        """Harnesses are told the labels that train has, so it has to keep them all."""
        firsts = {self.stratum(item): id(unit) for unit in reversed(units) for item in unit}
        kept = set(firsts.values())
        return [unit for unit in units if id(unit) not in kept]

    def _sample(self, items: Sequence[Item], size: int, split: Split) -> list[Item]:
        """Choose up to `size` items from a split that the data itself provides."""
        taken = [item for item in items if item.must_pass]
        units = [[item] for item in items if not item.must_pass]
        self._refill(taken, [unit for unit in units if self._earlier_split(unit[0]) == split], size, split)
        self._fill(taken, [unit for unit in units if self._earlier_split(unit[0]) != split], size, split)
        return taken

    def _fill(self, taken: list[Item], units: list[Unit], size: int, split: Split) -> list[Unit]:
        """Add units to `taken` while they fit, and return the others."""
        if len(taken) >= size:
            return units
        barred, others = list[Unit](), list[Unit]()
        for unit in self._interleaved(units, split):
            if split in HIDDEN_SPLITS and any(map(self._is_seen, unit)):
                barred.append(unit)
            elif len(taken) + len(unit) <= size:
                taken += unit
            else:
                others.append(unit)
        if others and not taken:
            others.sort(key=len)
            taken += others.pop(0)
        return others + barred

    def _interleaved(self, units: list[Unit], split: Split) -> list[Unit]:
        """Order the units so that every prefix has the labels in proportion. For train, one of each comes first."""
        strata: dict[str, list[Unit]] = {}
        for unit in sorted(units, key=lambda unit: self._item_random(unit[0], "cut")):
            label = Counter(map(self.stratum, unit)).most_common(1)[0][0]
            strata.setdefault(label, []).append(unit)
        placed: list[tuple[float, Unit]] = []
        for label, members in strata.items():
            offset = self._random(split, label)
            for rank, unit in enumerate(members):
                placed.append(((rank + offset) / len(members), unit))
        order = [unit for _, unit in sorted(placed, key=lambda entry: entry[0])]
        if split == "train":
            firsts = {id(members[0]) for members in strata.values()}
            order.sort(key=lambda unit: id(unit) not in firsts)
        return order

    def _units(self, items: Sequence[Item]) -> list[Unit]:
        """Group the items into the connected components under "equal input", "same group" and "same images"."""
        parents: dict[str, str] = {}

        def root(key: str) -> str:
            while (parent := parents.setdefault(key, key)) != key:
                parents[key] = parents[parent]
                key = parents[key]
            return key

        keyed = [
            (f"input {input_key(item)}{files_key(item, self.files)}", item)
            for item in self._shuffled(items, "unit")
        ]
        for key, item in keyed:
            if group := group_key(item, self.group):
                parents[root(key)] = root(f"group {group}")
            if self._joins_by_images and (images := images_key(item)):
                parents[root(key)] = root(f"images {images}")
        units: dict[str, Unit] = {}
        for key, item in keyed:
            units.setdefault(root(key), []).append(item)
        return list(units.values())

    def _numbered(self, items: Sequence[Item], split: Split) -> list[Item]:
        """Give the items their ids. Those that keep an id come first, and new ones get numbers that no item had."""
        kept, new = list[Item](), list[Item]()
        for item in self._shuffled(items, "order"):
            if self._earlier_split(item) == split and (earlier_id := self._earlier[id(item)].id):
                kept.append(item.model_copy(update={"id": earlier_id}))
            else:
                new.append(item)
        used = (
            _id_number(item) for was, item in self.history.items if was == split and self.history.keeps_ids
        )
        first = max(used, default=-1) + 1
        width = max(3, len(str(first + len(new) - 1)))
        numbered = [
            item.model_copy(update={"id": f"{split}-{n:0{width}}"}) for n, item in enumerate(new, first)
        ]
        return sorted(kept, key=_id_number) + numbered

    def _with_groups(self, items: Sequence[Item]) -> tuple[Item, ...]:
        """Set the `group` of each item that shares its unit with others, to the id of the first of them."""
        units = (unit for unit in self._units(items) if len(unit) > 1)
        groups: dict[str, str] = {}
        for unit in units:
            groups |= dict.fromkeys((item.id for item in unit), min(unit, key=_id_number).id)
        return tuple(
            item.model_copy(update={"group": groups[item.id]}) if item.id in groups else item
            for item in items
        )

    def _shuffled(self, items: Sequence[Item], purpose: str) -> list[Item]:
        return sorted(items, key=lambda item: (self._item_random(item, purpose), item.target or ""))

    def _item_random(self, item: Item, purpose: str) -> float:
        return self._random(purpose, unicodedata.normalize("NFKC", item.input) + files_key(item, self.files))

    def _random(self, purpose: str, text: str) -> float:
        """Return a number from 0 to 1 that depends only on the seed, the purpose and the text."""
        data = f"{self.seed}\0{purpose}\0{text}".encode(errors="backslashreplace")
        return int.from_bytes(hashlib.blake2b(data, digest_size=6).digest()) / 2**48


def _must_pass(unit: Unit) -> bool:
    return any(item.must_pass for item in unit)


def _id_number(item: Item) -> int:
    return int(item.id.rpartition("-")[2])
