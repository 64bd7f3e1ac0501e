"""Writes the report: one HTML file with as many of the documents as still open quickly."""

from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

from meta_harness.archive.files import inside, write_atomically
from meta_harness.archive.reader import SHARED_COPY_LACKS, private_folder
from meta_harness.records.base import Record, to_json
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import InputError
from meta_harness.report.experiments import grid_table
from meta_harness.report.overview import candidate_table
from meta_harness.report.page import rendering
from meta_harness.report.page.cache import SHOWN_SPLITS, CachedArchive
from meta_harness.report.page.conversations import page_count
from meta_harness.report.page.documents import ReportDocuments

ALLOWANCES = {"source": 6_000_000, "transcripts": 4_000_000, "traces": 14_000_000}
"""The most packed bytes for each kind of document. Each has its own limit, so that one cannot crowd out another."""
OWNERS = {"source": "candidates", "transcripts": "iterations", "traces": "candidates"}


class Part(NamedTuple):
    owner: str
    """The candidate or the iteration that these documents belong to."""
    keys: list[str]


class Report(Record):
    path: str
    bytes: int
    hidden_rows: bool
    left_out: dict[str, list[str]]
    """For each kind of document, the candidates or iterations that lack some or all of it."""
    note: str


def write_report(root: Path, out: Path | None = None) -> Report:
    source = ReportDocuments(root)
    sweeps = source.sweeps()
    out = _destination(source, root, out)
    index = source.document("index")
    documents = {key: _pack(source, key) for key in _essentials(sweeps)}
    left_out, remarks = {}, []
    for kind, parts in _parts(source).items():
        if missing := _fill(source, documents, parts, ALLOWANCES[kind]):
            left_out[kind] = missing
            remarks.append(f"the {kind} of {len(missing)} of {len(parts)} {OWNERS[kind]}")
    note = f"To open quickly, this report leaves out {' and '.join(remarks)}." if remarks else ""
    documents["index"] = rendering.packed(to_json({**index, "left_out": note}))
    page = rendering.render(source.root.name, documents, [*_plain(source), note])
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


def _pack(source: ReportDocuments, key: str) -> str:
    return rendering.packed(to_json(source.document(key)))


def _essentials(sweeps: list[CachedArchive]) -> Iterator[str]:
    for place, cached in enumerate(sweeps):
        yield from (f"{place}/summary", f"{place}/spent")
        yield from (f"{place}/matrix/{s}" for s in SHOWN_SPLITS if cached.archive.manifest.size(s))


def _fill(
    source: ReportDocuments, documents: dict[str, str], parts: list[Part], bytes_left: int
) -> list[str]:
    """Add documents until one does not fit. Return the owners of the parts that are incomplete."""
    for position, part in enumerate(parts):
        for key in part.keys:
            bytes_left -= len(content := _pack(source, key))
            if bytes_left < 0:
                return [rest.owner for rest in parts[position:]]
            documents[key] = content
    return []


def _parts(source: ReportDocuments) -> dict[str, list[Part]]:
    """Order the parts by interest. The sweeps of a grid take turns, so that each keeps its winner."""
    each = [
        _sweep_parts(cached, place, f"{cached.archive.root.name}/" if source.grid else "")
        for place, cached in enumerate(source.sweeps())
    ]
    return {
        kind: list(filter(None, chain.from_iterable(zip_longest(*(parts[kind] for parts in each)))))
        for kind in ALLOWANCES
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
