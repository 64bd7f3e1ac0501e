"""What every outside program has in common as a proposer. A subclass says how to start it and read it."""

import shlex
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from meta_harness.models.services import SERVICES, wire_formats
from meta_harness.proposers.assistants.run import AssistantFailed, AssistantRun, Invocation
from meta_harness.proposers.assistants.sandboxing import AssistantSandbox, Install, locate
from meta_harness.proposers.assistants.transcript import Ending, Transcript
from meta_harness.proposers.base import Assignment, until_limit
from meta_harness.proposers.brief import TRY_SCRIPT
from meta_harness.records.base import Json
from meta_harness.records.calls import WireFormat
from meta_harness.records.candidate import Proposal
from meta_harness.records.errors import InputError, MetaHarnessError
from meta_harness.records.events import Event, Logged
from meta_harness.records.settings import Settings
from meta_harness.workers.executor import SandboxConfig


class Assistant(ABC):
    title: str
    default_command = ""
    package = ""
    """Its name on npm."""
    wire_format: WireFormat | None = None
    """The only format that it speaks."""
    reports_ending = True
    try_command = TRY_SCRIPT

    def __init__(self, settings: Settings) -> None:
        assert settings.proposer.model
        self.settings = settings.proposer
        self.model = settings.proposer.model

    @abstractmethod
    async def invocation(self, sandbox: AssistantSandbox) -> Invocation:
        """The brief arrives on its standard input."""

    @abstractmethod
    def read(self, event: Json) -> Iterator[Event | Ending]:
        """What one line of its event stream says."""

    async def version(self, sandbox: AssistantSandbox) -> str:
        return (await sandbox.output_of("--version")).strip()[:200]

    def check(self, starting: Sequence[Proposal]) -> None:
        self._install(())

    async def try_out(self, sandbox_config: SandboxConfig) -> str:
        """Start it in the sandbox, without a call."""
        with tempfile.TemporaryDirectory(dir=sandbox_config.scratch) as folder:
            sandbox = AssistantSandbox(sandbox_config, self._install(sandbox_config.hide), Path(folder), ())
            version = await self.version(sandbox)
        return f"{version} starts in the sandbox." if version else f"{sandbox.install.argv[0]} is there."

    def _install(self, private: Sequence[Path]) -> Install:
        kind = self.settings.kind
        if sys.platform != "linux":
            raise InputError(
                f"proposer={kind} needs Linux, where a sandbox can reach the gateway. Use proposer=agent."
            )
        if self.wire_format and self.wire_format not in wire_formats(self.model):
            able = " or ".join(
                name for name, service in SERVICES.items() if self.wire_format in service.formats
            )
            raise InputError(f"proposer={kind} needs proposer.model={able}, not {self.model.kind}.")
        try:
            words = shlex.split(self.settings.command or self.default_command)
        except ValueError as error:
            raise InputError(f"proposer.command cannot be read: {error}.") from None
        if not words:
            raise InputError(
                f"proposer={kind} needs a program, such as proposer.command='python propose.py'."
            )
        installing = f"Install it with `npm install -g {self.package}`, or give" if self.package else "Give"
        return locate(words, self.settings.read, private, f"{installing} its path as proposer.command.")

    async def propose(self, assignment: Assignment) -> None:
        sandbox_config, workspace = assignment.sandbox_config, assignment.workspace
        transcript = Transcript(assignment, self.read)
        install = self._install(sandbox_config.hide)
        sandbox = AssistantSandbox(sandbox_config, install, workspace.root, workspace.writable)
        with closing(sandbox), until_limit(assignment):
            version = await self.version(sandbox)
            transcript.write(
                Logged(name="program", data={"proposer": self.settings.kind, "version": version})
            )
            assistant_run = AssistantRun(assignment, self.settings, sandbox, transcript)
            try:
                await assistant_run.run(await self.invocation(sandbox), self.reports_ending)
            except AssistantFailed as failure:
                self._fail(assignment, transcript, str(failure).replace(str(workspace.root), "."))

    def _fail(self, assignment: Assignment, transcript: Transcript, why: str) -> None:
        """A resume repeats the model's replies. A failure that they cause must not block the sweep for good."""
        again = any(
            isinstance(e, Logged) and (e.name, e.data) == ("failed", {"why": why})
            for e in assignment.earlier_events
        )
        transcript.write(Logged(name="failed", data={"why": why}))
        if not (again and assignment.recorder.used.calls):
            raise MetaHarnessError(
                f"{self.title} failed in iteration {assignment.iteration}: {why}\n"
                f"No draft was taken. `meta-harness trace SWEEP proposer {assignment.iteration}` shows what it did."
            )
        assignment.progress.say(
            f"{self.title} failed in the same way again; its drafts are taken as they stand."
        )
