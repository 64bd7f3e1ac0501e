"""The allow-list of what a proposer may read, and the two ways in which a proposer is given just that."""

import os
import shutil
from pathlib import Path

from meta_harness.archive import layout
from meta_harness.archive.files import list_folder
from meta_harness.archive.reader import Archive
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import InputError
from meta_harness.records.iteration import IterationStart
from meta_harness.records.stage import SEARCH

LARGEST_RESOURCE = 100 << 20
"""A larger resource is weights or an index, and is not copied. The corpus is copied whatever its size."""
LONGEST_CELL = 300


def visible(archive: Archive, start: IterationStart | None = None) -> list[str]:
    """Return the folders that a proposer may read, relative to the sweep. Nothing else decides this.

    Given the `start` of its iteration, it may not read what other iterations have added since.
    """
    finished = start.finished if start else archive.finished_iterations()
    seen = set(start.seen if start else archive.candidate_ids())
    per_candidate = [layout.CANDIDATES]
    if archive.manifest.settings.feedback == "traces":
        per_candidate.append(layout.SEARCH_TRACES)
    return [
        layout.TASKS,
        layout.BLOCKS,
        *(f"{kind}/{name}" for kind in per_candidate for name in archive.names(kind) if name in seen),
        *(f"{layout.EARLIER}/{name}/{kind}" for name in archive.earlier_sweeps() for kind in per_candidate),
        *map(layout.iteration_folder, finished),
    ]


class Restricted(Archive):
    """An archive that refuses every path outside the allow-list. The MCP server reads through it."""

    def __init__(self, root: Path) -> None:
        whole = Archive(root)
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
        self._finished: set[str] = set()
        placed = (resource.path for task in archive.tasks for resource in task.resources if resource.placed)
        self._too_large = {path for path in placed if path.stat().st_size > LARGEST_RESOURCE}

    def refresh(self, start: IterationStart | None = None) -> None:
        """Copy what is new. Only the folders of an incomplete candidate can change after they are copied."""
        candidates = [c for c in self._archive.candidates() if not start or c.id in start.seen]
        changing = {candidate.id for candidate in candidates if candidate.status == "incomplete"}
        for name in visible(self._archive, start):
            if name not in self._finished:
                self._copy(name)
                if name.rpartition("/")[2] not in changing:
                    self._finished.add(name)
        (self._folder / "candidates.tsv").unlink(missing_ok=True)
        (self._folder / "candidates.tsv").write_text(_overview(candidates), errors="replace")

    def _copy(self, name: str) -> None:
        for file in list_folder(self._archive.path(name)):
            source, target = self._archive.root / name / file, self._folder / name / file
            if source in self._too_large:
                continue
            if not target.exists() or _size_and_time(target) != _size_and_time(source):
                target.parent.mkdir(parents=True, exist_ok=True)
                target.unlink(missing_ok=True)
                shutil.copy2(source, target)


def _size_and_time(path: Path) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def _overview(candidates: list[Candidate]) -> str:
    rows = [("id", "status", "score", "tokens_per_item", "failed", "parents", "hypothesis", "reason")]
    for c in candidates:
        score = "" if c.score is None else f"{c.score:.4g}"
        tokens = "" if c.tokens_per_item is None else f"{c.tokens_per_item:.0f}"
        parents = ",".join(c.parents)
        rows.append(
            (c.id, c.status, score, tokens, str(c.failed), parents, _cell(c.hypothesis), _cell(c.reason))
        )
    return "".join("\t".join(row) + "\n" for row in rows)


def _cell(text: str) -> str:
    line = " ".join(text[:LONGEST_CELL].split())
    return f"{line}..." if len(text) > LONGEST_CELL else line
