"""What this machine keeps about a sweep, and a copy of it must not: local paths, trust, workspaces and caches."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import Field

from meta_harness.archive.files import read_record, record_bytes, write_atomically
from meta_harness.archive.reader import Archive
from meta_harness.models.services import credentials_in_words
from meta_harness.records.base import Record, digest
from meta_harness.records.errors import InputError
from meta_harness.records.file_names import CACHE_FILES
from meta_harness.records.manifest import Manifest
from meta_harness.records.resource import digest_file
from meta_harness.records.task import Task
from meta_harness.settings.folders import cache_folder, data_folder, state_folder

Confirm = Callable[[str], bool]
MODEL_LABELS = {
    "proposer.model": "proposer's model",
    "heldout_judge": "held-out judge",
    "user": "simulated user",
    "embedding": "embeddings",
}
"""Any other model is shown by its key."""


class MachineState(Record):
    trusted: str = ""
    """A hash of the grants that the user has agreed to."""
    hide: tuple[str, ...] = ()
    """The folders and files that the tasks were read from, which no sandbox may see."""
    folders: dict[str, str] = Field(default_factory=dict)
    """The settings that are paths, such as `model.folder`."""
    origins: dict[str, str] = Field(default_factory=dict)
    """Where each starting harness came from, by candidate id."""
    sources: dict[str, str] = Field(default_factory=dict)
    """The hash of each file or folder that the tasks were read from, by its path."""


def _file(manifest: Manifest) -> Path:
    return state_folder() / f"{manifest.id}.json"


def state_of(manifest: Manifest) -> MachineState:
    return read_record(_file(manifest), MachineState) if _file(manifest).exists() else MachineState()


def remember(manifest: Manifest, known: MachineState) -> None:
    """Store the state, and trust the sweep as it stands. Without a writable home, the next command asks again."""
    with suppress(OSError):
        write_atomically(
            _file(manifest), record_bytes(known.model_copy(update={"trusted": _grants_hash(manifest)}))
        )


def forget(manifest: Manifest) -> None:
    _file(manifest).unlink(missing_ok=True)


def grants(manifest: Manifest) -> list[str]:
    """All that continuing this sweep lets it do outside the sandbox."""
    settings = manifest.settings
    lines = [
        f"{MODEL_LABELS.get(key, key)}: {m.kind} {m.name} at {m.base_url or 'the usual address'}, with "
        f"{credentials_in_words(m, 'the usual variable')}, options {m.extra}, stated price {m.price}"
        for key, m in settings.all_models().items()
    ]
    lines += [
        f"tools of task {task.name}: {str(task.grants) or 'their own files only'}; approval={settings.approval}"
        for task in manifest.tasks
        if task.grants
    ]
    if (proposer := settings.proposer).command or proposer.read:
        lines.append(
            f"proposer's program, in the sandbox: {proposer.command or 'the usual one'!r}, which may read "
            f"the files that it names and {list(proposer.read)}"
        )
    if (harbor := settings.harbor).environment:
        lines.append(
            f"Harbor, outside the sandbox: builds and runs the tasks' images in {harbor.environment!r}, "
            f"with the variables {list(harbor.variables)}"
        )
    if settings.track:
        lines.append(f"your {settings.track} tracker, which gets its settings, scores and costs")
    return [
        *lines,
        f"proposer: {settings.proposer.kind} {settings.proposer.options}",
        f"budget: {settings.budget}",
    ]


def _grants_hash(manifest: Manifest) -> str:
    return digest(grants(manifest))


def require_trust(manifest: Manifest, confirm: Confirm | None) -> None:
    if state_of(manifest).trusted == _grants_hash(manifest):
        return
    question = "This sweep was made or changed elsewhere. It would use:\n  " + "\n  ".join(grants(manifest))
    if not (confirm and confirm(question)):
        raise InputError(f"{question}\nPass --yes (in Python, trust=True) if you agree.")


def source_hashes(tasks: Sequence[Task]) -> dict[str, str]:
    """The hashes of each task's definition, code and data. Other files in a task's folder do not count."""
    paths = []
    for task in tasks:
        if task.origins:
            folder, *data = task.origins
            code = [*task.code, *(task.tools.code if task.tools else ())]
            paths += [folder / "task.yaml", *(folder / name for name in code), *data]
    return {str(path): _hash(path) for path in paths if path.exists()}


def changed_sources(manifest: Manifest) -> list[str]:
    """The task files that have changed since the sweep began. A sweep needs none, so a missing one is no change."""
    recorded = state_of(manifest).sources
    return [path for path, was in recorded.items() if Path(path).exists() and _hash(Path(path)) != was]


def _hash(path: Path) -> str:
    if path.is_file():
        return digest_file(path)
    files = (file for file in path.rglob("*") if file.is_file() and set(file.parts).isdisjoint(CACHE_FILES))
    return digest({file.relative_to(path).as_posix(): digest_file(file) for file in files})


def external_workspace(archive: Archive) -> Path:
    """For an external proposer. Nothing in or beside it says where the sweep is.

    It holds the only copy of drafts that are not yet told, so it must not be in a cache folder.
    """
    return data_folder() / _workspace_name(archive)


def format_1_workspace(archive: Archive) -> Path:
    return cache_folder() / _workspace_name(archive)


def _workspace_name(archive: Archive) -> str:
    return f"workspace-{location_key(archive)}"


def reply_cache_file(archive: Archive) -> Path:
    return cache_folder() / "journals" / f"{location_key(archive)}.sqlite"


def tracking_lock(archive: Archive) -> Path:
    return cache_folder() / "tracking" / f"{location_key(archive)}.lock"


def location_key(archive: Archive) -> str:
    return digest([archive.manifest.id, str(archive.root)])[:12]


def link_workspace(archive: Archive) -> None:
    """Lets `try` find the sweep from inside its workspace."""
    write_atomically(_link(external_workspace(archive).name), os.fsencode(archive.root))


def sweep_of_workspace(inside: Path) -> Path:
    for folder in inside.resolve().parents:
        if _link(folder.name).is_file():
            return Path(os.fsdecode(_link(folder.name).read_bytes()))
    raise InputError(f"{inside} is not in a workspace. `ask` prepares one, and drafts go in its drafts/.")


def _link(workspace: str) -> Path:
    return state_folder() / "workspaces" / workspace
