"""Takes a candidate out of its sweep: as a package, or onto a branch."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from meta_harness.api.this_machine import state
from meta_harness.archive.editable import INSTRUCTIONS, assistant_of
from meta_harness.archive.history import commit_message
from meta_harness.archive.modes import subfolder
from meta_harness.archive.reader import Archive
from meta_harness.export.checks import branch_notes, caveats, checked_harness, runs_programs
from meta_harness.export.package import make_package, write_package
from meta_harness.leakage.keys import Keys
from meta_harness.models.services import credentials_in_words
from meta_harness.records.base import Files, Record
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import InputError, MetaHarnessError
from meta_harness.records.plain import plain
from meta_harness.settings import groups
from meta_harness.tasks.bundled import bundled_root


class ExportedPackage(Record):
    id: str
    package: str
    command: str
    folder: str
    wheel: str | None
    dependencies: list[str]
    notes: list[str]


class ExportedBranch(Record):
    id: str
    repository: str
    branch: str
    base: str
    commit: str
    notes: list[str]


def export(
    sweep: Path | str,
    candidate: str | int = "best",
    *,
    out: Path | str,
    name: str | None = None,
    wheel: bool = False,
) -> ExportedPackage:
    """Write a package that answers as the candidate did, without the optimizer."""
    archive, folder = Archive(sweep), Path(out).expanduser()
    if folder.resolve().is_relative_to(archive.root):
        raise InputError(f"{out} is inside the sweep. Choose another --out.")
    found = archive.find(candidate)
    if runs_programs(archive, found):
        raise InputError(
            f"{found.id} runs a program in each item's folder, which a package does not have. Use --branch NAME to "
            "commit it, or its instructions, to your repository."
        )
    package = make_package(archive, found, partial(groups.implementation, "model"), name)
    _require_no_key(archive, package.files)
    built = write_package(package, folder, wheel=wheel)
    # The sweep may be somebody else's, and so may the address.
    grants = [
        f"It sends {credentials_in_words(model)} to {model.base_url or 'the usual address'}."
        for model in archive.manifest.settings.harness_models().values()
        if model.base_url or model.key_env
    ]
    return ExportedPackage(
        id=found.id,
        package=package.name,
        command=package.name.replace("_", "-"),
        folder=str(folder),
        wheel=str(built) if built else None,
        dependencies=package.dependencies,
        notes=[*package.notes, *dict.fromkeys(grants)],
    )


def export_branch(
    sweep: Path | str, candidate: str | int = "best", *, branch: str, repo: Path | str | None = None
) -> ExportedBranch:
    """Commit the candidate to a new branch. `repo` is the starting harness's folder, if it is not known."""
    if not shutil.which("git"):
        raise MetaHarnessError("--branch needs the git program. Install it, or use --out.")
    from meta_harness.export.branch import write_branch  # GitPython cannot be imported without git.

    archive = Archive(sweep)
    found = archive.find(candidate)
    files = checked_harness(archive, found)
    _require_no_key(archive, files)
    place = Path(repo).expanduser().resolve() if repo else None
    if assistant_of(files) and (folder := place or _repository_of(archive)):
        before, files = _instructions(archive, found, files)
    else:
        start, folder = _origin(archive, found, place)
        before = archive.harness(start)
    made = write_branch(folder, branch, before, files, _message(archive, found))
    return ExportedBranch(
        id=found.id,
        repository=str(made.repository),
        branch=branch,
        base=made.base,
        commit=made.commit,
        notes=caveats(archive, found) + made.notes + branch_notes(archive, found),
    )


def _repository_of(archive: Archive) -> Path | None:
    """The repository that the items came from. Somebody else's sweep does not get to say where a commit goes."""
    paths = {task.repository.settings.path for task in archive.tasks if task.repository}
    if paths and (len(paths) > 1 or not state.state_of(archive.manifest).origins):
        raise InputError("Give the repository that is to get the instructions, with --repo.")
    return Path(*paths) if paths else None


def _instructions(archive: Archive, candidate: Candidate, files: Files) -> tuple[Files, Files]:
    """Return an assistant's instructions as they started and as they are now, by their paths in the repository."""
    starting = (archive.harness(c) for c in _ancestors_first(archive, candidate) if c.is_starting)
    start = next((harness for harness in starting if assistant_of(harness) == assistant_of(files)), {})
    before, after = subfolder(start, INSTRUCTIONS), subfolder(files, INSTRUCTIONS)
    if candidate.is_starting:
        raise InputError(f"{candidate.id} is a starting harness, so it has no new instructions to commit.")
    return before, after


def _require_no_key(archive: Archive, files: Files) -> None:
    if found := Keys(archive.manifest.settings, archive.tasks).in_files(files):
        raise InputError(f"{found}. Take it out of the harness, and score that.")


def _message(archive: Archive, candidate: Candidate) -> str:
    result = archive.result()
    held = result.heldout.get(candidate.id) if result else None
    score = f"Held-Out-Score: {held.score:.6g}\n" if held else ""
    swaps = "".join(f"Model-Swap: {plain(swap)}\n" for swap in archive.manifest.swaps)
    return f"{commit_message(candidate)}{score}{swaps}Sweep: {archive.manifest.id}\n"


def _origin(archive: Archive, candidate: Candidate, repo: Path | None) -> tuple[Candidate, Path]:
    """The starting harness that the candidate replaces, and its folder."""
    starting = [c for c in _ancestors_first(archive, candidate) if c.is_starting]
    if repo:
        start = next((c for c in starting if c.name == repo.name), starting[0])
        if not (repo / "harness.py").is_file():
            raise InputError(
                f"{repo} has no harness.py. --repo is the folder of {start.name}, in its repository."
            )
        return start, repo
    origins = {name: Path(place) for name, place in state.state_of(archive.manifest).origins.items()}
    for start in starting:
        if (folder := origins.get(start.id)) and not folder.is_relative_to(bundled_root("candidates")):
            return start, folder
    why = "started from bundled harnesses only" if origins else "does not say where its harnesses came from"
    raise InputError(
        f"This sweep {why}. Give the harness's folder in a repository with --repo, or use --out."
    )


def _ancestors_first(archive: Archive, candidate: Candidate) -> Iterator[Candidate]:
    """The candidate and its ancestors. A proposal need not name its parents, so all other candidates follow."""
    unseen, waiting = {c.id: c for c in archive.candidates()}, [candidate.id]
    while waiting:
        if found := unseen.pop(waiting.pop(), None):
            yield found
            waiting += reversed(found.parents)
    yield from unseen.values()
