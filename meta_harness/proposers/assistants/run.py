"""One run of a program, from its start until it and all that it started are gone."""

import asyncio
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from subprocess import PIPE
from typing import IO

from meta_harness.archive.trace import whole_requests
from meta_harness.gateway.history import SentHistory, rewritten
from meta_harness.gateway.server import VARIABLES, HttpRequest, HttpResponse, serving
from meta_harness.gateway.service import Gateway
from meta_harness.models.clients import ModelClient
from meta_harness.proposers.assistants.command_server import CommandServer
from meta_harness.proposers.assistants.sandboxing import AssistantSandbox
from meta_harness.proposers.assistants.transcript import ALIAS, MOST_CHARACTERS, Transcript, lines_of
from meta_harness.proposers.base import (
    LIMIT_WARNING,
    Assignment,
    LimitReached,
    is_near_limit,
    refusal,
    require_affordable,
)
from meta_harness.proposers.brief import split_brief
from meta_harness.proposers.commands import ProposerCommands
from meta_harness.records.calls import Reply, Request
from meta_harness.records.errors import Rejected
from meta_harness.records.events import Logged
from meta_harness.records.settings import ProposerSettings
from meta_harness.sandbox.base import Process

POLL_SECONDS = 0.05
LINGER_SECONDS = 3
DRAINING_SECONDS = 30


class Hung(Exception):
    """The program neither printed nor asked for anything."""


class Watchdog:
    """Decides when a program has run for too long."""

    def __init__(self, limits: ProposerSettings) -> None:
        self._limits = limits
        self._began = self._last_activity = time.monotonic()
        self._waiting = 0

    def note_activity(self) -> None:
        self._last_activity = time.monotonic()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """A program that waits for the host has not hung."""
        self._waiting += 1
        try:
            yield
        finally:
            self._waiting -= 1
            self.note_activity()

    async def until_it_ends(self, process: Process, transcript: Transcript) -> int | None:
        """Its exit status, or None if it has said that it is done and still runs."""
        limits, done_at = self._limits, None
        while (status := process.popen.poll()) is None:
            now = time.monotonic()
            done_at = (done_at or now) if transcript.ending else None
            if done_at and now - done_at > LINGER_SECONDS:
                return None
            if transcript.full:
                raise LimitReached(f"the limit of {MOST_CHARACTERS >> 20} MB of output")
            if now - self._began > limits.seconds:
                raise LimitReached(f"proposer.seconds={limits.seconds:g}")
            if not (self._waiting or done_at) and now - self._last_activity > limits.idle_seconds:
                raise Hung(f"it hung, and was stopped after proposer.idle_seconds={limits.idle_seconds:g}")
            await asyncio.sleep(POLL_SECONDS)
        return status


class ProposerGateway(Gateway):
    """The gateway for one iteration: a program's calls are held to the same limits as the built-in agent's."""

    def __init__(self, assignment: Assignment, most: int, watch: Watchdog) -> None:
        assert assignment.meter
        super().__init__(assignment.recorder, assignment.meter, policy="proposer")
        self._assignment = assignment
        self._most = most
        self._taken = 0
        self._watch = watch
        self._history = SentHistory(whole_requests(assignment.earlier_events).values())
        # Calls in flight together could each fit the allowance, and together pass it.
        self._one_at_a_time = asyncio.Lock()
        self._closed = False

    def close(self) -> None:
        """Calls that still wait their turn are not made."""
        self._closed = True

    async def answer(self, http: HttpRequest) -> HttpResponse:
        root = str(self._assignment.workspace.root)
        with self._watch.waiting():
            answer = await super().answer(replace(http, body=http.body.replace(root, ALIAS)))
        return replace(answer, body=answer.body.replace(ALIAS, root))

    async def ask(self, client: ModelClient, request: Request) -> Reply:
        async with self._one_at_a_time:
            if self._closed or self._taken == self._most:
                raise LimitReached(f"proposer.turns={self._most}")
            request = self._with_limit_warning(self._history.restored(request))
            require_affordable(self._assignment, request)
            self._taken += 1
            self._assignment.progress.working(self._assignment.label, self._taken, self._most)
            try:
                return await super().ask(client, request)
            except Rejected as rejection:
                # A program may know how to shorten a conversation. For anything else it would change model.
                if rejection.too_long:
                    raise
                raise refusal(rejection) from None

    def _with_limit_warning(self, request: Request) -> Request:
        late = is_near_limit(self._assignment, request, self._most - self._taken)
        after_tool = request.messages and request.messages[-1].role == "tool"
        if late and after_tool and not self._history.holds(request):
            *before, last = request.messages
            hurried = last.model_copy(update={"content": last.content + LIMIT_WARNING})
            request = rewritten(request, request.system, (*before, hurried))
            self._history.keep(request)
        return request


@dataclass(frozen=True)
class Invocation:
    argv: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict)
    has_instructions: bool = False
    """Whether it reads the part of the brief that never changes from the sandbox's `instructions` file."""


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
        self._commands = ProposerCommands(assignment)
        self._gateway = ProposerGateway(assignment, limits.turns, self._watch)

    async def run(self, invocation: Invocation, reports_ending: bool) -> None:
        """Raises AssistantFailed, LimitReached, or what a model call raised."""
        try:
            failure = self._failure(await self._status(invocation), reports_ending)
        except Hung as hung:
            failure = "" if self._assignment.workspace.draft_folders() else str(hung)
            if not failure:
                self._transcript.write(Logged(name="hung", data={"why": str(hung)}))
                self._assignment.progress.say(f"The proposer's drafts are taken as they stand: {hung}.")
        refused = f"A request was refused. {self._gateway.refusals[0]}" if self._gateway.refusals else ""
        if failure or (refused and not self._assignment.workspace.draft_folders()):
            raise AssistantFailed(f"{failure or 'it wrote no draft.'} {refused}".strip())
        if refused:
            self._assignment.progress.say(refused)

    def _failure(self, status: int | None, reports_ending: bool) -> str:
        if self._commands.is_complete:
            return ""
        ending, words = self._transcript.ending, self._transcript.last_output
        if ending and ending.failure:
            return ending.failure[:1000]
        if status:
            return f"it ended with status {status}: {words or 'it gave no reason.'}"
        return f"it ended without saying that it was done. {words}" if reports_ending and not ending else ""

    async def _status(self, invocation: Invocation) -> int | None:
        sandbox = self._sandbox
        brief = self._assignment.brief
        if invocation.has_instructions:
            instructions, brief = split_brief(brief)
            sandbox.instructions.write_bytes(instructions.encode(errors="replace"))
        sandbox.brief.write_bytes(brief.encode(errors="replace"))
        async with serving(self._gateway) as served:
            with sandbox.brief.open("rb") as stdin:
                env = {**VARIABLES, **invocation.env}
                server = CommandServer(self._assignment, self._commands, sandbox.home, sandbox.read_only)
                process = sandbox.spawn(
                    invocation.argv, env, served.gateway_socket, stdin=stdin, stdout=PIPE, stderr=PIPE
                )
            readers = [
                asyncio.create_task(self._read(process.popen.stdout, self._transcript.take)),
                asyncio.create_task(self._read(process.popen.stderr, self._transcript.take_text)),
            ]
            supervising = asyncio.create_task(self._supervise(process, server))
            try:
                return await served.until(supervising)
            finally:
                self._gateway.close()
                process.kill()
                await asyncio.gather(supervising, return_exceptions=True)
                server.close()
                await self._drain(readers)

    async def _supervise(self, process: Process, server: CommandServer) -> int | None:
        """The program is ended once it has handed in its last draft, or a tried draft meets an outage or a cap."""
        ending = asyncio.create_task(self._watch.until_it_ends(process, self._transcript))
        answering = asyncio.create_task(server.serve(self._watch.waiting))
        try:
            await asyncio.wait([ending, answering], return_when=asyncio.FIRST_COMPLETED)
            if answering.done():
                answering.result()
            return None if self._commands.is_complete else await ending
        finally:
            ending.cancel()
            answering.cancel()
            await asyncio.gather(ending, answering, return_exceptions=True)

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
