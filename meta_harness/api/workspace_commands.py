"""The commands that an external proposer runs in its workspace, which name no sweep."""

from collections.abc import Sequence
from pathlib import Path

from meta_harness.api import operations
from meta_harness.api.this_machine import state
from meta_harness.api.wiring import OpenOptions
from meta_harness.archive.files import inside
from meta_harness.archive.proposals import read_proposal
from meta_harness.archive.reader import Archive
from meta_harness.archive.view import Restricted
from meta_harness.proposers import inspecting
from meta_harness.proposers.tries import parent_of, save_traces


async def try_draft(folder: Path, items: int, options: OpenOptions) -> str:
    report = await operations.try_draft(folder, items, options)
    archive, draft = Archive(state.sweep_of_workspace(folder)), read_proposal(folder)
    outputs = inside(state.external_workspace(archive), "outputs")
    return report + save_traces(
        archive, draft, items, parent_of(archive, archive.candidates(), draft), outputs
    )


def show_item(working_folder: Path, candidate: str, items: Sequence[str]) -> str:
    archive = _archive_of(working_folder)
    return inspecting.show_item(archive, archive.candidates(), candidate, items)


def compare_candidates(working_folder: Path, first: str, second: str) -> str:
    archive = _archive_of(working_folder)
    return inspecting.compare_candidates(archive, archive.candidates(), first, second)


def _archive_of(working_folder: Path) -> Restricted:
    return Restricted(state.sweep_of_workspace(working_folder / "drafts"))
