"""The document of one candidate: how it differs from its parents, where it goes wrong, and what its proposer read."""

import re
from collections import Counter
from collections.abc import Iterator

from meta_harness.archive.score_table import ScoreTable
from meta_harness.archive.trace import read_events
from meta_harness.proposers.assistants.transcript import ALIAS
from meta_harness.records.candidate import Candidate, Difference
from meta_harness.records.events import ToolUsed
from meta_harness.report.page.cache import CachedArchive, Document
from meta_harness.report.page.code import changes, listings
from meta_harness.report.page.summary import preview

MOST_CONFUSIONS = 10
VERBS = {"read": "read", "grep": "searched", "glob": "listed"}
SHELLS = ("shell", "bash")
ARCHIVE_PATH = re.compile(r"\barchive/[\w./*?\[\]{},-]*")


def candidate_document(cached: CachedArchive, candidate: Candidate) -> Document:
    archive = cached.archive
    files, table = archive.harness(candidate), cached.table(candidate, "search")
    known = archive.candidate_ids()
    parents = [
        {
            "id": parent.id,
            "changes": changes(archive.harness(parent), files),
            "difference": _difference(table, cached.table(parent, "search")),
        }
        for parent in (archive.find(name) for name in candidate.parents if name in known)
    ]
    return {
        "files": listings(files),
        "parents": parents,
        "confusions": confusions(table),
        "looked_at": looked_at(cached, candidate.iteration),
    }


def _difference(ours: ScoreTable, theirs: ScoreTable) -> Difference | None:
    return ours.gain_over(theirs) if ours.pairs(theirs) else None


def confusions(table: ScoreTable) -> list[Document]:
    """List the commonest pairs of a target and the answer given instead, with the numbers of their items."""
    mistakes: dict[tuple[str, str, str | None], dict[int, None]] = {}
    for number, row in table.rows.items():
        for trial in row.trials:
            if trial.target is not None and not table.metric.item_direction.passes(trial.score):
                answer = trial.answer and trial.answer.strip()
                mistakes.setdefault((row.task, trial.target, answer), {})[number] = None
    commonest = sorted(mistakes.items(), key=lambda mistake: -len(mistake[1]))[:MOST_CONFUSIONS]
    return [
        {"task": task, "target": preview(target), "answer": preview(answer), "items": list(numbers)}
        for (task, target, answer), numbers in commonest
    ]


def looked_at(cached: CachedArchive, iteration: int) -> list[Document] | None:
    """Count the paths that the proposer read or named in a shell command. Return None if it left no transcript."""
    path = cached.archive.transcript(iteration)
    if not path.is_file():
        return None

    def count() -> list[Document]:
        looks = Counter(look for call in read_events(path, ToolUsed) for look in _looks(call))
        return [{"how": how, "path": where, "times": times} for (how, where), times in looks.items()]

    return cached.figures.recall(("looked at", iteration), [path], count)


def _looks(call: ToolUsed) -> Iterator[tuple[str, str]]:
    tool, given = call.name.lower(), call.arguments
    if tool in SHELLS:
        yield from (("shell", path) for path in ARCHIVE_PATH.findall(str(given.get("command", ""))))
    elif tool in VERBS:
        fallback = given.get("pattern") if tool == "glob" else None
        path = str(given.get("path") or given.get("file_path") or fallback or "archive")
        yield VERBS[tool], path.removeprefix(f"{ALIAS}/")
