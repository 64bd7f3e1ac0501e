"""Makes and writes a sweep. There is one writer at a time, and each change happens whole or not at all."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import filelock

from meta_harness.archive import layout
from meta_harness.archive.files import (
    already_exists,
    inside,
    is_in_use,
    keep_to_owner,
    move_into,
    new_folder,
    read_folder,
    read_record,
    record_bytes,
    under,
    write_atomically,
    write_folder,
)
from meta_harness.archive.history import History
from meta_harness.archive.images import image_files
from meta_harness.archive.modes import EXECUTABLE
from meta_harness.archive.proposals import as_candidates, candidate_files
from meta_harness.archive.reader import Archive, is_sweep
from meta_harness.archive.stored_tasks import task_files
from meta_harness.records.base import Files
from meta_harness.records.candidate import Candidate, Proposal
from meta_harness.records.errors import InputError
from meta_harness.records.iteration import NOTES_FILE, IterationStart, Notes
from meta_harness.records.manifest import Manifest
from meta_harness.records.result import Pick, Result
from meta_harness.records.settings import Settings
from meta_harness.records.task import Task


def require_unused(root: Path) -> None:
    if is_sweep(root):
        raise already_exists(root, f"Continue it with `meta-harness resume {root}`, or choose another --out.")
    if is_in_use(root):
        raise already_exists(root)


def create_sweep(
    root: Path,
    manifest: Manifest,
    tasks: Sequence[Task],
    starting: Sequence[Proposal],
    *,
    blocks: Files,
    brief_template: bytes | None = None,
    inherited: Files | None = None,
) -> None:
    """The folder appears complete or not at all. `inherited` comes from the module `inheritance`."""
    files = {layout.MANIFEST: record_bytes(manifest), **under(layout.BLOCKS, blocks)}
    for candidate, proposal in zip(as_candidates(starting, [], iteration=0), starting, strict=True):
        files |= candidate_files(candidate, proposal.files)
    if brief_template is not None:
        files[layout.BRIEF_TEMPLATE] = brief_template
    files |= inherited or {}
    for task in tasks:
        files |= task_files(task)
    files |= image_files(tasks)
    require_unused(root)
    with new_folder(root) as draft:
        write_folder(draft, files)
        (draft / layout.PRIVATE).mkdir(exist_ok=True)
        keep_to_owner(draft / layout.PRIVATE)
        for task in tasks:
            for resource in task.resources:
                copy = inside(draft, layout.resource(task.spec.name, resource.name))
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(resource.path, copy)
                if resource.name in task.spec.resource_modes:
                    copy.chmod(EXECUTABLE)


class Writer(Archive):
    """A sweep that is open for writing. It holds the sweep's lock until it is closed."""

    def __init__(self, root: Path | str) -> None:
        super().__init__(root)
        self.require_rows()
        # The short wait is for a reader that asks `is_running` at this very moment.
        self._lock = filelock.FileLock(self.path(layout.LOCK), timeout=0.5, thread_local=False)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"Another process is writing {root}. Wait for it to end; reading works meanwhile."
            ) from None
        # Unpacking a copy of the sweep may have opened it to others.
        keep_to_owner(self.path(layout.PRIVATE))
        self.history = History(self)
        self._empty_inbox()
        # The inbox may have held a newer manifest.
        self.manifest = read_record(self.path(layout.MANIFEST), Manifest)
        self._candidates = {candidate.id: candidate for candidate in super().candidates()}
        self._finished_iterations = super().finished_iterations()

    def close(self) -> None:
        self.history.seal()
        self._lock.release()

    def candidates(self) -> list[Candidate]:
        return list(self._candidates.values())

    def finished_iterations(self) -> list[int]:
        return sorted(self._finished_iterations)

    def write(self, name: str, content: bytes) -> None:
        write_atomically(self.path(name), content)

    def change_settings(self, settings: Settings) -> None:
        self.change_manifest(self.manifest.model_copy(update={"settings": settings}))

    def change_manifest(self, manifest: Manifest) -> None:
        self.write(layout.MANIFEST, record_bytes(manifest))
        self.manifest = manifest

    def add_candidates(
        self, proposals: Sequence[Proposal], iteration: int, *, tuned: bool = False
    ) -> list[Candidate]:
        """Take in proposals without finishing their iteration."""
        added = as_candidates(proposals, self.candidates(), iteration)
        added = [candidate.model_copy(update={"tuned": tuned}) for candidate in added]
        self._add(added, proposals, {})
        return added

    def add_batch(
        self, proposals: Sequence[Proposal], notes: Notes | None, iteration: int | None = None
    ) -> list[Candidate]:
        """Finish an iteration, by default the next: take in its last proposals and the notes as they now stand."""
        iteration = iteration or self.next_iteration()
        added = as_candidates(proposals, self.candidates(), iteration)
        batch = [c.id for c in (*self.candidates(), *added) if c.iteration == iteration]
        files = {layout.batch(iteration): record_bytes(batch)}
        if notes is not None:
            scripts = {path: text for path, text in notes.items() if path != NOTES_FILE}
            files[layout.NOTES] = notes.get(NOTES_FILE, "").encode(errors="replace")
            files[layout.SCRIPTS] = record_bytes(scripts)
        self._add(added, proposals, files)
        self._finished_iterations.append(iteration)
        return added

    def _add(self, candidates: Sequence[Candidate], proposals: Sequence[Proposal], also: Files) -> None:
        files = dict(also)
        for candidate, proposal in zip(candidates, proposals, strict=True):
            files |= candidate_files(candidate, proposal.files)
        self._write_together(files)
        self._candidates |= {candidate.id: candidate for candidate in candidates}

    def change_scorer_versions(self, versions: Mapping[str, int], candidates: Sequence[Candidate]) -> None:
        """Replace every candidate's figures. Those of the older versions move to `private/regraded`."""
        kept = f"{layout.REGRADED}/{len(self.names(layout.REGRADED)) + 1:03}"
        files = {f"{kept}/candidates/{old.id}.json": record_bytes(old) for old in self.candidates()}
        files |= under(f"{kept}/results", read_folder(self.path(layout.RESULTS)))
        files |= {layout.candidate_result(new.id): record_bytes(new) for new in candidates}
        tasks = [
            task.model_copy(update={"scorer_version": versions[task.name]}) for task in self.manifest.tasks
        ]
        manifest = self.manifest.model_copy(update={"tasks": tuple(tasks)})
        self._write_together({**files, layout.MANIFEST: record_bytes(manifest)})
        self.manifest = manifest
        self._candidates = {candidate.id: candidate for candidate in candidates}

    def _write_together(self, files: Files) -> None:
        """Write all of the files or none, and clear the sweep's result, which they outdate.

        Renaming the draft to the inbox commits them. After a kill, the next writer empties the inbox.
        """
        draft = self.path(f"{layout.INBOX}.draft")
        shutil.rmtree(draft, ignore_errors=True)
        write_folder(draft, files)
        self.clear_result()
        draft.rename(self.path(layout.INBOX))
        self._empty_inbox()

    def _empty_inbox(self) -> None:
        if (inbox := self.path(layout.INBOX)).exists():
            move_into(inbox, self.root)

    def save(self, candidate: Candidate) -> None:
        if candidate.status == "scored":
            self.clear_result()
        self.write(layout.candidate_result(candidate.id), record_bytes(candidate))
        self._candidates[candidate.id] = candidate

    def save_together(self, candidates: Sequence[Candidate]) -> None:
        self._write_together({layout.candidate_result(c.id): record_bytes(c) for c in candidates})
        self._candidates |= {candidate.id: candidate for candidate in candidates}

    def save_summary(self, candidate: Candidate, text: str) -> None:
        self.write(layout.summary(candidate.id), text.encode(errors="replace") + b"\n")

    def begin_iteration(self, start: IterationStart, brief: str) -> None:
        self.write(layout.brief(start.number), brief.encode(errors="replace"))
        self.write(layout.iteration_start(start.number), record_bytes(start))

    def forget_start(self, iteration: int) -> None:
        """Have an interrupted iteration begin anew, with the archive as it then stands."""
        self.path(layout.iteration_start(iteration)).unlink(missing_ok=True)

    def add_advice(self, text: str) -> None:
        given = self.advice()
        if not given or given[-1] != text.strip():
            self.write(f"{layout.ADVICE}/{len(given) + 1:03}.md", text.encode(errors="replace") + b"\n")

    def save_pick(self, pick: Pick) -> None:
        self.write(layout.pick(pick.opening), record_bytes(pick))

    def save_result(self, result: Result) -> None:
        """Each opening keeps its own copy, so the confirming result outlives an extension."""
        if pick := self.pick():
            self.write(layout.result(pick.opening), record_bytes(result))
        # An opening that is completed late is no longer the sweep's result, if the search has moved on.
        scored = tuple(c.id for c in self.candidates() if c.status == "scored")
        if not pick or pick.among == scored:
            self.write(layout.CURRENT_RESULT, record_bytes(result))

    def clear_result(self) -> None:
        self.path(layout.CURRENT_RESULT).unlink(missing_ok=True)
