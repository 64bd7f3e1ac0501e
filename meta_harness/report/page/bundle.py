"""Writes the report: one HTML file with as many of the documents as still open quickly."""

import math
from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

from meta_harness.archive.files import inside, write_atomically
from meta_harness.archive.images import ImageFolders
from meta_harness.archive.reader import SHARED_COPY_LACKS, private_folder
from meta_harness.records.base import Record, to_json
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import InputError
from meta_harness.report.experiments import grid_table
from meta_harness.report.overview import candidate_table
from meta_harness.report.page import rendering
from meta_harness.report.page.cache import SHOWN_SPLITS, CachedArchive
from meta_harness.report.page.conversations import page_count
from meta_harness.report.page.documents import PREVIEW_PIXELS, ReportDocuments, image_document
from meta_harness.runtime.images import hashes_in

ALLOWANCES = {
    "source": 6_000_000,
    "transcripts": 4_000_000,
    "answers": 2_000_000,
    "traces": 14_000_000,
    "images": 4_000_000,
}
"""The most packed bytes for each kind of document. Each has its own limit, so that one cannot crowd out another."""
OWNERS = {
    "source": "candidates",
    "transcripts": "iterations",
    "answers": "candidates",
    "traces": "candidates",
}


class Part(NamedTuple):
    owner: str
    """The candidate or the iteration that these documents belong to."""
    keys: list[str]


class Report(Record):
    path: str
    bytes: int
    hidden_rows: bool
    left_out: dict[str, list[str]]
    """For each kind of document, the candidates or iterations that lack some or all of it, or the images."""
    note: str


def write_report(root: Path, out: Path | None = None) -> Report:
    source = ReportDocuments(root)
    sweeps = source.sweeps()
    out = _destination(source, root, out)
    index = source.document("index")
    contents = _Contents(source)
    for key in _essentials(sweeps):
        contents.add(key)
    left_out, remarks = {}, []
    for kind, parts in _parts(source).items():
        if missing := contents.fill(parts, ALLOWANCES[kind]):
            left_out[kind] = missing
            remarks.append(f"the {kind} of {len(missing)} of {len(parts)} {OWNERS[kind]}")
    if missing := contents.fill_with_images(ALLOWANCES["images"]):
        left_out["images"] = missing
        remarks.append(f"{len(missing)} of {len(contents.images)} images")
    note = f"To open quickly, this report leaves out {' and '.join(remarks)}." if remarks else ""
    contents.documents["index"] = rendering.packed(to_json({**index, "left_out": note}))
    page = rendering.render(source.root.name, contents.documents, [*_plain(source), note])
    write_atomically(out, page, private=index["hidden_rows"])
    return Report(
        path=str(out), bytes=len(page), hidden_rows=index["hidden_rows"], left_out=left_out, note=note
    )


def _destination(source: ReportDocuments, root: Path, out: Path | None) -> Path:
    """A report holds hidden rows, so inside a sweep it goes only where no proposer reads."""
    if out is None:
        return inside(root.expanduser() if source.grid else private_folder(root.expanduser()), "report.html")
    out = out.expanduser()
    if out.is_dir():
        raise InputError(f"--out {out} is a folder. Name a file, such as {out / 'report.html'}.")
    place = out.parent.resolve()
    folders = [cached.archive.root for cached in source.sweeps()]
    allowed = [source.root, *folders, *map(private_folder, folders)]
    if place.is_relative_to(source.root) and (place not in allowed or out.suffix != ".html"):
        raise InputError(f"--out {out} is among the sweep's own files. Choose a file outside {root}.")
    return out


def _essentials(sweeps: list[CachedArchive]) -> Iterator[str]:
    for place, cached in enumerate(sweeps):
        yield from (f"{place}/{name}" for name in ("summary", "spent", "timeline", "labels"))
        for split in filter(cached.archive.manifest.size, SHOWN_SPLITS):
            yield from (f"{place}/matrix/{split}", f"{place}/items/{split}")


class _Contents:
    """The packed documents of a report, and the images that they have tags of."""

    def __init__(self, source: ReportDocuments) -> None:
        self._source = source
        self._files = [cached.archive.images for cached in source.sweeps()]
        self.documents: dict[str, str] = {}
        self.images: dict[str, ImageFolders] = {}
        """Where each image is, by its hash. Those of rows that the page does not show stay out."""

    def add(self, key: str, bytes_left: float = math.inf) -> float:
        """Add a document if it fits. Return the bytes that are left, which are below zero if it does not."""
        content = to_json(self._source.document(key))
        packed = rendering.packed(content)
        if len(packed) <= bytes_left:
            self.documents[key] = packed
            if files := self._files[int(key.partition("/")[0])]:
                self.images |= {name: files for name in hashes_in(content.decode()) if name in files}
        return bytes_left - len(packed)

    def fill(self, parts: list[Part], bytes_left: float) -> list[str]:
        """Add documents until one does not fit. Return the owners of the parts that are incomplete."""
        for position, part in enumerate(parts):
            for key in part.keys:
                if (bytes_left := self.add(key, bytes_left)) < 0:
                    return [rest.owner for rest in parts[position:]]
        return []

    def fill_with_images(self, bytes_left: int) -> list[str]:
        """Add the images, the smaller the more there are. Return the hashes of those that do not fit."""
        count = len(self.images)
        pixels = 1000 if count <= 30 else PREVIEW_PIXELS if count <= 200 else 200
        for position, (name, files) in enumerate(self.images.items()):
            packed = rendering.packed(to_json(image_document(files[name], pixels)))
            if (bytes_left := bytes_left - len(packed)) < 0:
                return list(self.images)[position:]
            self.documents[f"image/{name}"] = packed  # The sweeps of a grid share their images.
        return []


def _parts(source: ReportDocuments) -> dict[str, list[Part]]:
    """Order the parts by interest. The sweeps of a grid take turns, so that each keeps its winner."""
    each = [
        _sweep_parts(cached, place, f"{cached.archive.root.name}/" if source.grid else "")
        for place, cached in enumerate(source.sweeps())
    ]
    return {
        kind: list(filter(None, chain.from_iterable(zip_longest(*(parts[kind] for parts in each)))))
        for kind in OWNERS
    }


def _sweep_parts(cached: CachedArchive, place: int, prefix: str) -> dict[str, list[Part]]:
    def traces(candidate: Candidate) -> Iterator[str]:
        for split in cached.splits(candidate):
            pages = range(page_count(cached, split))
            yield from (f"{place}/trace/{candidate.id}/{split}/{page}" for page in pages)
        yield f"{place}/learning/{candidate.id}"

    wanted = _by_interest(cached)
    iterations = reversed(cached.transcribed())
    return {
        "source": [Part(prefix + c.id, [f"{place}/candidate/{c.id}"]) for c in wanted],
        "transcripts": [Part(f"{prefix}iteration-{n}", [f"{place}/proposer/{n}"]) for n in iterations],
        "answers": [
            Part(prefix + c.id, [f"{place}/answers/{c.id}/{split}" for split in cached.splits(c)])
            for c in wanted
            if cached.splits(c)
        ],
        "traces": [Part(prefix + c.id, list(traces(c))) for c in wanted if cached.splits(c)],
    }


def _by_interest(cached: CachedArchive) -> list[Candidate]:
    archive = cached.archive
    candidates, result = archive.candidates(), archive.result()
    by_id = {candidate.id: candidate for candidate in candidates}
    verdict = [by_id[name] for name in ((result.winner, result.baseline) if result else ()) if name in by_id]
    order = chain(verdict, archive.frontier(candidates), archive.ranked(candidates), candidates)
    return list({candidate.id: candidate for candidate in order}.values())


def _plain(source: ReportDocuments) -> Iterator[str]:
    """Yield the text that shows without scripts, as in a mail client's preview or with grep."""
    if source.grid:
        yield grid_table(source.root, "text").render()
        return
    archive = source.sweeps()[0].archive
    if archive.manifest.is_shared:
        yield SHARED_COPY_LACKS
    if result := archive.result():
        yield f"Verdict: {result.verdict}. {result.summary}"
    yield candidate_table(archive, archive.candidates()).render()
