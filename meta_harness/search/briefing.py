"""Gets one iteration ready for the proposer."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from meta_harness.archive.reader import Archive
from meta_harness.archive.trace import read_events
from meta_harness.evaluation import plan
from meta_harness.evaluation.session import Session
from meta_harness.proposers.base import Assignment
from meta_harness.proposers.brief import write_brief
from meta_harness.proposers.workspace import Workspace
from meta_harness.search.summaries import write_summaries
from meta_harness.search.trying import try_draft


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
