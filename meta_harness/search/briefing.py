"""Gets one iteration ready for the proposer."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from meta_harness.archive.narrative import as_text
from meta_harness.archive.reader import Archive
from meta_harness.archive.trace import read_attempts, read_events
from meta_harness.evaluation import plan
from meta_harness.evaluation.session import Session
from meta_harness.proposers.base import Assignment
from meta_harness.proposers.brief import render, template, write_brief
from meta_harness.proposers.workspace import Workspace
from meta_harness.records.calls import Message, Request
from meta_harness.records.candidate import Candidate
from meta_harness.records.errors import Rejected
from meta_harness.records.events import Event, Failed, Scored
from meta_harness.search.trying import try_draft
from meta_harness.workers.executor import all_of

WORST, BEST, PASSAGE, MOST_CHARACTERS = 12, 3, 800, 40_000


def brief_for(archive: Archive, workspace: str = "", try_command: str = "") -> str:
    candidates, done = archive.candidates(), archive.iterations()
    standing = {
        "iteration": done + 1,
        "frontier": [c.model_dump() for c in archive.frontier(candidates)],
        "latest": [c.model_dump() for c in candidates if c.iteration == done],
        "workspace": workspace,
        "try_command": try_command,
    }
    return write_brief(archive, standing)


async def prepare_brief(session: Session, workspace: Workspace, try_command: str) -> str:
    archive, iteration = session.archive, session.archive.iterations() + 1
    if session.settings.feedback == "summaries":
        await write_summaries(session)
    workspace.prepare()
    # A proposal that is half done goes on under the brief that it began with, or its replies would be lost.
    if not archive.transcript(iteration).exists():
        archive.save_brief(iteration, brief_for(archive, try_command=try_command))
    return archive.brief(iteration)


@contextmanager
def assignment_for(session: Session, workspace: Workspace, brief: str) -> Iterator[Assignment]:
    iteration, candidates = session.archive.iterations() + 1, session.archive.candidates()
    transcript = session.archive.transcript(iteration)
    unranked = [candidate for candidate in candidates if candidate.status != "scored"]
    if not session.archive.manifest.takes_proposals:
        session.progress.say(f"Iteration {iteration} of at most {session.settings.iterations}")
    with session.recorder(transcript, f"iteration-{iteration}") as recorder:
        yield Assignment(
            iteration=iteration,
            brief=brief,
            workspace=workspace,
            ranked=session.archive.ranked(candidates) + unranked,
            sandbox_config=session.sandbox_config,
            recorder=recorder,
            earlier_events=list(read_events(transcript)),
            meter=session.clients.get("proposer.model"),
            allowance=plan.allowance(session.settings),
            try_draft=partial(try_draft, session),
            progress=session.progress,
        )


async def write_summaries(session: Session) -> None:
    """With `feedback=summaries`, the proposer's model reads each trace, and the proposer only what it wrote."""
    done = (c for c in session.archive.candidates() if c.status != "incomplete" and session.archive.stages(c))
    await all_of(_summarise(session, c) for c in done if session.archive.summary(c) is None)


async def _summarise(session: Session, candidate: Candidate) -> None:
    room, text = MOST_CHARACTERS // len(session.archive.tasks), "The model could not summarise this trace."
    samples = [
        _sample(session, candidate, task.spec.name, task.spec.description) for task in session.archive.tasks
    ]
    with session.recorder(session.archive.summary_trace(candidate), candidate.id) as recorder:
        for share in (1, 4, 16):
            prompt = render(
                template("summary"), record="\n\n".join(sample[: room // share] for sample in samples)
            )
            try:
                reply = await recorder.call(
                    session.clients["proposer.model"],
                    Request(messages=(Message(role="user", content=prompt),)),
                )
            except Rejected:
                continue
            text = reply.text
            break
    session.archive.save_summary(candidate, text)


def _sample(session: Session, candidate: Candidate, task: str, description: str) -> str:
    def badness(events: list[Event]) -> tuple[float, str]:
        last = events[-1]
        return (
            session.archive.item_direction.oriented(last.score) if isinstance(last, Scored) else -float("inf")
        ), last.item

    attempts = read_attempts(session.archive.trace(candidate, task)).values()
    ended = sorted((a for a in attempts if any(isinstance(e, Scored | Failed) for e in a)), key=badness)
    chosen = ended[:WORST] + ended[WORST:][-BEST:]
    return "\n\n".join([f"# {description}", *(as_text(events, PASSAGE) for events in chosen)])
