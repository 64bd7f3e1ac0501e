"""Runs a candidate on new problems, straight from its sweep."""

import tempfile
from pathlib import Path
from typing import Any

from meta_harness.api import wiring
from meta_harness.api.this_machine import state
from meta_harness.archive.files import remove_tree, write_folder
from meta_harness.archive.reader import Archive
from meta_harness.export.checks import checked_harness
from meta_harness.export.package import files_to_run, recipe_for
from meta_harness.export.runtime.exported import ExportedHarness
from meta_harness.export.runtime.recipe import Recipe
from meta_harness.records.candidate import Candidate
from meta_harness.records.settings import FURTHER
from meta_harness.settings import groups
from meta_harness.workers.executor import SandboxConfig


class LiveHarness(ExportedHarness):
    """Answers as an export does, but in the sandbox, because nobody may have read this code yet."""

    def __init__(
        self, archive: Archive, candidate: Candidate, *, trust: bool, sandbox: str, **options: Any
    ) -> None:
        state.require_trust(archive.manifest, lambda question: trust)
        self.id = candidate.id
        self._archive, self._sandbox = archive, wiring.working_sandbox(sandbox)
        harness, recipe = checked_harness(archive, candidate), recipe_for(archive, candidate)
        kinds = {model.kind for model in recipe.all_models().values()}
        self.provider_classes = {kind: groups.implementation("model", kind) for kind in kinds}
        self.folder = Path(tempfile.mkdtemp(prefix="meta-harness-live-"))
        try:
            write_folder(self.folder, files_to_run(archive, recipe, harness))
            super().__init__(**_with_local_paths(archive, options))
        except BaseException:
            remove_tree(self.folder)
            raise

    def __repr__(self) -> str:
        return f"<{self.id} of {self._archive.root}>"

    def _sandbox_config(self, recipe: Recipe) -> SandboxConfig:
        return wiring.sandbox_config_for(self._archive, self._sandbox, self._scratch)

    def close(self) -> None:
        super().close()
        if self._closed:
            remove_tree(self.folder)


def _with_local_paths(archive: Archive, options: dict[str, Any]) -> dict[str, Any]:
    """A sweep stores no path, so those of its Python and its models are taken from this machine's record."""
    paths = state.state_of(archive.manifest).folders
    further = {
        name: {"folder": paths[key]}
        for name in archive.manifest.settings.models
        if (key := f"{FURTHER}{name}.folder") in paths
    }
    known = {"python": paths.get("python"), "folder": paths.get("model.folder"), "models": further}
    return {name: value for name, value in known.items() if value} | options
