"""Takes in a harness folder from outside. Whatever is archived, every later proposer can read."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from meta_harness.archive.proposals import read_proposal
from meta_harness.leakage.keys import Keys
from meta_harness.leakage.scan import Scan
from meta_harness.leakage.unpacking import unreadable
from meta_harness.records.candidate import Proposal
from meta_harness.records.errors import InputError
from meta_harness.records.resource import Resource
from meta_harness.records.settings import Settings
from meta_harness.records.task import Task

SCANNED_FILE, SCANNED_IN_ALL = 20 << 20, 100 << 20


class Snapshots:
    def __init__(self, settings: Settings, tasks: Sequence[Task], origins: Collection[Path]) -> None:
        """`origins` are the folders and files that the tasks were read from."""
        self._tasks = tasks
        self._origins = origins
        self._scan = Scan(tasks)
        self._keys = Keys(settings, tasks)

    def take(self, source: Path | Proposal) -> Proposal:
        """Read a harness, unless it is in memory. It may sit among a task's files, so those are left out."""
        if isinstance(source, Proposal):
            return source
        folder = source.resolve()
        own = {"task.yaml", *(name for task in self._tasks for name in task.code)}
        without = {*self._origins, *(origin / name for origin in self._origins for name in own)}
        placed = (resource for task in self._tasks for resource in task.resources if resource.placed)
        without |= {
            folder / resource.name for resource in placed if _is_copy_of(folder / resource.name, resource)
        }
        return read_proposal(folder, without - {folder / "harness.py"})

    def leak_in(self, proposal: Proposal) -> str | None:
        files = {**proposal.files, "proposal.md": proposal.hypothesis.encode(errors="replace")}
        if found := self._keys.in_files(files):
            return f"{found}, which a proposer must not see. Take it out, or name the file in .harnessignore."
        return self._scan.hidden_rows(files) or unreadable(proposal.files)

    def require_clean_resources(self) -> None:
        """Weights and vectors are too large to search for rows, so the smallest files go first."""
        self._keys.require_none_in_resources()
        sizes = {r: r.path.stat().st_size for task in self._tasks for r in task.resources if r.placed}
        room = SCANNED_IN_ALL
        for resource in sorted(sizes, key=sizes.__getitem__):
            room -= sizes[resource]
            if room < 0 or sizes[resource] > SCANNED_FILE:
                return
            if problem := self._scan.hidden_rows({resource.name: resource.path.read_bytes()}, reference=True):
                raise InputError(f"A resource is refused: {problem}")


def _is_copy_of(path: Path, resource: Resource) -> bool:
    """Another checkout of the harness may hold its own copy of a resource."""
    return replace(resource, path=path).intact()
