"""The table of search items by candidates: which items nobody solves, and who is good at different ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from meta_harness.archive.reader import Archive
from meta_harness.archive.search_results import has_results, item_name, item_scores, search_items
from meta_harness.records.candidate import Candidate
from meta_harness.records.task import Direction

BEST, LATEST = 25, 15
"""The table has a column for so many of the best candidates, and of the latest."""
LONGEST_INPUT, LONGEST_TARGET = 100, 60


@dataclass(frozen=True)
class ItemChanges:
    """The numbers of the items on which one candidate did better and worse than another, the largest change first."""

    better: list[int]
    worse: list[int]
    compared: int


def item_changes(ours: Mapping[int, float], theirs: Mapping[int, float], direction: Direction) -> ItemChanges:
    gains = {number: direction.gain(ours[number], theirs[number]) for number in ours if number in theirs}
    by_size = sorted(gains, key=lambda number: -abs(gains[number]))
    return ItemChanges(
        better=[number for number in by_size if gains[number] > 0],
        worse=[number for number in by_size if gains[number] < 0],
        compared=len(gains),
    )


class ItemTable:
    """The candidates' scores on each search item. The table has no columns unless a proposer may read traces."""

    def __init__(self, archive: Archive, candidates: Sequence[Candidate]) -> None:
        self._archive = archive
        self._direction = archive.item_direction
        usable = [candidate for candidate in candidates if has_results(archive, candidate)]
        chosen = {c.id: c for c in archive.ranked(usable)[:BEST] + usable[-LATEST:]}
        self.candidates = list(chosen.values())
        """The best first, and then the latest of the others."""
        self._scores = {candidate.id: item_scores(archive, candidate) for candidate in self.candidates}

    def solvers(self, number: int) -> int:
        passes = self._direction.passes
        return sum(number in scores and passes(scores[number]) for scores in self._scores.values())

    def unsolved(self) -> list[int]:
        """Return the items that somebody ran and nobody solved."""
        ran = sorted({number for scores in self._scores.values() for number in scores})
        return [number for number in ran if not self.solvers(number)]

    def complements(self, candidate: Candidate) -> list[tuple[Candidate, ItemChanges]]:
        """Return the others that are better than this candidate on some items, those with the most first."""
        own = item_scores(self._archive, candidate)
        found = [(c, item_changes(self._scores[c.id], own, self._direction)) for c in self.candidates]
        better = [(other, changes) for other, changes in found if changes.better]
        return sorted(better, key=lambda pair: -len(pair[1].better))

    def as_tsv(self) -> str:
        """A cell is empty if the candidate was stopped before it ran the item."""
        rows = [("item", "solved_by", *self._scores, "target", "input")]
        for number, (task, item) in enumerate(search_items(self._archive)):
            cells = (f"{scores[number]:.3g}" if number in scores else "" for scores in self._scores.values())
            name = item_name(self._archive, task, item)
            target = one_line(item.target or "", LONGEST_TARGET)
            rows.append(
                (name, str(self.solvers(number)), *cells, target, one_line(item.input, LONGEST_INPUT))
            )
        return "".join("\t".join(row) + "\n" for row in rows)


def one_line(text: str, most: int) -> str:
    """Return the start of a text, without line breaks or tabs."""
    line = " ".join(text[:most].split())
    return f"{line}..." if len(text) > most else line
