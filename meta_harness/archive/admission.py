"""Turns proposals into candidates: their ids, their parents and their files in the sweep."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress

from meta_harness.archive import layout
from meta_harness.archive.files import record_bytes, under
from meta_harness.archive.proposals import proposal_text
from meta_harness.archive.reader import matching
from meta_harness.records.base import Files, digest_files
from meta_harness.records.candidate import Candidate, Proposal


def as_candidates(proposals: Sequence[Proposal], earlier: list[Candidate], iteration: int) -> list[Candidate]:
    """Number the proposals after the `earlier` candidates. A parent that names no candidate is dropped."""
    batch: list[Candidate] = []
    for proposal in proposals:
        known = earlier + batch
        parents = [found[-1].id for parent in proposal.parents if (found := matching(parent, known))]
        candidate = Candidate(
            id=candidate_id(known[-1].number + 1 if known else 0, proposal.name),
            name=proposal.name,
            iteration=iteration,
            parents=tuple(dict.fromkeys(parents)),
            hypothesis=proposal.hypothesis,
            source=digest_files(proposal.files),
            fingerprint=_fingerprint(proposal.files),
            status="invalid" if proposal.problem else "incomplete",
            reason=proposal.problem,
        )
        batch.append(candidate)
    return batch


def candidate_files(candidate: Candidate, harness: Files) -> dict[str, bytes]:
    return {
        **under(layout.harness(candidate.id), harness),
        layout.proposal(candidate.id): proposal_text(candidate.hypothesis, candidate.parents),
        layout.candidate_result(candidate.id): record_bytes(candidate),
    }


def candidate_id(number: int, name: str) -> str:
    slug = re.sub(r"[^\w-]+", "-", name)[:48].strip("-")
    return f"{number:04}-{slug or 'harness'}"


def _fingerprint(files: Files) -> str:
    """Hash the files, ignoring the comments and the layout of Python code."""
    plain = dict(files)
    for path, content in files.items():
        if path.endswith(".py"):
            with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
                plain[path] = ast.unparse(ast.parse(content)).encode(errors="backslashreplace")
    return digest_files(plain)
