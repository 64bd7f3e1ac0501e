"""The report: as many of a site's documents as still open quickly, in one file."""

from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import Path

from meta_harness.archive.files import inside, write_atomically
from meta_harness.archive.reader import private_folder
from meta_harness.records.base import Record, to_json
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import InputError
from meta_harness.report.experiments import grid_table
from meta_harness.report.overview import candidate_table
from meta_harness.report.page import shell
from meta_harness.report.page.conversations import page_count
from meta_harness.report.page.documents import ReportDocuments
from meta_harness.report.page.reading import SHOWN_SPLITS, Reading

ALLOWANCES = {"source": 6_000_000, "transcripts": 4_000_000, "traces": 14_000_000}
"""Packed bytes. Each kind has its own, so that one cannot crowd out another."""
OWNERS = {"source": "candidates", "transcripts": "iterations", "traces": "candidates"}
Part = tuple[str, list[str]]
"""Whose documents these are, and their keys."""


class Report(Record):
    path: str
    bytes: int
    hidden_rows: bool
    left_out: dict[str, list[str]]
    """For each kind of document, the candidates or iterations that lack some or all of it."""
    note: str


def write_report(root: Path, out: Path | None = None) -> Report:
    source = ReportDocuments(root)
    readings = source.readings()
    out = _destination(source, root, out)
    index = source.document("index")
    documents = {key: _pack(source, key) for key in _essentials(readings)}
    left_out, remarks = {}, []
    for kind, parts in _parts(source).items():
        if missing := _fill(source, documents, parts, ALLOWANCES[kind]):
            left_out[kind] = missing
            remarks.append(f"the {kind} of {len(missing)} of {len(parts)} {OWNERS[kind]}")
    note = f"To open quickly, this report leaves out {' and '.join(remarks)}." if remarks else ""
    documents["index"] = shell.packed(to_json({**index, "left_out": note}))
    page = shell.render(source.root.name, documents, [*_plain(source), note])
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
    sweeps = [reading.archive.root for reading in source.readings()]
    allowed = [source.root, *sweeps, *map(private_folder, sweeps)]
    if place.is_relative_to(source.root) and (place not in allowed or out.suffix != ".html"):
        raise InputError(f"--out {out} is among the sweep's own files. Choose a file outside {root}.")
    return out


def _pack(source: ReportDocuments, key: str) -> str:
    return shell.packed(to_json(source.document(key)))


def _essentials(readings: list[Reading]) -> Iterator[str]:
    for place, reading in enumerate(readings):
        yield from (f"{place}/summary", f"{place}/spent")
        yield from (f"{place}/matrix/{s}" for s in SHOWN_SPLITS if reading.archive.manifest.size(s))


def _fill(source: ReportDocuments, documents: dict[str, str], parts: list[Part], room: int) -> list[str]:
    """Adds documents until one does not fit, and names the parts that are not whole."""
    for position, (_, keys) in enumerate(parts):
        for key in keys:
            room -= len(content := _pack(source, key))
            if room < 0:
                return [owner for owner, _ in parts[position:]]
            documents[key] = content
    return []


def _parts(source: ReportDocuments) -> dict[str, list[Part]]:
    """The most wanted first. The sweeps of a grid take turns, so that each keeps its winner."""
    each = [
        _sweep_parts(reading, place, f"{reading.archive.root.name}/" if source.grid else "")
        for place, reading in enumerate(source.readings())
    ]
    return {
        kind: list(filter(None, chain.from_iterable(zip_longest(*(parts[kind] for parts in each)))))
        for kind in ALLOWANCES
    }


def _sweep_parts(reading: Reading, place: int, prefix: str) -> dict[str, list[Part]]:
    def traces(candidate: Candidate) -> Iterator[str]:
        for split in reading.splits(candidate):
            pages = range(page_count(reading, split))
            yield from (f"{place}/trace/{candidate.id}/{split}/{page}" for page in pages)
        yield f"{place}/learning/{candidate.id}"

    wanted = _by_interest(reading)
    iterations = reversed(reading.transcribed())
    return {
        "source": [(prefix + c.id, [f"{place}/candidate/{c.id}"]) for c in wanted],
        "transcripts": [(f"{prefix}iteration-{n}", [f"{place}/proposer/{n}"]) for n in iterations],
        "traces": [(prefix + c.id, list(traces(c))) for c in wanted if reading.splits(c)],
    }


def _by_interest(reading: Reading) -> list[Candidate]:
    archive = reading.archive
    candidates, result = archive.candidates(), archive.result()
    by_id = {candidate.id: candidate for candidate in candidates}
    verdict = [by_id[name] for name in ((result.winner, result.baseline) if result else ()) if name in by_id]
    order = chain(verdict, archive.frontier(candidates), archive.ranked(candidates), candidates)
    return list({candidate.id: candidate for candidate in order}.values())


def _plain(source: ReportDocuments) -> Iterator[str]:
    """For a mail client's preview, and for grep."""
    if source.grid:
        yield grid_table(source.root, "text").render()
        return
    archive = source.readings()[0].archive
    if result := archive.result():
        yield f"Verdict: {result.verdict}. {result.summary}"
    yield candidate_table(archive, archive.candidates()).render()
