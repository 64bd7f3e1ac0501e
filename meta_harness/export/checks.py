"""Checks that a candidate may be shipped, and collects what its users must be told."""

from meta_harness.archive.editable import assistant_of
from meta_harness.archive.reader import Archive
from meta_harness.archive.trace import read_events
from meta_harness.leakage.scan import Scan
from meta_harness.records.base import Files, digest_files
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import InputError
from meta_harness.records.events import Asked, Failed, ToolUsed
from meta_harness.runtime.messages import RUN_PROGRAM


def checked_harness(archive: Archive, candidate: Candidate) -> Files:
    """Return the files as they were scored. An export states their scores and hashes, so both must hold."""
    if candidate.status not in ("scored", "stopped"):
        why = f" ({candidate.reason.rstrip('.')})" if candidate.reason else ""
        raise InputError(f"{candidate.id} is {candidate.status}{why}. Export a candidate that has a score.")
    files = archive.harness(candidate)
    altered = list(archive.altered())
    if digest_files(files) != candidate.source:
        altered.append(f"the source of {candidate.id}")
    if altered:
        raise InputError(
            f"This sweep has been changed since it was scored: {'; '.join(altered)}. Restore it."
        )
    stages = archive.stages(candidate)
    traces = (
        archive.trace(candidate, task.name, stage) for task in archive.manifest.tasks for stage in stages
    )
    if failed := next((e for trace in traces for e in read_events(trace, Failed) if e.kind == "model"), None):
        raise InputError(f"{candidate.id} cannot be exported: on {failed.item}, {failed.reason}.")
    if problem := Scan(archive.tasks).hidden_rows(files):
        raise InputError(f"{candidate.id} cannot be exported: {problem}")
    return files


def caveats(archive: Archive, candidate: Candidate) -> list[str]:
    result = archive.result()
    found = []
    if candidate.status == "stopped":
        found.append(f"It was stopped early, so it has no score: {candidate.reason}.")
    if not result or candidate.id not in result.heldout:
        found.append("It has no held-out score. A search score flatters a harness that was chosen by it.")
    if result and result.winner not in (None, candidate.id):
        found.append(f"The sweep's winner is {result.winner}, not this candidate.")
    elif result and result.saving and result.winner != result.baseline and result.verdict != "cheaper":
        found.append(
            f"It was chosen for its cost, and is not shown to score within {result.margin:g} of the baseline for less."
        )
    return found


def _uses_gateway(archive: Archive, candidate: Candidate) -> bool:
    traces = (archive.trace(candidate, task.name) for task in archive.manifest.tasks)
    return any(event.request.wire for trace in traces for event in read_events(trace, Asked))


def runs_programs(archive: Archive, candidate: Candidate) -> bool:
    traces = (archive.trace(candidate, task.name) for task in archive.manifest.tasks)
    return any(event.name == RUN_PROGRAM for trace in traces for event in read_events(trace, ToolUsed))


def package_notes(archive: Archive, candidate: Candidate) -> list[str]:
    """Say what a package needs if the harness uses a provider's SDK, embeddings or a Python of its own."""
    manifest, found = archive.manifest, []
    if _uses_gateway(archive, candidate):
        found.append(
            f"Its SDK calls go through the package's own gateway to {manifest.settings.model_names}, with your "
            "key. That needs Linux."
        )
        found += manifest.swaps
    if embedding := manifest.settings.embedding:
        found.append(
            f"For embeddings from {embedding.name}, it sends the key in {embedding.key_variable} "
            f"to {embedding.base_url or 'the usual address'}."
        )
    if manifest.environment:
        found.append(
            f"It ran in its own Python {manifest.environment.get('python')}. Install environment.txt in one, "
            "and name that with --python or Harness(python=...)."
        )
    return found


def branch_notes(archive: Archive, candidate: Candidate) -> list[str]:
    settings = archive.manifest.settings
    used = [*candidate.by_model] or [model.name for model in (settings.model, settings.embedding) if model]
    models = " and ".join(used)
    if assistant_of(archive.harness(candidate)):
        return [f"Its scores are for {models}, with none of the repository's hooks, settings or MCP servers."]
    note = f"Its scores are for {models}. On the branch, its code calls whatever model it names."
    return [note, *archive.manifest.swaps] if _uses_gateway(archive, candidate) else []
