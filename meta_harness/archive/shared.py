"""Writes the copy of a sweep that `share` makes. It has a sweep's layout, without rows and traces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from meta_harness.archive import layout
from meta_harness.archive.files import new_folder, record_bytes, under, write_folder
from meta_harness.archive.history import History
from meta_harness.archive.proposals import candidate_files
from meta_harness.archive.reader import Archive
from meta_harness.records.base import Files
from meta_harness.records.candidate import Candidate
from meta_harness.records.manifest import Exposure, Manifest
from meta_harness.records.result import Pick, Result
from meta_harness.records.task import TaskSpec


@dataclass(frozen=True)
class SharedParts:
    manifest: Manifest
    specs: Sequence[TaskSpec]
    blocks: Files
    candidates: Sequence[tuple[Candidate, Files]]
    iterations: Sequence[int]
    """Those that have finished."""
    notes: str
    picks: Sequence[Pick]
    results: Mapping[int, Result]
    """By the opening of the held-out split."""
    result: Result | None
    heldout_opened: bool
    """Whether an earlier sweep had opened the held-out items."""

    def files(self) -> dict[str, bytes]:
        records: dict[str, object] = {
            layout.MANIFEST: self.manifest,
            layout.EXPOSURE: Exposure(heldout_opened=self.heldout_opened),
            **{layout.task_spec(spec.name): spec for spec in self.specs},
            **{layout.pick(pick.opening): pick for pick in self.picks},
            **{layout.result(opening): result for opening, result in self.results.items()},
        }
        if self.result:
            records[layout.CURRENT_RESULT] = self.result
        for number in self.iterations:
            records[layout.batch(number)] = [c.id for c, _ in self.candidates if c.iteration == number]
        files = {name: record_bytes(record) for name, record in records.items()}
        if self.notes:
            files[layout.NOTES] = self.notes.encode(errors="replace")
        for candidate, harness in self.candidates:
            files |= candidate_files(candidate, harness)
        return files | under(layout.BLOCKS, self.blocks)


def write_shared(root: Path, files: Files) -> None:
    """The folder appears complete or not at all. Its git history is derived anew, from the cleared files."""
    with new_folder(root) as draft:
        write_folder(draft, files)
        History(Archive(draft)).update()
