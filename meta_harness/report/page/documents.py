"""Finds each document of a sweep or a grid by its key. A key is looked up, and never used as a path."""

from pathlib import Path

from meta_harness.archive.files import inside
from meta_harness.archive.grid import is_grid, read_grid
from meta_harness.archive.reader import Archive, manifest_path
from meta_harness.records.base import digest
from meta_harness.records.task import Split
from meta_harness.report.experiments import grid_table
from meta_harness.report.page import conversations
from meta_harness.report.page.cache import SHOWN_SPLITS, CachedArchive, Document, FileCache
from meta_harness.report.page.candidate import candidate_document
from meta_harness.report.page.summary import matrix, spent, summary

SPLITS: dict[str, Split] = {split: split for split in SHOWN_SPLITS}


class UnknownDocument(LookupError):
    """No document has this key."""


class ReportDocuments:
    """A key is `index`, or a sweep's place in the grid (0 if there is none) and then one of:

    summary   spent   matrix/SPLIT   proposer/ITERATION   candidate/ID   learning/ID   trace/ID/SPLIT/PAGE
    """

    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().resolve()
        self.grid = read_grid(self.root) if is_grid(self.root) else None
        self._folders = [inside(self.root, cell.folder) for cell in self.grid.cells] if self.grid else [root]
        self._sweeps = FileCache()

    def sweeps(self) -> list[CachedArchive]:
        return [self._cached(folder) for folder in self._folders]

    def _cached(self, folder: Path) -> CachedArchive:
        """Resuming may change the settings, so a sweep is opened again when they do."""
        return self._sweeps.recall(folder, [manifest_path(folder)], lambda: CachedArchive(Archive(folder)))

    def version(self) -> str:
        return digest([[cached.archive.manifest, cached.version()] for cached in self.sweeps()])

    def document(self, key: str) -> Document:
        if key == "index":
            return self._index()
        place, *words = key.split("/")
        if place not in map(str, range(len(self._folders))):
            raise UnknownDocument(key)
        return _document(self._cached(self._folders[int(place)]), words)

    def _index(self) -> Document:
        hidden = any(cached.archive.has_hidden_traces() for cached in self.sweeps())
        index: Document = {"name": self.root.name, "hidden_rows": hidden, "page": conversations.PAGE_ITEMS}
        if self.grid:
            table = grid_table(self.root, "text")
            index["grid"] = {**dict(self.grid), "columns": table.columns, "rows": table.rows}
        return index


def _document(cached: CachedArchive, words: list[str]) -> Document:
    archive = cached.archive
    match words:
        case ["summary"]:
            return summary(cached)
        case ["spent"]:
            return spent(cached)
        case ["matrix", split] if split in SPLITS:
            return matrix(cached, SPLITS[split])
        case ["proposer", iteration] if iteration in map(str, cached.transcribed()):
            return conversations.transcript(cached, int(iteration))
        case ["candidate", name] if name in archive.candidate_ids():
            return candidate_document(cached, archive.find(name))
        case ["learning", name] if name in archive.candidate_ids():
            return conversations.learning(cached, archive.find(name))
        case ["trace", name, split, page] if name in archive.candidate_ids() and split in SPLITS:
            candidate, pages = archive.find(name), range(conversations.page_count(cached, SPLITS[split]))
            if split in cached.splits(candidate) and page in map(str, pages):
                return conversations.conversations(cached, candidate, SPLITS[split], int(page))
    raise UnknownDocument("/".join(words))
