"""Cut items into splits: seeded, stratified, and with related rows kept together.

Chance comes from hashing an item with the seed, so the order of rows in the file changes nothing. A row that an
earlier sweep used keeps its split, and a row that a proposer has seen never goes to a hidden one.
"""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from meta_harness.records.errors import InputError
from meta_harness.records.task import HIDDEN_SPLITS, SPLITS, Item, Split
from meta_harness.tasks.row_history import EarlierPlace, RowHistory
from meta_harness.tasks.row_keys import files_key, group_key, input_key
from meta_harness.tasks.sizes import CAPS, plan_sizes

Unit = list[Item]
"""Items that go to one split together."""


@dataclass
class Splitter:
    seed: int
    stratum: Callable[[Item], str]
    group: str | None = None
    files: str | None = None
    history: RowHistory = field(default_factory=RowHistory)
    notes: list[str] = field(default_factory=list, init=False)
    """What the user should know about rows that could not stay where they were."""
    _earlier: dict[int, EarlierPlace] = field(default_factory=dict, init=False)
    """By the `id()` of the item, since two rows can be equal in every field."""

    def split(
        self, given: Mapping[Split, Sequence[Item]], asked: Mapping[Split, int], *, whole: bool
    ) -> dict[Split, tuple[Item, ...]]:
        """Sample the given splits, and cut what is missing from train. `whole` turns off default caps."""
        pools = {split: list(items) for split, items in given.items()}
        self._recall(pools)
        home: Split = "search" if "search" in pools else "train"
        if home not in pools:
            raise InputError("The data has neither a search split nor a train split to cut one from.")
        for split in pools.keys() - {home}:
            pools[home] += [item for item in pools[split] if item.must_pass]
            pools[split] = [item for item in pools[split] if not item.must_pass]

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
            splits = self._cut(pool, sizes, asked, whole=whole)
        for split, items in pools.items():
            size = asked.get(split, len(items) if whole else CAPS[split])
            splits[split] = self._sample(items, size, split)
        if not splits["search"]:
            raise InputError(
                "No rows are left for search, since equal inputs and rows of one group stay together. "
                "Add more varied rows, or set `sizes: {train: 0}`."
            )
        return {split: self._with_groups(self._numbered(splits.get(split, []), split)) for split in SPLITS}

    def _recall(self, pools: dict[Split, list[Item]]) -> None:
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
        """The units that have a split already, by split, and then the others.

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
        self, items: Sequence[Item], sizes: Mapping[Split, int], asked: Mapping[Split, int], *, whole: bool
    ) -> dict[Split, list[Item]]:
        units = self._units(items)
        splits: dict[Split, list[Item]] = {split: [] for split in SPLITS if split in sizes}
        if "search" in splits:
            splits["search"] = [item for unit in units if _pinned(unit) for item in unit]
            units = [unit for unit in units if not _pinned(unit)]
        kept, units = self._keep_in_place(units, splits.keys())
        for split, taken in splits.items():
            self._refill(taken, kept[split], asked.get(split), split)
            units = self._fill(taken, units, sizes[split], split)

        # Groups seldom add up to the planned sizes, and what they leave over should not go to waste.
        open_ended: list[Split] = ["train"] if whole else ["heldout", "train"]
        for split in open_ended:
            if split not in asked and sizes.get(split):
                units = self._fill(splits[split], units, len(items) if whole else CAPS[split], split)
        return splits

    def _sample(self, items: Sequence[Item], size: int, split: Split) -> list[Item]:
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
        """An order whose every prefix has the labels in proportion. For train, one of each comes first."""
        strata: dict[str, list[Unit]] = {}
        for unit in sorted(units, key=lambda unit: self._item_chance(unit[0], "cut")):
            label = Counter(map(self.stratum, unit)).most_common(1)[0][0]
            strata.setdefault(label, []).append(unit)
        placed = []
        for label, members in strata.items():
            offset = self._chance(split, label)
            for rank, unit in enumerate(members):
                placed.append((split != "train" or rank > 0, (rank + offset) / len(members), unit))
        return [unit for *_, unit in sorted(placed, key=lambda entry: entry[:2])]

    def _units(self, items: Sequence[Item]) -> list[Unit]:
        """The connected components under "equal input" and "same group"."""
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
        units: dict[str, Unit] = {}
        for key, item in keyed:
            units.setdefault(root(key), []).append(item)
        return list(units.values())

    def _numbered(self, items: Sequence[Item], split: Split) -> list[Item]:
        """Items that keep their ids come first. New ones get numbers that no earlier item had."""
        kept, new = list[Item](), list[Item]()
        for item in self._shuffled(items, "order"):
            if self._earlier_split(item) == split and (earlier_id := self._earlier[id(item)].id):
                kept.append(item.model_copy(update={"id": earlier_id}))
            else:
                new.append(item)
        used = (_number(item) for was, item in self.history.items if was == split and self.history.keeps_ids)
        first = max(used, default=-1) + 1
        width = max(3, len(str(first + len(new) - 1)))
        numbered = [
            item.model_copy(update={"id": f"{split}-{n:0{width}}"}) for n, item in enumerate(new, first)
        ]
        return sorted(kept, key=_number) + numbered

    def _with_groups(self, items: Sequence[Item]) -> tuple[Item, ...]:
        """Name each unit of several items after the first of them."""
        units = (unit for unit in self._units(items) if len(unit) > 1)
        groups: dict[str, str] = {}
        for unit in units:
            groups |= dict.fromkeys((item.id for item in unit), min(unit, key=_number).id)
        return tuple(
            item.model_copy(update={"group": groups[item.id]}) if item.id in groups else item
            for item in items
        )

    def _shuffled(self, items: Sequence[Item], purpose: str) -> list[Item]:
        return sorted(items, key=lambda item: (self._item_chance(item, purpose), item.target or ""))

    def _item_chance(self, item: Item, purpose: str) -> float:
        return self._chance(purpose, unicodedata.normalize("NFKC", item.input) + files_key(item, self.files))

    def _chance(self, purpose: str, text: str) -> float:
        data = f"{self.seed}\0{purpose}\0{text}".encode(errors="backslashreplace")
        return int.from_bytes(hashlib.blake2b(data, digest_size=6).digest()) / 2**48


def _pinned(unit: Unit) -> bool:
    return any(item.must_pass for item in unit)


def _number(item: Item) -> int:
    return int(item.id.rpartition("-")[2])
