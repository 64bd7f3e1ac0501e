"""Where a proposer works: its view of the archive, its drafts and its notes. It lies outside the sweep."""

from pathlib import Path

from meta_harness.archive.files import remove_tree
from meta_harness.archive.proposals import read_proposal
from meta_harness.archive.reader import Archive
from meta_harness.archive.view import View
from meta_harness.proposers.notes import merge_notes, read_notes, write_notes
from meta_harness.records.candidate import Proposal
from meta_harness.records.file_names import CACHE_FILES
from meta_harness.records.iteration import IterationStart, Notes


def shell_variables(root: Path) -> dict[str, str]:
    """They let a proposer's Python import the building blocks from the view."""
    return {"PYTHONPATH": str(root / "archive"), "PYTHONDONTWRITEBYTECODE": "1", "OMP_NUM_THREADS": "1"}


class Workspace:
    """The proposer controls what is in the writable folders, so links there are never followed."""

    def __init__(self, archive: Archive, root: Path) -> None:
        self.root = root
        self.view = root / "archive"
        self.drafts = root / "drafts"
        self.notes = root / "notes"
        self.scratch = root / "tmp"
        self.outputs = root / "outputs"
        self._archive = archive
        self._view = View(archive, self.view)
        self._given_notes: Notes = {}

    @property
    def writable(self) -> tuple[Path, ...]:
        return self.scratch, self.drafts, self.notes

    def prepare(self, start: IterationStart | None = None, *, with_view: bool = True) -> None:
        """Bring the view up to date. Drafts that are already there stay."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in (self.view, self.outputs, *self.writable):
            folder.mkdir(parents=True, exist_ok=True)
        if with_view:
            self._view.refresh(start)
        self._given_notes = start.notes if start else self._archive.proposer_notes()
        write_notes(self.notes, self._given_notes)

    def draft_folders(self) -> list[Path]:
        return [
            path
            for path in sorted(self.drafts.glob("*"))
            if not path.is_symlink()
            and path.is_dir()
            and path.name not in CACHE_FILES
            and any(path.iterdir())
        ]

    def proposals(self, most: int) -> list[Proposal]:
        """If there are too many drafts, those with a stated hypothesis go first."""
        drafts = [read_proposal(folder) for folder in self.draft_folders()]
        drafts.sort(key=lambda draft: ("harness.py" not in draft.files, not draft.hypothesis))
        return drafts[:most]

    def merged_notes(self) -> Notes:
        """Return the sweep's notes with the changes that the proposer has made here."""
        return merge_notes(self._given_notes, read_notes(self.notes), self._archive.proposer_notes())

    def clear(self) -> None:
        """Each iteration starts from the archive alone, so a resumed sweep goes as an unbroken one does."""
        for folder in (self.outputs, *self.writable):
            remove_tree(folder)
