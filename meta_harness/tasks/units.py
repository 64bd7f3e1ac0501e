"""Units, which are the items that go to one split together, and the seeded order in which splits take them."""

import hashlib
import heapq
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter, itemgetter

from meta_harness.records.task import Split
from meta_harness.tasks.duplicates import files_key, group_key, images_key, input_keys
from meta_harness.tasks.unplaced import AnyItem


class Unit(list[AnyItem]):
    __slots__ = ("draw", "label")

    label: str
    """The label by which the unit is stratified."""
    draw: float
    """The unit's seeded random number."""


@dataclass
class Units:
    """Makes and orders units. Every random choice comes from hashing an item with the seed."""

    seed: int
    stratum: Callable[[AnyItem], str]
    group: str | None
    files: str | None
    joins_by_images: bool = False
    """This is false if every row has the same images, such as one map that all the questions are about."""

    def of(self, items: Iterable[AnyItem]) -> Unit:
        return self._described(Unit(items))

    def _described(self, unit: Unit) -> Unit:
        if len(unit) == 1:
            unit.label = self.stratum(unit[0])
        else:
            unit.label = Counter(map(self.stratum, unit)).most_common(1)[0][0]
        unit.draw = self.draw(unit[0], "cut")
        return unit

    def connected(self, items: Sequence[AnyItem]) -> list[Unit]:
        """Return the connected components under "equal input", "same group" and "same images"."""
        keys = input_keys(items)
        if self.files or (items and items[0].user):
            keys = [key + files_key(item, self.files) for key, item in zip(keys, items, strict=True)]
        members: defaultdict[str, Unit] = defaultdict(Unit)
        if self.group or self.joins_by_images:
            keys = self._joined(keys, items)
        for key, item in zip(keys, items, strict=True):
            members[key].append(item)
        for unit in members.values():
            if len(unit) > 1:
                unit[:] = self.shuffled(unit, "unit")
        return list(map(self._described, members.values()))

    def _joined(self, keys: Sequence[str], items: Sequence[AnyItem]) -> list[str]:
        parents: dict[str, str] = {}

        def root(key: str) -> str:
            while (parent := parents.setdefault(key, key)) != key:
                parents[key] = parents[parent]
                key = parents[key]
            return key

        for key, item in zip(keys, items, strict=True):
            if group := group_key(item, self.group):
                parents[root(f"input {key}")] = root(f"group {group}")
            if self.joins_by_images and (images := images_key(item)):
                parents[root(f"input {key}")] = root(f"images {images}")
        return [root(f"input {key}") for key in keys]

    def interleaved(self, units: Iterable[Unit], split: Split) -> Iterator[Unit]:
        """Order the units so that every prefix has the labels in proportion. For train, one of each comes first.

        A split takes few of a large file's units, so the order is worked out only as far as it is read.
        """
        strata: defaultdict[str, list[Unit]] = defaultdict(list)
        for unit in units:
            strata[unit.label].append(unit)
        for members in strata.values():
            members.sort(key=attrgetter("draw"))
        spread = [_spread(members, self._random(split, label)) for label, members in strata.items()]
        if split == "train":
            yield from map(itemgetter(1), sorted(map(next, spread), key=itemgetter(0)))
        yield from map(itemgetter(1), heapq.merge(*spread, key=itemgetter(0)))

    def shuffled(self, items: Iterable[AnyItem], purpose: str) -> list[AnyItem]:
        return sorted(items, key=lambda item: (self.draw(item, purpose), item.target or ""))

    def draw(self, item: AnyItem, purpose: str) -> float:
        text = unicodedata.normalize("NFKC", item.input)
        return self._random(purpose, text + files_key(item, self.files) if self.files or item.user else text)

    def _random(self, purpose: str, text: str) -> float:
        """Return a number from 0 to 1 that depends only on the seed, the purpose and the text."""
        data = f"{self.seed}\0{purpose}\0{text}".encode("utf-8", "backslashreplace")
        return int.from_bytes(hashlib.blake2b(data, digest_size=6).digest()) / 2**48


def _spread(members: Sequence[Unit], offset: float) -> Iterator[tuple[float, Unit]]:
    """Place the units of one label at even steps from 0 to 1."""
    return (((rank + offset) / len(members), unit) for rank, unit in enumerate(members))
