"""Which files a harness may hold, and which of them a proposal may change."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from meta_harness.archive.reader import Archive
from meta_harness.records.base import Files
from meta_harness.records.candidate import Proposal
from meta_harness.records.errors import InputError
from meta_harness.records.task import Task


def forbidden_change(archive: Archive, files: Files) -> str | None:
    """Why a proposal is invalid, unless all but its editable files are those of one starting harness."""
    tasks = archive.tasks
    if reason := over_a_resource(tasks, files):
        return reason
    if not (patterns := [pattern for task in tasks for pattern in task.spec.editable]):
        return None
    ours = _fixed(tasks, files)
    starts = (_fixed(tasks, archive.harness(c)) for c in archive.candidates() if not c.iteration)
    if not (changes := min((_changes(start, ours) for start in starts), key=len)):
        return None
    more = f" and {len(changes) - 3} more" * (len(changes) > 3)
    return f"it {', '.join(changes[:3])}{more}, but only these may be edited: {', '.join(patterns)}"


def _fixed(tasks: Sequence[Task], files: Files) -> Files:
    rules = [GitIgnoreSpec.from_lines(task.spec.editable) for task in tasks if task.spec.editable]
    return {path: content for path, content in files.items() if not all(r.match_file(path) for r in rules)}


def _changes(before: Files, after: Files) -> list[str]:
    return [
        f"{'adds' if path not in before else 'removes' if path not in after else 'changes'} {path}"
        for path in sorted(before.keys() | after.keys())
        if before.get(path) != after.get(path)
    ]


def over_a_resource(tasks: Sequence[Task], files: Files) -> str | None:
    places = {resource.name for task in tasks for resource in task.resources if resource.placed}
    folders = {str(folder) for place in places for folder in PurePosixPath(place).parents}
    for path in files if places else ():
        if path in folders or places.intersection([path, *map(str, PurePosixPath(path).parents)]):
            return f"{path} is where the task puts a read-only resource"
    return None


def require_something_editable(tasks: Sequence[Task], starting: Sequence[Proposal]) -> None:
    limited = any(task.spec.editable for task in tasks)
    if limited and all(_fixed(tasks, start.files) == start.files for start in starting):
        raise InputError(
            "`editable:` matches no file of a starting harness. Its patterns are those of .gitignore, "
            "relative to the harness's folder."
        )
