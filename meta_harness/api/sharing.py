"""Writes a copy of a sweep that can be published without its data."""

from pathlib import Path

from meta_harness.archive.files import already_exists, is_in_use, record_bytes
from meta_harness.archive.reader import Archive
from meta_harness.archive.shared import write_shared
from meta_harness.export.sharing import Redaction
from meta_harness.leakage.keys import Keys
from meta_harness.records.base import Record
from meta_harness.records.errors import InputError

LIST_OF_REMOVALS = "removed.json"


class SharedCopy(Record):
    folder: str
    candidates: int
    removed: dict[str, int]
    """How many quotes were removed, by where they were."""
    withheld: list[str]
    """The files and texts that were left out whole."""


def share(sweep: Path | str, out: Path | str) -> SharedCopy:
    """Copy a sweep's code, scores, lineage and verdict to `out`, with no row, prompt, reply or image."""
    archive, folder = Archive(sweep), Path(out).expanduser()
    if folder.resolve().is_relative_to(archive.root):
        raise InputError(f"{out} is inside the sweep. Choose another --out.")
    if is_in_use(folder):
        raise already_exists(folder)
    archive.require_unaltered()  # Quotes of a row that has since been deleted could not be found.
    redaction = Redaction(archive)
    parts = redaction.parts()
    files = parts.files()
    if found := Keys(archive.manifest.settings, archive.tasks).in_files(files):
        raise InputError(f"{found}, so the sweep cannot be shared.")
    made = SharedCopy(
        folder=str(folder),
        candidates=len(parts.candidates),
        removed=dict(redaction.removed),
        withheld=list(dict.fromkeys(redaction.withheld)),
    )
    removals = record_bytes(made.model_dump(include={"removed", "withheld"}))
    write_shared(folder.resolve(), {**files, LIST_OF_REMOVALS: removals})
    return made
