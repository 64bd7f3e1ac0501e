"""The commands that write to an existing sweep. The command line, the MCP server and Python call these."""

import shlex
import shutil
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from meta_harness.api.launching.snapshots import Snapshots
from meta_harness.api.this_machine import state
from meta_harness.api.wiring import OpenOptions, open_session, search_on
from meta_harness.archive.files import remove_tree
from meta_harness.archive.reader import Archive
from meta_harness.evaluation.session import Session
from meta_harness.records.candidate import Candidate, Proposal
from meta_harness.records.errors import CapReached, InputError
from meta_harness.records.result import Result
from meta_harness.search.briefing import brief_for
from meta_harness.search.loop import run_search
from meta_harness.search.steps import SearchOver
from meta_harness.tracking.process import tracked
from meta_harness.verdict import conclusion


@dataclass(frozen=True)
class Brief:
    """What an external proposer is told, and the folders that the text refers to."""

    text: str
    workspace: Path
    drafts: Path


@asynccontextmanager
async def _tracked_session(root: Path, options: OpenOptions) -> AsyncIterator[Session]:
    async with open_session(root, options) as session:
        archive = session.archive
        async with tracked(
            archive.root, session.settings.track, state.tracking_lock(archive), options.progress
        ):
            yield session


async def resume(root: Path, options: OpenOptions, note: str | None = None) -> Result | None:
    """Like `run_to_end`, for a sweep that an earlier command started."""
    if changed := state.changed_sources(Archive(root).manifest):
        options.progress.warn(
            f"{changed[0]} has changed since this sweep began, and the sweep goes on with the task as it was. "
            f"To score it on the changed task: meta-harness rescore {shlex.quote(str(root))} TASK --out NEW"
        )
    return await run_to_end(root, options, note)


async def run_to_end(root: Path, options: OpenOptions, note: str | None = None) -> Result | None:
    """Run a sweep to its end from wherever it stands. Return None if it has no verdict to give yet."""
    async with _tracked_session(root, options) as session:
        if note:
            session.archive.add_advice(note)
        if session.archive.manifest.command == "run":
            return await run_search(search_on(session))
        if session.archive.manifest.command == "transfer":
            return await conclusion.standing_result(session) or await conclusion.verify_given(session)
        await _score_unscored(session)
        return None


async def score_without_searching(root: Path, options: OpenOptions) -> None:
    async with _tracked_session(root, options) as session:
        await _score_unscored(session)


async def _score_unscored(session: Session) -> None:
    try:
        await search_on(session).score_unscored()
    except CapReached as cap:
        session.progress.say(f"{cap} cut the scoring short. `resume` with a higher cap completes it.")


def _require_external(root: Path) -> None:
    if not Archive(root).manifest.takes_proposals:
        raise InputError(
            f"{root} does not take proposals from outside. Start one with `run ... proposer=external`."
        )


def _search_is_over(reason: Exception) -> InputError:
    return InputError(f"The search has reached {reason}. `finish` it, or add a higher value to this command.")


async def ask(root: Path, options: OpenOptions) -> Brief:
    """Begin an iteration for an external proposer."""
    _require_external(root)
    async with _tracked_session(root, options) as session:
        search = search_on(session)
        try:
            iteration = await search.ask()
        except (SearchOver, CapReached) as reason:
            raise _search_is_over(reason) from None
        state.link_workspace(session.archive)
        # The stored brief names no path of this machine, but a proposer outside has to be told them.
        workspace = search.workspace
        text = brief_for(session.archive, iteration.start, str(workspace.root), f"{own_command()} try")
        return Brief(text, workspace.root, workspace.drafts)


def own_command() -> str:
    """Return what runs this installation from a shell."""
    if shutil.which("meta-harness") == str(Path(sys.executable).with_name("meta-harness")):
        return "meta-harness"
    return f"{shlex.quote(sys.executable)} -m meta_harness"


async def tell(root: Path, harnesses: Sequence[Path | Proposal], options: OpenOptions) -> list[Candidate]:
    """Score an external proposer's harnesses. If it names none, those are the workspace's drafts."""
    _require_external(root)
    async with _tracked_session(root, options) as session:
        search, archive = search_on(session), session.archive
        drafts, harnesses = search.workspace.drafts, harnesses or search.workspace.draft_folders()
        if not harnesses:
            raise InputError(f"There are no drafts in {drafts}. Write some there, or name their folders.")
        if missing := [each for each in harnesses if isinstance(each, Path) and not each.is_dir()]:
            raise InputError(f"There is no harness folder at {missing[0]}.")
        origins = list(map(Path, state.state_of(archive.manifest).hide))
        snapshots = Snapshots(session.settings, archive.tasks, origins)
        proposals = [_without_leaks(harness, snapshots) for harness in harnesses]
        earlier_count = len(archive.candidates())
        try:
            await search.tell(proposals)
        except CapReached as cap:
            if len(archive.candidates()) == earlier_count:
                raise _search_is_over(cap) from None
            options.progress.say(
                f"{cap} cut the scoring short. `finish` the sweep, or `resume` with a higher cap."
            )
        finally:
            if len(archive.candidates()) > earlier_count:
                _remove_archived_drafts(drafts, harnesses, proposals)
        return archive.candidates()[earlier_count:]


def _remove_archived_drafts(
    drafts: Path, sources: Sequence[Path | Proposal], proposals: Sequence[Proposal]
) -> None:
    """A draft that was refused stays, because the archive does not hold its files."""
    for source, proposal in zip(sources, proposals, strict=True):
        if isinstance(source, Path) and source.resolve().parent == drafts.resolve() and not proposal.problem:
            remove_tree(source)


def _without_leaks(source: Path | Proposal, snapshots: Snapshots) -> Proposal:
    problem = snapshots.leak_in(proposal := snapshots.take(source))
    return replace(proposal, files={}, hypothesis="", problem=problem) if problem else proposal


async def finish(root: Path, options: OpenOptions) -> Result:
    """End the search where it stands."""
    async with _tracked_session(root, options) as session:
        search = search_on(session)
        result = await search.finish_early()
        remove_tree(search.workspace.view)
        return result
