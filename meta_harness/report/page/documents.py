"""Finds each document of a sweep or a grid by its key. A key is looked up, and never used as a path."""

import io
from pathlib import Path

from meta_harness.archive.files import inside
from meta_harness.archive.grid import is_grid, read_grid
from meta_harness.archive.reader import Archive, manifest_path
from meta_harness.records.base import digest
from meta_harness.records.candidate import Candidate
from meta_harness.records.task import Split
from meta_harness.report.experiments import grid_rows
from meta_harness.report.page import conversations, items
from meta_harness.report.page.cache import SHOWN_SPLITS, CachedArchive, Document, FileCache
from meta_harness.report.page.candidate import candidate_document
from meta_harness.report.page.summary import summary
from meta_harness.report.page.timeline import spent, timeline
from meta_harness.report.page.wrong_labels import labels_document
from meta_harness.runtime.images import as_base64, media_type_of

SPLITS: dict[str, Split] = {split: split for split in SHOWN_SPLITS}
PREVIEW_PIXELS, LARGE_PIXELS = 400, 2000
SMALL_BYTES = 4000
"""A file up to this size is shown as it is, since a JPEG of it would be no smaller."""


class UnknownDocument(LookupError):
    """No document has this key."""


class ReportDocuments:
    """A key is `index`, or a sweep's place in the grid (0 if there is none) and then one of:

    summary   spent   timeline   labels   matrix/SPLIT   items/SPLIT   answers/ID/SPLIT
    proposer/ITERATION   candidate/ID   learning/ID   trace/ID/SPLIT/PAGE   image/HASH   image/HASH/large
    """

    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().resolve()
        self.grid = read_grid(self.root) if is_grid(self.root) else None
        self._folders = [inside(self.root, cell.folder) for cell in self.grid.cells] if self.grid else [root]
        self._sweeps = FileCache()
        self._as_named = [root / cell.folder for cell in self.grid.cells] if self.grid else [root]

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
        cached = self._cached(self._folders[int(place)])
        if words == ["labels"]:
            return labels_document(cached, self._as_named[int(place)])
        if (document := _sweep_document(cached, words)) is None:
            raise UnknownDocument(key)
        is_stopped = words == ["summary"] and document["state"] == "stopped"
        if is_stopped and self.grid and any(other.archive.is_running() for other in self.sweeps()):
            return document | {"state": "queued"}
        return document

    def _index(self) -> Document:
        hidden = any(cached.archive.has_hidden_traces() for cached in self.sweeps())
        index: Document = {"name": self.root.name, "hidden_rows": hidden, "page": conversations.PAGE_ITEMS}
        if self.grid:
            index["grid"] = {**dict(self.grid), "rows": grid_rows(self.root)}
        return index


def _sweep_document(cached: CachedArchive, words: list[str]) -> Document | None:
    images = cached.archive.images
    match words:
        case ["summary"]:
            return summary(cached)
        case ["spent"]:
            return spent(cached)
        case ["timeline"]:
            return timeline(cached)
        case ["matrix", split] if split in SPLITS:
            return items.matrix(cached, SPLITS[split])
        case ["items", split] if split in SPLITS:
            return items.item_list(cached, SPLITS[split])
        case ["proposer", iteration] if iteration in map(str, cached.transcribed()):
            return conversations.transcript(cached, int(iteration))
        case ["image", name] if name in images:
            return image_document(images[name], PREVIEW_PIXELS)
        case ["image", name, "large"] if name in images:
            return image_document(images[name], LARGE_PIXELS)
        case [kind, name, *rest] if name in cached.archive.candidate_ids():
            return _candidate_document(cached, cached.archive.find(name), [kind, *rest])
    return None


def _candidate_document(cached: CachedArchive, candidate: Candidate, words: list[str]) -> Document | None:
    match words:
        case ["candidate"]:
            return candidate_document(cached, candidate)
        case ["learning"]:
            return conversations.learning(cached, candidate)
        case ["answers", split] if split in cached.splits(candidate):
            return items.answers(cached, candidate, SPLITS[split])
        case ["trace", split, page] if split in cached.splits(candidate):
            if page in map(str, range(conversations.page_count(cached, SPLITS[split]))):
                return conversations.conversations(cached, candidate, SPLITS[split], int(page))
    return None


def image_document(data: bytes, pixels: int) -> Document:
    """Scale an image down, into a data URL. That is None for a file that is no readable image."""
    from PIL import Image  # Most sweeps have no image, and Pillow is slow to import.

    try:
        with Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP"]) as image:
            if len(data) > SMALL_BYTES:
                image.thumbnail((pixels, pixels))
                white = Image.new("RGBA", image.size, "white")
                opaque = Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
                smaller = io.BytesIO()
                opaque.save(smaller, "JPEG", quality=75)
                data = min(data, smaller.getvalue(), key=len)
    except (OSError, ValueError, Image.DecompressionBombError):
        return {"url": None}
    return {"url": f"data:{media_type_of(data)};base64,{as_base64(data)}"}
