"""Items of one group, such as the questions on one passage, are one piece of evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Groups:
    """Which group each item is in. An item that stands alone is a group of one."""

    numbers: NDArray[np.int64]
    """For each item, the number of its group. They count from 0, with no gaps."""

    @classmethod
    def named(cls, names: Sequence[str]) -> "Groups":
        """Number the items' `group` names. A name is empty if the item stands alone."""
        known: dict[str | int, int] = {}
        numbers = [known.setdefault(name or place, len(known)) for place, name in enumerate(names)]
        return cls(np.array(numbers, dtype=np.int64))

    def only(self, chosen: NDArray[np.bool_]) -> "Groups":
        _, numbers = np.unique(self.numbers[chosen], return_inverse=True)
        return Groups(numbers)

    @property
    def sizes(self) -> NDArray[np.float64]:
        return np.bincount(self.numbers).astype(np.float64)

    @property
    def count(self) -> int:
        return len(self.sizes)

    @property
    def effective_count(self) -> float:
        """Kish's effective sample size: the number of equal groups that would give as precise a mean.

        It is near 1 when one group holds most of the items, however many others there are.
        """
        sizes = self.sizes
        return float(sizes.sum() ** 2 / np.square(sizes).sum())

    def totals(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.bincount(self.numbers, values).astype(np.float64)

    def means(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.totals(values) / self.sizes

    def design_effect(self, values: NDArray[np.float64]) -> float:
        """Return the factor by which the groups raise the variance of the values' sum, or 1 if they lower it."""
        squares = float(np.square(values).sum())
        if not squares:
            return 1.0
        return max(1.0, float(np.square(self.totals(values)).sum()) / squares)
