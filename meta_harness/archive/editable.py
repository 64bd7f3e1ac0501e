"""Which files of a harness a proposal may change. The task says so, or else the starting harness itself."""

import re
from collections.abc import Sequence

from meta_harness.records.base import Files
from meta_harness.records.task import Task

EDITABLE_FILE = ".editable"
"""A harness's own list, with one pattern of .gitignore on each line."""
INSTRUCTIONS = "instructions/"
"""The folder of a coding assistant's harness that stands for the root of a repository."""
_ASSISTANT = re.compile(rb"""\brun_assistant\(.*?\bassistant=["'](\w+)""", re.S)


def assistant_of(files: Files) -> str | None:
    """Name the coding assistant that a harness runs, if it is one of those whose instructions are what is edited."""
    found = _ASSISTANT.search(files.get("harness.py", b""))
    return found[1].decode() if found else None


def editable_patterns(tasks: Sequence[Task], starting: Files) -> list[tuple[str, ...]]:
    """Return lists of patterns. A file may be changed if it matches every list."""
    if of_tasks := [task.spec.editable for task in tasks if task.spec.editable]:
        return of_tasks
    lines = (line.strip() for line in starting.get(EDITABLE_FILE, b"").decode(errors="replace").splitlines())
    own = tuple(line for line in lines if line and not line.startswith("#"))
    return [own] if own else []
