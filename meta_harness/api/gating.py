"""Evaluates harnesses for a gate in CI."""

from dataclasses import replace
from pathlib import Path

from meta_harness.api.launching.creating import create
from meta_harness.api.launching.launch import Launch
from meta_harness.api.running import run_new
from meta_harness.api.this_machine import state
from meta_harness.archive.files import remove_tree
from meta_harness.archive.reader import Archive
from meta_harness.records.errors import InputError
from meta_harness.records.progress import Progress
from meta_harness.settings.overrides import Overrides
from meta_harness.verdict.gate import Gate


def start_gated(launch: Launch, gate: Gate, progress: Progress) -> Path:
    """Run the evaluation on the other sweep's splits. If the two cannot be paired, nothing is spent."""
    if gate.against:
        launch = replace(launch, overrides=_splitting_of(gate.against) | launch.overrides)
    created = create(launch)
    archive = Archive(created.root)
    try:
        gate.require_usable(archive)
    except InputError:
        state.forget(archive.manifest)
        remove_tree(archive.root)
        raise
    return run_new(launch, created, progress)


def _splitting_of(archive: Archive) -> Overrides:
    settings = archive.manifest.settings
    given = {f"splits.{name}": value for name, value in settings.splits if value is not None}
    return {"splits.seed": settings.seed} | given
