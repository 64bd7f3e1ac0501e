"""What a proposer asks for when it tries a draft, and the files that it can read afterwards."""

from collections.abc import Sequence
from pathlib import Path

from meta_harness.archive.files import write_atomically
from meta_harness.archive.narrative import Narrator
from meta_harness.archive.proposals import candidate_id
from meta_harness.archive.reader import Archive, matching
from meta_harness.archive.trace import read_attempts
from meta_harness.archive.view import shows_traces
from meta_harness.records.base import Files, digest_files
from meta_harness.records.candidate import Candidate, Proposal
from meta_harness.records.task import Task

REPLAY = 0
"""A try on this many train rows pays for no call. It runs on the search items, with the parent's replies."""


def rows_to_try(task: Task, wanted: int) -> int:
    """At least half of the train rows are left to learn from."""
    return min(wanted, (len(task.splits["train"]) + 1) // 2)


def parent_of(archive: Archive, candidates: Sequence[Candidate], draft: Proposal) -> Candidate | None:
    """Return what a draft is compared with: its first parent that has run, or else the leader."""
    working = [candidate for candidate in candidates if candidate.status in ("scored", "stopped")]
    named = (found[-1] for name in draft.parents if (found := matching(name, working)))
    return next(named, None) or archive.leader_or_best(candidates)


def try_trace(archive: Archive, files: Files, count: int, task: str, parent: Candidate | None) -> Path:
    """The same try always has the same trace, so its rows are run only once."""
    rows = f"replay-of-{parent.number}" if count == REPLAY and parent else count
    return archive.tryout_trace(f"{digest_files(files)[:16]}-{rows}-{task}")


def save_traces(
    archive: Archive, draft: Proposal, count: int, parent: Candidate | None, outputs: Path
) -> str:
    """Copy a try's traces into the workspace's `outputs`, raw and as text, and say where they are."""
    names = []
    for task in archive.manifest.tasks if shows_traces(archive) else ():
        if (trace := try_trace(archive, draft.files, count, task.name, parent)).exists():
            name = f"try-{candidate_id(0, draft.name).partition('-')[2]}-{task.name}"
            attempts, narrator = read_attempts(trace), Narrator()
            told = ((item, narrator.as_text(attempts[item, trial])) for item, trial in sorted(attempts))
            readable = "".join(f"== {item}\n{text}\n\n" for item, text in told if text)
            write_atomically(outputs / f"{name}.txt", readable.encode(errors="replace"))
            write_atomically(outputs / f"{name}.jsonl", trace.read_bytes())
            names.append(f"{outputs.name}/{name}.txt")
    return f"\n\nAll of it, uncut: {', '.join(names)}, and as a trace in .jsonl." if names else ""
