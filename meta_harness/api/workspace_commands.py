"""The commands that an external proposer runs in its workspace, which name no sweep."""

from collections.abc import Sequence
from pathlib import Path

from meta_harness.api.this_machine import state
from meta_harness.api.wiring import OpenOptions, open_session
from meta_harness.archive.files import inside
from meta_harness.archive.proposals import read_proposal
from meta_harness.archive.view import Restricted
from meta_harness.proposers import inspecting
from meta_harness.proposers.tries import parent_of, save_traces
from meta_harness.records.errors import InputError
from meta_harness.search import trying
from meta_harness.verdict import reserve


async def try_draft(folder: Path, items: int, options: OpenOptions) -> str:
    if not folder.is_dir():
        raise InputError(f"There is no harness folder at {folder}.")
    async with open_session(state.sweep_of_workspace(folder), options) as session:
        archive, draft = session.archive, read_proposal(folder)
        async with session.spending(reserve.for_verdict(session)):
            report = await trying.try_draft(session, draft, items)
        parent = parent_of(archive, archive.candidates(), draft)
        outputs = inside(state.external_workspace(archive), "outputs")
        return f"# {folder.name}\n{report}{save_traces(archive, draft, items, parent, outputs)}"


def show_item(working_folder: Path, candidate: str, items: Sequence[str]) -> str:
    archive = _archive_of(working_folder)
    return inspecting.show_item(archive, archive.candidates(), candidate, items)


def compare_candidates(working_folder: Path, first: str, second: str) -> str:
    archive = _archive_of(working_folder)
    return inspecting.compare_candidates(archive, archive.candidates(), first, second)


def _archive_of(working_folder: Path) -> Restricted:
    return Restricted(state.sweep_of_workspace(working_folder / "drafts"))
