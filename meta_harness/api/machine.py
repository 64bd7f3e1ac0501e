"""What this machine knows about a sweep, which must not travel with it: paths, and whether it is trusted."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pydantic import Field

from meta_harness.api.places import state_folder
from meta_harness.archive.files import read_record, record_bytes, write_atomically
from meta_harness.records.base import Record, digest
from meta_harness.records.errors import InputError
from meta_harness.records.manifest import Manifest

Confirm = Callable[[str], bool]
MODEL_LABELS = {
    "proposer.model": "proposer's model",
    "heldout_judge": "held-out judge",
    "embedding": "embeddings",
}
"""Any other model is shown by its key."""


class Known(Record):
    trusted: str = ""
    """A hash of the grants that the user has agreed to."""
    hide: tuple[str, ...] = ()
    folders: dict[str, str] = Field(default_factory=dict)
    """`model.folder` and its like."""
    origins: dict[str, str] = Field(default_factory=dict)
    """Where each starting harness came from, by candidate id."""
    sources: dict[str, str] = Field(default_factory=dict)
    """The hash of each file or folder that the tasks were read from, by its path."""


def _file(manifest: Manifest) -> Path:
    return state_folder() / f"{manifest.id}.json"


def known_about(manifest: Manifest) -> Known:
    return read_record(_file(manifest), Known) if _file(manifest).exists() else Known()


def remember(manifest: Manifest, known: Known) -> None:
    """Also trusts the sweep as it stands. Without a writable home, the next command asks again."""
    with suppress(OSError):
        write_atomically(_file(manifest), record_bytes(known.model_copy(update={"trusted": _seal(manifest)})))


def forget(manifest: Manifest) -> None:
    _file(manifest).unlink(missing_ok=True)


def grants(manifest: Manifest) -> list[str]:
    """All that continuing this sweep lets it do outside the sandbox."""
    settings = manifest.settings
    lines = [
        f"{MODEL_LABELS.get(key, key)}: {m.kind} {m.name} at {m.base_url or 'the usual address'}, with the key in "
        f"{m.key_env or 'the usual variable'}, options {m.extra}, stated price {m.price}"
        for key, m in settings.models().items()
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
    return [
        *lines,
        f"proposer: {settings.proposer.kind} {settings.proposer.options}",
        f"budget: {settings.budget}",
    ]


def _seal(manifest: Manifest) -> str:
    return digest(grants(manifest))


def require_trust(manifest: Manifest, confirm: Confirm | None) -> None:
    if known_about(manifest).trusted == _seal(manifest):
        return
    question = "This sweep was made or changed elsewhere. It would use:\n  " + "\n  ".join(grants(manifest))
    if not (confirm and confirm(question)):
        raise InputError(f"{question}\nPass --yes (in Python, trust=True) if you agree.")
