"""`init --describe`: the proposer writes a task's first harness, in a sweep that holds the train rows alone."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from meta_harness.api import wiring
from meta_harness.api.launching.creating import create
from meta_harness.api.launching.launch import DEFAULT_HARNESSES, Launch, load_tasks
from meta_harness.api.this_machine import state
from meta_harness.archive.files import already_exists, write_folder
from meta_harness.archive.proposals import proposal_text
from meta_harness.archive.reader import Archive, is_sweep
from meta_harness.proposers.workspace import Workspace
from meta_harness.records.calls import Spend
from meta_harness.records.errors import CapReached, InputError, MetaHarnessError
from meta_harness.records.task import SPLITS, Task
from meta_harness.search.first_harness import propose_first
from meta_harness.settings import groups
from meta_harness.settings.composing import compose
from meta_harness.settings.overrides import Overrides
from meta_harness.tasks.loading import load_task
from meta_harness.tasks.row_history import record_seen
from meta_harness.tasks.scaffold import name_harness

HARNESS = "first_harness"
UNDER_WAY = ".first_harness.sweep"
TRANSCRIPT = ".first_harness.transcript.jsonl"
ONE_DRAFT: Overrides = {"iterations": 1, "proposals": 1}


@dataclass(frozen=True)
class FirstHarness:
    task: Task
    harness: Path
    spent: Spend


def is_under_way(folder: Path) -> bool:
    return is_sweep(folder.expanduser() / UNDER_WAY)


def require_ready(folder: Path, wish: str, overrides: Overrides) -> None:
    """Check what can be checked before the task is written, so that a missing key leaves no folder behind."""
    if not wish.strip():
        raise InputError("--describe needs a sentence that says what the harness is to do.")
    if (place := folder.expanduser() / HARNESS).exists():
        raise already_exists(place, "Move it away first.")
    if not is_under_way(folder):
        settings = compose(overrides | ONE_DRAFT)
        traits = groups.proposer_traits(kind := settings.proposer.kind)
        if not traits.uses_model or traits.single_call:
            raise InputError(f"proposer={kind} cannot write a harness from a sentence. Use proposer=agent.")
        wiring.build_models(settings)


async def write_first_harness(folder: Path, wish: str, options: wiring.OpenOptions) -> FirstHarness:
    """After an interruption the same call goes on, and pays for no reply twice."""
    folder = folder.expanduser().resolve()
    root = folder / UNDER_WAY
    if not is_sweep(root):
        launch = Launch([folder], DEFAULT_HARNESSES, options.overrides | ONE_DRAFT, root)
        (task,) = load_tasks(launch, compose(launch.overrides))
        record_seen(folder, task.splits["train"])
        create(replace(launch, tasks=[_train_only(task)], is_temporary=True))
    try:
        async with wiring.open_session(
            root, replace(options, overrides=options.overrides | ONE_DRAFT)
        ) as session:
            workspace = Workspace(session.archive, session.sandbox_config.scratch / "workspace")
            _require_same_wish(session.archive, wish)
            session.archive.add_advice(wish)
            draft = await propose_first(session, wiring.build_proposer(session.settings), workspace, wish)
            spent = session.ledger.total
    except CapReached as cap:
        raise MetaHarnessError(f"{cap} cut the writing short. Run this again with a higher cap.") from None
    if not isinstance(draft, str):
        write_folder(folder / HARNESS, {**draft.files, "proposal.md": proposal_text(draft.hypothesis, ())})
        name_harness(folder / "task.yaml", HARNESS)
    _remove_sweep(root)
    if isinstance(draft, str):
        raise MetaHarnessError(
            f"The task is written, but the proposer gave it no harness: {draft}. See {folder / TRANSCRIPT}. "
            f"To try again: meta-harness init {folder} --describe ..."
        )
    return FirstHarness(load_task(folder), folder / HARNESS, spent)


def _train_only(task: Task) -> Task:
    splits = {split: task.splits[split] if split == "train" else () for split in SPLITS}
    files = {item.id: task.item_files[item.id] for item in splits["train"] if item.id in task.item_files}
    return replace(task, splits=splits, item_files=files, notes=())


def _require_same_wish(archive: Archive, wish: str) -> None:
    if (earlier := archive.advice()) and earlier != [wish.strip()]:
        raise InputError(
            f"A harness is half written for {earlier[0]!r}. Give that sentence to go on, or delete {archive.root}."
        )


def _remove_sweep(root: Path) -> None:
    archive = Archive(root)
    if (transcript := archive.transcript(1)).exists():
        transcript.replace(root.with_name(TRANSCRIPT))
    state.forget(archive.manifest)
    shutil.rmtree(root)
