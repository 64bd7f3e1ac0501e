"""What can be done to an existing sweep that needs its writer."""

import shlex
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from meta_harness.api import machine, places, task_sources
from meta_harness.api.snapshots import Snapshots
from meta_harness.api.wiring import OpenOptions, open_session, search_on
from meta_harness.archive import standings
from meta_harness.archive.files import remove_tree
from meta_harness.archive.proposals import read_proposal
from meta_harness.archive.reader import Archive
from meta_harness.evaluation.session import Session
from meta_harness.proposers.workspace import Workspace
from meta_harness.records.candidate import Candidate, Proposal
from meta_harness.records.errors import CapReached, InputError
from meta_harness.records.result import Result
from meta_harness.search import tryout
from meta_harness.search.asking import brief_for
from meta_harness.verdict import conclusion, reserve
from meta_harness.verdict.regrading import regrade_if_outdated


async def resume(root: Path, options: OpenOptions, note: str | None = None) -> Result | None:
    """Like `carry_on`, for a sweep that an earlier command started."""
    if changed := task_sources.changed_since_start(Archive(root).manifest):
        options.progress.warn(
            f"{changed[0]} has changed since this sweep began, and the sweep goes on with the task as it was. "
            f"To score it on the changed task: meta-harness rescore {shlex.quote(str(root))} TASK --out NEW"
        )
    return await carry_on(root, options, note)


async def carry_on(root: Path, options: OpenOptions, note: str | None = None) -> Result | None:
    """Runs a sweep to its end from wherever it stands. None for one that has no verdict to give yet."""
    async with open_session(root, options) as session:
        if note:
            session.archive.add_advice(note)
        if session.archive.manifest.command == "run":
            return await search_on(session).run()
        if session.archive.manifest.command == "transfer":
            return await conclusion.standing_result(session) or await conclusion.verify_given(session)
        await _score_waiting(session)
        return None


async def score_without_searching(root: Path, options: OpenOptions) -> None:
    async with open_session(root, options) as session:
        await _score_waiting(session)


async def _score_waiting(session: Session) -> None:
    if any(candidate.status == "incomplete" for candidate in session.archive.candidates()):
        await regrade_if_outdated(session)
    try:
        async with session.spending():
            await search_on(session).score_waiting()
    except CapReached as cap:
        session.progress.say(f"{cap} cut the scoring short. `resume` with a higher cap completes it.")


def _require_external(root: Path) -> None:
    if not Archive(root).manifest.takes_proposals:
        raise InputError(
            f"{root} does not take proposals from outside. Start one with `run ... proposer=external`."
        )


def _no_room(limit: str) -> InputError:
    return InputError(f"The search has reached {limit}. `finish` it, or add a higher value to this command.")


async def ask(root: Path, options: OpenOptions) -> tuple[str, Path]:
    """The brief, and the workspace that it refers to."""
    _require_external(root)
    async with open_session(root, options) as session:
        await regrade_if_outdated(session)
        try:
            async with session.spending(time_share=reserve.SEARCH_TIME):
                search = search_on(session)
                await search.score_waiting()
                standings.require_baseline(session.archive)
                if reason := standings.reason_to_stop(session.archive) or reserve.cap_before_next_iteration(
                    session
                ):
                    raise _no_room(reason)
                places.link_workspace(session.archive)
                await search.ask()
                # The stored brief names no path of this machine, but someone outside has to be told them.
                workspace = places.outside_workspace(session.archive)
                return brief_for(session.archive, str(workspace), f"{_command()} try"), workspace
        except CapReached as cap:
            raise _no_room(str(cap)) from None


def _command() -> str:
    beside = Path(sys.executable).with_name("meta-harness")
    return (
        "meta-harness" if shutil.which("meta-harness") == str(beside) else f"{sys.executable} -m meta_harness"
    )


async def tell(root: Path, folders: Sequence[Path], options: OpenOptions) -> list[Candidate]:
    """With no folders, takes the workspace's drafts."""
    _require_external(root)
    async with open_session(root, options) as session:
        workspace = Workspace(session.archive, places.outside_workspace(session.archive))
        drafts, folders = workspace.drafts, folders or workspace.draft_folders()
        if not folders:
            raise InputError(f"There are no drafts in {drafts}. Write some there, or name their folders.")
        if missing := [folder for folder in folders if not folder.is_dir()]:
            raise InputError(f"There is no harness folder at {missing[0]}.")
        origins = list(map(Path, machine.known_about(session.archive.manifest).hide))
        snapshots = Snapshots(session.settings, session.archive.tasks, origins)
        proposals = [_without_leaks(folder, snapshots) for folder in folders]
        await regrade_if_outdated(session)
        await conclusion.complete_interrupted(session)
        search, before = search_on(session), len(session.archive.candidates())
        try:
            async with session.spending(time_share=reserve.SEARCH_TIME):
                await search.score_waiting()
                standings.require_baseline(session.archive)
                await search.tell(proposals)
        except CapReached as cap:
            if len(session.archive.candidates()) == before:
                raise _no_room(str(cap)) from None
            options.progress.say(
                f"{cap} cut the scoring short. `finish` the sweep, or `resume` with a higher cap."
            )
        finally:
            # Only drafts that the archive now holds whole are removed.
            for folder, proposal, _ in zip(
                folders, proposals, session.archive.candidates()[before:], strict=False
            ):
                if folder.resolve().parent == drafts.resolve() and not proposal.problem:
                    remove_tree(folder)
        return session.archive.candidates()[before:]


def _without_leaks(folder: Path, snapshots: Snapshots) -> Proposal:
    problem = snapshots.leak_in(proposal := snapshots.take(folder))
    return replace(proposal, files={}, hypothesis="", problem=problem) if problem else proposal


async def try_draft(folder: Path, items: int, options: OpenOptions) -> str:
    if not folder.is_dir():
        raise InputError(f"There is no harness folder at {folder}.")
    async with (
        open_session(places.sweep_of_workspace(folder), options) as session,
        session.spending(reserve.for_verdict(session)),
    ):
        return f"# {folder.name}\n{await tryout.try_draft(session, read_proposal(folder), items)}"


async def finish(root: Path, options: OpenOptions) -> Result:
    """Ends the search where it stands."""
    async with open_session(root, options) as session:
        if not (result := await conclusion.standing_result(session)):
            with suppress(CapReached):  # Any starting harness may turn out to be the baseline.
                async with session.spending():
                    await search_on(session).score_waiting(only_starting=True)
            result = await conclusion.conclude(session, "`finish`")
        remove_tree(places.outside_workspace(session.archive) / "archive")
        return result
