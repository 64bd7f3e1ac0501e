"""Puts the digest together, as the values for the part of the brief that changes with each iteration."""

from collections.abc import Sequence

from meta_harness.archive.item_table import one_line
from meta_harness.archive.narrative import clipped
from meta_harness.archive.reader import Archive
from meta_harness.proposers.digest.failures import failures_of, failures_text, listed
from meta_harness.proposers.digest.ideas import ideas_text, leading, standing
from meta_harness.proposers.digest.items import items_text
from meta_harness.proposers.digest.source import source_listing
from meta_harness.records.candidate import Candidate
from meta_harness.records.iteration import NOTES_FILE, Notes

NOTES, SUMMARY, MOST_SCRIPTS = 6000, 3000, 12


def digest_values(archive: Archive, candidates: Sequence[Candidate], notes: Notes) -> dict[str, object]:
    scripts = [f"notes/{name} ({_purpose(text)})" for name, text in notes.items() if name != NOTES_FILE]
    leader = leading(archive, candidates)
    return {
        "ideas": ideas_text(archive, candidates),
        "notes": clipped(notes.get(NOTES_FILE, "").strip(), NOTES),
        "scripts": listed(scripts, MOST_SCRIPTS),
        "leader": leader and _about_leader(archive, candidates, leader),
    }


def _about_leader(archive: Archive, candidates: Sequence[Candidate], leader: Candidate) -> dict[str, object]:
    summary = (archive.summary(leader) or b"").decode(errors="replace").strip()
    return {
        **leader.model_dump(),
        "standing": standing(archive, leader),
        "listing": source_listing(archive.harness(leader)),
        "failures": failures_text(archive, leader) or clipped(summary, SUMMARY),
        "other_items": items_text(archive, candidates, leader),
        "ignored": failures_of(archive, leader).ignored,
    }


def _purpose(script: str) -> str:
    """A script's first line usually says what it is for."""
    lines = (line.strip("#\"' \t") for line in script.splitlines() if not line.startswith("#!"))
    return one_line(next(filter(None, lines), "empty"), 80)
