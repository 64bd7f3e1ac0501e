"""What the proposer did in an iteration, taken from its transcript."""

import re
from collections import Counter
from collections.abc import Iterator

from meta_harness.archive.trace import read_events
from meta_harness.proposers.assistants.transcript import ALIAS
from meta_harness.records.events import ToolUsed
from meta_harness.report.page.conversations import passages
from meta_harness.report.page.reading import Document, Reading

VERBS = {"read": "read", "grep": "searched", "glob": "listed"}
SHELLS = ("shell", "bash")
ARCHIVE_PATH = re.compile(r"\barchive/[\w./*?\[\]{},-]*")


def transcript(reading: Reading, iteration: int) -> Document:
    return {"passages": passages(list(read_events(reading.archive.transcript(iteration))))}


def looked_at(reading: Reading, iteration: int) -> list[Document] | None:
    """None if the iteration left no transcript. Of a shell command, only the paths that it names are known."""
    path = reading.archive.transcript(iteration)
    if not path.is_file():
        return None

    def count() -> list[Document]:
        looks = Counter(look for call in read_events(path, ToolUsed) for look in _looks(call))
        return [{"how": how, "path": where, "times": times} for (how, where), times in looks.items()]

    return reading.figures.recall(("looked at", iteration), [path], count)


def _looks(call: ToolUsed) -> Iterator[tuple[str, str]]:
    tool, given = call.name.lower(), call.arguments
    if tool in SHELLS:
        yield from (("shell", path) for path in ARCHIVE_PATH.findall(str(given.get("command", ""))))
    elif tool in VERBS:
        fallback = given.get("pattern") if tool == "glob" else None
        path = str(given.get("path") or given.get("file_path") or fallback or "archive")
        yield VERBS[tool], path.removeprefix(f"{ALIAS}/")
