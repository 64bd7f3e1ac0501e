"""Reads an archive that may still be growing, and caches the slow parts until their files change."""

from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from meta_harness.archive.reader import Archive
from meta_harness.archive.reply_cache import spent_in
from meta_harness.archive.score_table import ScoreTable
from meta_harness.records.calls import Role, Spend
from meta_harness.records.candidate import Candidate
from meta_harness.records.stage import Stage
from meta_harness.records.task import Split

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

    def stage(self, split: Split) -> Stage:
        return Stage.on(split, self.archive.manifest.settings.trials)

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

    def spent(self, traces: Iterable[Path]) -> dict[Role, Spend]:
        total: dict[Role, Spend] = {}
        for path in filter(Path.is_file, traces):
            for role, spend in self._spent_in(path).items():
                total[role] = total.get(role, Spend()) + spend
        return total

    def _spent_in(self, path: Path) -> dict[Role, Spend]:
        return self.figures.recall(path, [path], lambda: spent_in([path]))

    def version(self) -> list[tuple[int, int]]:
        return stamp(self.archive.changing_files())
