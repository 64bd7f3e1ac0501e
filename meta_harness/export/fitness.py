"""Whether a candidate may be shipped, and the figures that go with it."""

from meta_harness.archive.reader import Archive
from meta_harness.leakage.scan import Scan
from meta_harness.records.base import Files, digest_files
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import InputError


def checked_harness(archive: Archive, candidate: Candidate) -> Files:
    """The files as they were scored. What is shipped states their scores and hashes, so both must hold."""
    if candidate.status not in ("scored", "stopped"):
        why = f" ({candidate.reason.rstrip('.')})" if candidate.reason else ""
        raise InputError(f"{candidate.id} is {candidate.status}{why}. Export a candidate that has a score.")
    files = archive.harness(candidate)
    edited = [f"the source of {candidate.id}"] * (digest_files(files) != candidate.source)
    if altered := archive.altered() + edited:
        raise InputError(
            f"This sweep has been changed since it was scored: {'; '.join(altered)}. Restore it."
        )
    if problem := Scan(archive.tasks).hidden_rows(files):
        raise InputError(f"{candidate.id} cannot be exported: {problem}")
    return files


def caveats(archive: Archive, candidate: Candidate) -> list[str]:
    result = archive.result()
    possible = {
        f"It was stopped early, so it has no score: {candidate.reason}.": candidate.status == "stopped",
        "It has no held-out score. A search score flatters a harness that was chosen by it.": not (
            result and candidate.id in result.heldout
        ),
        f"The sweep's winner is {result and result.winner}, not this candidate.": bool(
            result and result.winner not in (None, candidate.id)
        ),
    }
    return [caveat for caveat, applies in possible.items() if applies]
