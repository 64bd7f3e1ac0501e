"""The allow-list of what a proposer may read, and the two ways in which a proposer is given just that."""

import os
import shutil
from pathlib import Path

from meta_harness.archive import layout
from meta_harness.archive.files import inside, list_folder, names_in, new_folder, read_folder, remove_tree
from meta_harness.archive.images import FOLDERS, ImageFolders
from meta_harness.archive.modes import write_with_modes
from meta_harness.archive.reader import Archive
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import InputError
from meta_harness.records.file_names import MODES
from meta_harness.records.iteration import IterationStart
from meta_harness.records.stage import SEARCH

LARGEST_RESOURCE = 100 << 20
"""A larger resource is weights or an index, and is not copied. The corpus is copied whatever its size."""
LONGEST_CELL = 300


def shows_traces(archive: Archive) -> bool:
    """Whether a proposer may read the search traces, and so be told anything about a single search item."""
    return archive.manifest.settings.feedback == "traces"


def visible(archive: Archive, start: IterationStart | None = None) -> list[str]:
    """Return the folders that a proposer may read, relative to the sweep. Nothing else decides this.

    Given the `start` of its iteration, it may not read what other iterations have added since.
    """
    finished = start.finished if start else archive.finished_iterations()
    seen = set(start.seen if start else archive.candidate_ids())
    per_candidate = [layout.CANDIDATES]
    images = [layout.TRAIN_IMAGES]
    if shows_traces(archive):
        per_candidate.append(layout.SEARCH_TRACES)
        images.append(layout.SEARCH_IMAGES)
    return [
        layout.TASKS,
        layout.BLOCKS,
        *filter(archive.names, images),
        *(f"{kind}/{name}" for kind in per_candidate for name in archive.names(kind) if name in seen),
        *(f"{layout.EARLIER}/{name}/{kind}" for name in archive.earlier_sweeps() for kind in per_candidate),
        *map(layout.iteration_folder, finished),
    ]


class Restricted(Archive):
    """An archive that refuses every path outside the allow-list. The MCP server reads through it."""

    def __init__(self, root: Path) -> None:
        whole = Archive(root)
        whole.require_rows()
        self._visible = visible(whole)
        self.root, self.manifest = whole.root, whole.manifest

    def path(self, *parts: str) -> Path:
        name = "/".join(parts)
        is_visible = any(f"{name}/".startswith(f"{folder}/") for folder in self._visible)
        if not is_visible and name != layout.CANDIDATES:
            raise InputError(f"{name!r} is not among the files that a proposer may read. See list_files.")
        return super().path(*parts)

    def result(self) -> None:
        """Hide the result, so that `best` is the top search score and never gives the winner away."""

    @property
    def images(self) -> ImageFolders:
        return ImageFolders([self.root / folder for folder in FOLDERS if folder in self._visible])

    def stages(self, candidate: Candidate) -> list[str]:
        if f"{layout.SEARCH_TRACES}/{candidate.id}" in self._visible:
            return [SEARCH]
        if (feedback := self.manifest.settings.feedback) != "traces":
            raise InputError(f"This sweep has feedback={feedback}, so its proposer may read no trace.")
        return []

    def files(self) -> list[str]:
        return [f"{folder}/{name}" for folder in self._visible for name in list_folder(self.path(folder))]


class View:
    """A folder with copies of the visible files. Links would lead back into the sweep."""

    def __init__(self, archive: Archive, folder: Path) -> None:
        self._archive = archive
        self._folder = folder
        self._copied: dict[str, Candidate | None] = {}
        placed = (resource.path for task in archive.tasks for resource in task.resources if resource.placed)
        self._too_large = {path for path in placed if path.stat().st_size > LARGEST_RESOURCE}

    def refresh(self, start: IterationStart | None = None) -> None:
        """Copy what is new, and remove what an earlier user of the folder could see and this one may not."""
        candidates = {c.id: c for c in self._archive.candidates() if not start or c.id in start.seen}
        names = visible(self._archive, start)
        self._remove_all_but(set(names))
        for name in names:
            # A candidate's folders change only while it is incomplete, or together with its record.
            candidate = candidates.get(name.rpartition("/")[2])
            if name not in self._copied or self._copied[name] != candidate:
                self._copy(name)
                if not candidate or candidate.status != "incomplete":
                    self._copied[name] = candidate
        for name, text in tables(self._archive, list(candidates.values())).items():
            (self._folder / name).unlink(missing_ok=True)
            (self._folder / name).write_text(text, errors="replace")

    def _remove_all_but(self, names: set[str]) -> None:
        for kind in (layout.CANDIDATES, layout.SEARCH_TRACES, layout.PROPOSER):
            for name in {f"{kind}/{entry}" for entry in names_in(self._folder / kind)} - names:
                remove_tree(inside(self._folder, name))
                self._copied.pop(name, None)

    def _copy(self, name: str) -> None:
        kind, _, candidate = name.partition("/")
        harness = layout.harness(candidate)
        if kind != layout.CANDIDATES or not self._archive.path(harness, MODES).exists():
            self._copy_files(name)
            return
        # A proposer gets real links and modes, so that its copy of the folder keeps them.
        self._copy_files(name, skipped="harness/")
        if (self._folder / harness).exists():
            return
        try:
            with new_folder(self._folder / harness) as draft:
                write_with_modes(draft, read_folder(self._archive.path(harness)))
        except (InputError, FileExistsError, ValueError):
            # An invalid candidate may list links that cannot be made.
            self._copy_files(name)

    def _copy_files(self, name: str, skipped: str | None = None) -> None:
        for file in list_folder(self._archive.path(name)):
            source, target = self._archive.root / name / file, self._folder / name / file
            if source in self._too_large or (skipped and file.startswith(skipped)):
                continue
            if not target.exists() or _size_and_time(target) != _size_and_time(source):
                target.parent.mkdir(parents=True, exist_ok=True)
                target.unlink(missing_ok=True)
                shutil.copy2(source, target)


def _size_and_time(path: Path) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def tables(archive: Archive, candidates: list[Candidate]) -> dict[str, str]:
    """Return the files that sum up the visible ones, by name."""
    # That module imports this one, to ask what is visible.
    from meta_harness.archive.item_table import ItemTable, one_line

    columns: dict[str, list[str]] = {
        "id": [c.id for c in candidates],
        "status": [c.status for c in candidates],
        "score": [_cell(c.score, ".4g") for c in candidates],
        "tokens_per_item": [_cell(c.tokens_per_item, ".0f") for c in candidates],
        "usd_per_item": [_cell(c.usd_per_item, ".3g") for c in candidates],
        "failed": [str(c.failed) for c in candidates],
        "lead": [c.lead or "" for c in candidates],
        "parents": [",".join(c.parents) for c in candidates],
        "hypothesis": [one_line(c.hypothesis, LONGEST_CELL) for c in candidates],
        "reason": [one_line(c.reason, LONGEST_CELL) for c in candidates],
    }
    if not archive.goal.saves_dollars:
        del columns["usd_per_item"]
    rows = [tuple(columns), *zip(*columns.values(), strict=True)]
    found = {"candidates.tsv": "".join("\t".join(row) + "\n" for row in rows)}
    if shows_traces(archive):
        found["items.tsv"] = ItemTable(archive, candidates).as_tsv()
    return found


def _cell(number: float | None, number_format: str) -> str:
    return "" if number is None else format(number, number_format)
