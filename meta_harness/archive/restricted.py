"""An archive in which only what a proposer may read exists."""

from pathlib import Path

from meta_harness.archive.files import list_folder
from meta_harness.archive.reader import SEARCH, Archive
from meta_harness.archive.view import visible
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import InputError


class Restricted(Archive):
    """Every read passes through `path`, so no code that is handed this can reach past the allow-list."""

    def __init__(self, root: Path) -> None:
        self._whole = Archive(root)
        self._visible = visible(self._whole)
        self.root, self.manifest = self._whole.root, self._whole.manifest

    def path(self, *parts: str) -> Path:
        name = "/".join(parts)
        if name != "candidates" and not any(f"{name}/".startswith(f"{folder}/") for folder in self._visible):
            raise InputError(f"{name!r} is not among the files that a proposer may read. See list_files.")
        return super().path(*parts)

    def result(self) -> None:
        """So `best` is the top search score, and never gives the winner away."""

    def stages(self, candidate: Candidate) -> list[str]:
        if f"traces/{candidate.id}" in self._visible:
            return [SEARCH]
        if (feedback := self.manifest.settings.feedback) != "traces":
            raise InputError(f"This sweep has feedback={feedback}, so its proposer may read no trace.")
        return []

    def files(self) -> list[str]:
        return [f"{folder}/{name}" for folder in self._visible for name in list_folder(self.path(folder))]
