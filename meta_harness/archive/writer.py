"""Writes a sweep. There is one writer at a time, and each change either happens whole or not at all."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import filelock

from meta_harness.archive.admission import admit
from meta_harness.archive.files import keep_to_owner, move_into, record_bytes, write_atomically, write_folder
from meta_harness.archive.history import History
from meta_harness.archive.reader import Archive, iteration_folder
from meta_harness.records.candidate import Candidate, Proposal
from meta_harness.records.errors import InputError
from meta_harness.records.result import Pick, Result
from meta_harness.records.settings import Settings

INBOX = "private/inbox"


class Writer(Archive):
    def __init__(self, root: Path | str) -> None:
        super().__init__(root)
        self._lock = filelock.FileLock(self.path("private/lock"), blocking=False, thread_local=False)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"Another process is writing {root}. Wait for it to end; reading works meanwhile."
            ) from None
        keep_to_owner(self.path("private"))  # Unpacking a copy of the sweep may have opened it to others.
        self.history = History(self)
        self._empty_inbox()
        self._candidates = {candidate.id: candidate for candidate in super().candidates()}
        self._iterations = super().iterations()

    def close(self) -> None:
        self.history.seal()
        self._lock.release()

    def candidates(self) -> list[Candidate]:
        return list(self._candidates.values())

    def iterations(self) -> int:
        return self._iterations

    def write(self, name: str, content: bytes) -> None:
        write_atomically(self.path(name), content)

    def change_settings(self, settings: Settings) -> None:
        self.manifest = self.manifest.model_copy(update={"settings": settings})
        self.write("sweep.json", record_bytes(self.manifest))

    def add_batch(self, proposals: Sequence[Proposal], notes: bytes | None) -> list[Candidate]:
        """Take in one iteration's proposals, with the proposer's notes as they now stand."""
        iteration = self._iterations + 1
        batch, files = admit(proposals, self.candidates(), iteration)
        files[f"{iteration_folder(iteration)}/batch.json"] = record_bytes([c.id for c in batch])
        if notes is not None:
            files["proposer/notes.md"] = notes
        draft = self.path(f"{INBOX}.draft")
        shutil.rmtree(draft, ignore_errors=True)
        write_folder(draft, files)
        self.clear_result()
        draft.rename(self.path(INBOX))
        self._empty_inbox()
        self._candidates |= {candidate.id: candidate for candidate in batch}
        self._iterations = iteration
        return batch

    def _empty_inbox(self) -> None:
        if (inbox := self.path(INBOX)).exists():
            move_into(inbox, self.root)

    def save(self, candidate: Candidate) -> None:
        if candidate.status == "scored":
            self.clear_result()
        self.write(f"candidates/{candidate.id}/result.json", record_bytes(candidate))
        self._candidates[candidate.id] = candidate

    def add_advice(self, text: str) -> None:
        if [text.strip()] != (given := self.advice())[-1:]:
            self.write(f"proposer/advice/{len(given) + 1:03}.md", text.encode(errors="replace") + b"\n")

    def save_pick(self, pick: Pick) -> None:
        self.write(f"private/picks/{pick.opening:03}.json", record_bytes(pick))

    def save_result(self, result: Result) -> None:
        """Each opening keeps its own copy, so the confirming result outlives an extension."""
        if pick := self.pick():
            self.write(f"private/results/{pick.opening:03}.json", record_bytes(result))
        # An opening that is completed late is no longer the sweep's result, if the search has moved on.
        scored = tuple(c.id for c in self.candidates() if c.status == "scored")
        if not pick or pick.among == scored:
            self.write("private/result.json", record_bytes(result))

    def clear_result(self) -> None:
        self.path("private/result.json").unlink(missing_ok=True)
