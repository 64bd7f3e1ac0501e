"""Writes the brief of an iteration, and the summaries that it may point to."""

import math
from collections.abc import Sequence

from meta_harness.archive.item_table import one_line
from meta_harness.archive.narrative import as_text, clipped
from meta_harness.archive.reader import Archive
from meta_harness.archive.trace import read_attempts
from meta_harness.evaluation.session import Session
from meta_harness.proposers.brief import render, template, write_brief
from meta_harness.proposers.digest.failures import failures_of, failures_text
from meta_harness.proposers.digest.ideas import ideas_text, items_text, standing
from meta_harness.proposers.digest.source import source_listing
from meta_harness.records.calls import Message, Request
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import Rejected
from meta_harness.records.events import Event, Failed, Scored
from meta_harness.records.iteration import NOTES_FILE, IterationStart
from meta_harness.records.plain import listed
from meta_harness.records.task import TaskSpec
from meta_harness.workers.executor import gather_all

WORST, BEST, PASSAGE, MOST_CHARACTERS = 12, 3, 800, 40_000
NOTES, SUMMARY, MOST_SCRIPTS = 6000, 3000, 12


def brief_for(
    archive: Archive,
    start: IterationStart,
    workspace: str = "",
    try_command: str = "",
    template_name: str = "brief",
) -> str:
    candidates = start.as_seen(archive.candidates())
    leader = archive.leader_or_best(candidates)
    scripts = [f"notes/{name} ({_purpose(text)})" for name, text in start.notes.items() if name != NOTES_FILE]
    changing = {
        "iteration": start.number,
        "frontier": [c.model_dump() for c in archive.frontier(candidates)],
        "latest": [c.model_dump() for c in candidates if c.iteration == candidates[-1].iteration],
        "focus": start.focus,
        "others": start.others,
        "workspace": workspace,
        "ideas": ideas_text(archive, candidates),
        "notes": clipped(start.notes.get(NOTES_FILE, "").strip(), NOTES),
        "scripts": listed(scripts, MOST_SCRIPTS),
        "leader": leader and _about_leader(archive, candidates, leader),
    }
    return write_brief(archive, try_command, changing, template_name)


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


async def write_summaries(session: Session) -> None:
    """With `feedback=summaries`, the proposer's model reads each trace, and the proposer only what it wrote."""
    done = (c for c in session.archive.candidates() if c.status != "incomplete" and session.archive.stages(c))
    await gather_all(_summarise(session, c) for c in done if session.archive.summary(c) is None)


async def _summarise(session: Session, candidate: Candidate) -> None:
    room, text = MOST_CHARACTERS // len(session.archive.tasks), "The model could not summarise this trace."
    samples = [_sample(session.archive, candidate, task.spec) for task in session.archive.tasks]
    with session.recorder(session.archive.summary_trace(candidate), candidate.id) as recorder:
        for share in (1, 4, 16):
            record = "\n\n".join(sample[: room // share] for sample in samples)
            message = Message(role="user", content=render(template("summary"), record=record))
            try:
                reply = await recorder.call(session.clients["proposer.model"], Request(messages=(message,)))
            except Rejected:
                continue
            text = reply.text
            break
    session.archive.save_summary(candidate, text)


def _sample(archive: Archive, candidate: Candidate, spec: TaskSpec) -> str:
    def worst_first(events: list[Event]) -> tuple[float, str]:
        last = events[-1]
        score = archive.item_direction.oriented(last.score) if isinstance(last, Scored) else -math.inf
        return score, last.item

    attempts = read_attempts(archive.trace(candidate, spec.name)).values()
    ended = sorted((a for a in attempts if any(isinstance(e, Scored | Failed) for e in a)), key=worst_first)
    chosen = ended[:WORST] + ended[WORST:][-BEST:]
    return "\n\n".join([f"# {spec.description}", *(as_text(events, PASSAGE) for events in chosen)])
