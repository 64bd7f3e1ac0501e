"""The checks that run none of a harness's code: syntax, duplicates, copied rows and forbidden edits."""

import ast
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from meta_harness.archive.editable import editable_patterns
from meta_harness.archive.modes import contents_of, entries_of, modes_in, require_possible
from meta_harness.archive.reader import Archive
from meta_harness.leakage.scan import Scan
from meta_harness.records.base import Files
from meta_harness.records.candidate import Candidate, Proposal, Status
from meta_harness.records.errors import InputError
from meta_harness.records.file_names import MODES
from meta_harness.records.plain import listed
from meta_harness.records.task import Task
from meta_harness.search.model_names import missing_model


def syntax_problem(files: Files) -> str | None:
    if "harness.py" not in files:
        return "the folder has no harness.py"
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(files["harness.py"])
    except SyntaxError as error:
        return f"harness.py, line {error.lineno}: {type(error).__name__}: {error.msg}"
    except (ValueError, RecursionError, MemoryError) as error:
        return f"harness.py cannot be parsed: {error}"
    return None


def screen(
    candidate: Candidate, files: Files, others: Iterable[Candidate], scan: Scan
) -> tuple[Status, str] | None:
    """Why the candidate should not be scored, if there is a reason."""
    if reason := syntax_problem(files):
        return "invalid", reason
    earlier = (c for c in others if c.number < candidate.number and not _was_refused_unscored(c))
    if twin := next((other for other in earlier if other.fingerprint == candidate.fingerprint), None):
        return "duplicate", f"it is the same code as {twin.id}"
    if reason := scan.memorised(files):
        return "flagged", reason
    return None


def _was_refused_unscored(candidate: Candidate) -> bool:
    """A copy of such a candidate is no duplicate: the cause may be a comment, which a fingerprint ignores."""
    return candidate.status == "flagged" or (candidate.status == "invalid" and not candidate.items)


def forbidden_change(archive: Archive, files: Files) -> str | None:
    """Say what a proposal changed that it may not. Its uneditable files must equal one starting harness's."""
    tasks = archive.tasks
    starting = archive.starting_harnesses()
    # A file that a starting harness has too is not the proposal's doing.
    new = {path: text for path, text in files.items() if all(start.get(path) != text for start in starting)}
    if (
        reason := _impossible_link(tasks, files)
        or resource_clash(tasks, files)
        or missing_model(archive, new)
    ):
        return reason
    found = []
    for start in starting:
        rules = editable_patterns(tasks, start)
        found.append((_changes(_uneditable(rules, start), _uneditable(rules, files)), rules))
    changes, rules = min(found, key=lambda each: len(each[0]), default=([], []))
    if not changes:
        return None
    patterns = ", ".join(pattern for rule in rules for pattern in rule)
    return f"it {listed(changes, 3)}, but only these may be edited: {patterns}"


def _impossible_link(tasks: Sequence[Task], files: Files) -> str | None:
    """A proposer that edits files as text can change the list of links too."""
    try:
        for task in tasks if MODES in files else ():
            require_possible(contents_of(files), modes_in(files) | task.spec.resource_modes)
    except InputError as problem:
        return str(problem).rstrip(".")
    return None


def _uneditable(rules: Sequence[Sequence[str]], files: Files) -> Mapping[str, object]:
    specs = [GitIgnoreSpec.from_lines(rule) for rule in rules]
    return {
        path: entry for path, entry in entries_of(files).items() if not all(s.match_file(path) for s in specs)
    }


def _changes(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    return [
        f"{'adds' if path not in before else 'removes' if path not in after else 'changes'} {path}"
        for path in sorted(before.keys() | after.keys())
        if before.get(path) != after.get(path)
    ]


def resource_clash(tasks: Sequence[Task], files: Files) -> str | None:
    places = {resource.name for task in tasks for resource in task.resources if resource.placed}
    places.update(name for task in tasks for name in task.spec.resource_modes)
    folders = {str(folder) for place in places for folder in PurePosixPath(place).parents}
    for path in entries_of(files) if places else ():
        if path in folders or places.intersection([path, *map(str, PurePosixPath(path).parents)]):
            return f"{path} is where the task puts a read-only resource"
    return None


def require_something_editable(tasks: Sequence[Task], starting: Sequence[Proposal]) -> None:
    rules = [task.spec.editable for task in tasks if task.spec.editable]
    if rules and all(_uneditable(rules, start.files) == entries_of(start.files) for start in starting):
        raise InputError(
            "`editable:` matches no file of a starting harness. Its patterns are those of .gitignore, "
            "relative to the harness's folder."
        )
