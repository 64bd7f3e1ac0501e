"""One run of a program, from its start until it and all that it started are gone."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from subprocess import PIPE
from typing import IO

from meta_harness.gateway.server import VARIABLES, serving
from meta_harness.proposers.assistants.gateway import ProposerGateway
from meta_harness.proposers.assistants.pipes import lines_of
from meta_harness.proposers.assistants.sandboxing import AssistantSandbox
from meta_harness.proposers.assistants.transcript import Transcript
from meta_harness.proposers.assistants.tries import TryServer
from meta_harness.proposers.assistants.watch import Hung, Watchdog
from meta_harness.proposers.base import Assignment
from meta_harness.records.events import Logged
from meta_harness.records.settings import ProposerSettings
from meta_harness.sandbox.base import Process

DRAINING_SECONDS = 30


@dataclass(frozen=True)
class Invocation:
    argv: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict)


class AssistantFailed(Exception):
    """The program did not do its work, whatever its exit status says."""


class AssistantRun:
    def __init__(
        self,
        assignment: Assignment,
        limits: ProposerSettings,
        sandbox: AssistantSandbox,
        transcript: Transcript,
    ) -> None:
        self._assignment = assignment
        self._sandbox = sandbox
        self._transcript = transcript
        self._watch = Watchdog(limits)
        self._gateway = ProposerGateway(assignment, limits.turns, self._watch)

    async def run(self, invocation: Invocation, reports_ending: bool) -> None:
        """Raises Failure, LimitReached, or what a model call raised."""
        try:
            failure = self._failure(await self._status(invocation), reports_ending)
        except Hung as hung:
            failure = "" if self._assignment.workspace.draft_folders() else str(hung)
            if not failure:
                self._transcript.write(Logged(name="hung", data={"why": str(hung)}))
                self._assignment.progress.say(f"The proposer's drafts are taken as they stand: {hung}.")
        refusal = "".join(f"A request was refused. {why}" for why in self._gateway.refusals[:1])
        if failure or (refusal and not self._assignment.workspace.draft_folders()):
            raise AssistantFailed(f"{failure or 'it wrote no draft.'} {refusal}".strip())
        if refusal:
            self._assignment.progress.say(refusal)

    def _failure(self, status: int | None, reports_ending: bool) -> str:
        ending, words = self._transcript.ending, self._transcript.last_output
        if ending and ending.failure:
            return ending.failure[:1000]
        if status:
            return f"it ended with status {status}: {words or 'it gave no reason.'}"
        return f"it ended without saying that it was done. {words}" if reports_ending and not ending else ""

    async def _status(self, invocation: Invocation) -> int | None:
        sandbox = self._sandbox
        sandbox.brief.write_bytes(self._assignment.brief.encode(errors="replace"))
        async with serving(self._gateway) as served:
            with sandbox.brief.open("rb") as stdin:
                env = {**VARIABLES, **invocation.env}
                tries = TryServer(self._assignment, sandbox.home, sandbox.read_only)
                process = sandbox.spawn(
                    invocation.argv, env, served.gateway_socket, stdin=stdin, stdout=PIPE, stderr=PIPE
                )
            readers = [
                asyncio.create_task(self._read(process.popen.stdout, self._transcript.take)),
                asyncio.create_task(self._read(process.popen.stderr, self._transcript.take_text)),
            ]
            supervising = asyncio.create_task(self._supervise(process, tries))
            try:
                return await served.until(supervising)
            finally:
                self._gateway.close()
                process.kill()
                await asyncio.gather(supervising, return_exceptions=True)
                tries.close()
                await self._drain(readers)

    async def _supervise(self, process: Process, tries: TryServer) -> int | None:
        """An outage or a cap that a tried draft meets ends the program too."""
        ending = asyncio.create_task(self._watch.until_it_ends(process, self._transcript))
        trying = asyncio.create_task(tries.serve(self._watch.waiting))
        try:
            await asyncio.wait([ending, trying], return_when=asyncio.FIRST_COMPLETED)
            if trying.done():
                trying.result()
            return await ending
        finally:
            ending.cancel()
            trying.cancel()
            await asyncio.gather(ending, trying, return_exceptions=True)

    async def _read(self, pipe: IO[bytes] | None, take: Callable[[str], None]) -> None:
        assert pipe
        async for line in lines_of(pipe):
            self._watch.note_activity()
            if not self._transcript.full:
                take(line)

    async def _drain(self, readers: list[asyncio.Task[None]]) -> None:
        """Its last line may still be in the pipe. Only a process that escaped could hold that open."""
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*readers), DRAINING_SECONDS)
