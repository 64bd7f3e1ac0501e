"""Where this machine keeps what belongs to a sweep but lies outside it."""

import os
from pathlib import Path

from meta_harness.archive.files import write_atomically
from meta_harness.archive.reader import Archive
from meta_harness.records.base import digest
from meta_harness.records.errors import InputError


def state_folder() -> Path:
    return _folder("XDG_STATE_HOME", ".local/state")


def _folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default) / "meta-harness"


def _cache() -> Path:
    return _folder("XDG_CACHE_HOME", ".cache")


def external_workspace(archive: Archive) -> Path:
    """For an external proposer. Nothing in or beside it says where the sweep is.

    It holds the only copy of drafts that are not yet told, so it must not be in a cache folder.
    """
    return _folder("XDG_DATA_HOME", ".local/share") / _workspace_name(archive)


def format_1_workspace(archive: Archive) -> Path:
    return _cache() / _workspace_name(archive)


def _workspace_name(archive: Archive) -> str:
    return f"workspace-{location_key(archive)}"


def reply_cache_file(archive: Archive) -> Path:
    return _cache() / "journals" / f"{location_key(archive)}.sqlite"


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
