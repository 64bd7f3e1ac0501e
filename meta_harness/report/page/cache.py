"""Reads an archive that may still be growing, and caches the slow parts until their files change."""

from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from meta_harness.archive.reader import Archive
from meta_harness.archive.score_table import ScoreTable, numbered_items
from meta_harness.archive.skimming import ItemResult, OpenCall, TraceCharges, skim_charges, skim_results
from meta_harness.records.calls import Spend
from meta_harness.records.candidate import Candidate
from meta_harness.records.stage import Stage
from meta_harness.records.task import Item, Split, Task

T = TypeVar("T")
Document = dict[str, Any]
SHOWN_SPLITS: tuple[Split, ...] = ("search", "select", "heldout")


def stamp(paths: Iterable[Path]) -> list[tuple[int, int]]:
    """Return a value that changes whenever one of the files does."""
    return [_stamp(path) for path in paths]


def _stamp(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except FileNotFoundError:
        return 0, 0
    return status.st_size, status.st_mtime_ns


class _CacheEntry(NamedTuple):
    stamp: object
    value: object


class FileCache:
    """Holds values derived from files. Beyond `most` values, the least recently used one is dropped."""

    def __init__(self, most: int = 100_000) -> None:
        self._most = most
        self._kept: dict[Hashable, _CacheEntry] = {}

    def recall(self, key: Hashable, paths: Iterable[Path], derive: Callable[[], T]) -> T:
        now, kept = stamp(paths), self._kept.pop(key, None)
        if not kept or kept.stamp != now:
            kept = _CacheEntry(now, derive())
        self._kept[key] = kept
        if len(self._kept) > self._most:
            del self._kept[next(iter(self._kept))]
        return cast(T, kept.value)


class CachedArchive:
    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.figures = FileCache()
        self.events = FileCache(most=2)
        self._tables = FileCache(most=16)
        self._cut_off: set[tuple[Path, OpenCall]] = set()

    @property
    def main_split(self) -> Split:
        """The split that a candidate's own figures are from. A transfer never runs the search items."""
        return "heldout" if self.archive.manifest.command == "transfer" else "search"

    def stage(self, split: Split) -> Stage:
        trials = self.archive.manifest.settings.trials
        if split == "select" and self.archive.manifest.size(split):
            return Stage.selection(self.archive.tasks, trials)
        return Stage.on(split, trials)

    def items(self, split: Split) -> list[tuple[Task, Item]]:
        return numbered_items(self.archive.tasks, self.stage(split))

    def splits(self, candidate: Candidate) -> list[Split]:
        stages = self.archive.stages(candidate)
        return [split for split in SHOWN_SPLITS if split in stages]

    def traces(self, candidate: Candidate, split: Split) -> list[Path]:
        return [self.archive.trace(candidate, task.name, split) for task in self.archive.manifest.tasks]

    def transcribed(self) -> list[int]:
        """List the iterations that have a transcript, the one under way included."""
        return [n for n in self.archive.begun_iterations() if self.archive.transcript(n).is_file()]

    def table(self, candidate: Candidate, split: Split) -> ScoreTable:
        if self.archive.manifest.is_shared:
            return ScoreTable({}, 0, self.archive.metric)
        return self._tables.recall(
            (candidate.id, split),
            self.traces(candidate, split),
            lambda: ScoreTable.read(self.archive, candidate, self.stage(split)),
        )

    def results(self, candidate: Candidate, split: Split) -> list[list[ItemResult] | None]:
        """Return the trials of each item, or None unless all of them are scored. This is far quicker than `table`."""
        trials = self.stage(split).trials
        by_task = {
            name: skim_results(self.archive.trace(candidate, name, split), version)
            for name, version in self.archive.manifest.scorer_versions.items()
        }
        found = (
            [result for trial in trials if (result := by_task[task.spec.name].get((item.id, trial)))]
            for task, item in self.items(split)
        )
        return [own if len(own) == len(trials) else None for own in found]

    def charges(self, trace: Path) -> TraceCharges:
        return self.figures.recall(("charges", trace), [trace], lambda: skim_charges(trace))

    def answered(self, traces: Iterable[Path]) -> Spend:
        """A call counts once it is answered, so the sum never falls while the sweep runs."""
        return sum((spend for trace in traces for spend in self.charges(trace).answered.values()), Spend())

    def cut_off(self, trace: Path) -> list[OpenCall]:
        """List the calls whose reply will never come. One that a stopped sweep left stays so when it resumes."""
        charges = self.charges(trace)
        if charges.waiting and not self.archive.is_running():
            self._cut_off.update((trace, call) for call in charges.waiting)
        return [*charges.lost, *(call for call in charges.waiting if (trace, call) in self._cut_off)]

    def version(self) -> object:
        return self.archive.is_running(), stamp(self.archive.changing_files())
