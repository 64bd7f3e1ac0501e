"""Any program that reads a brief and writes drafts."""

from collections.abc import Iterator

from meta_harness.proposers.assistants.base import Assistant
from meta_harness.proposers.assistants.run import Invocation
from meta_harness.proposers.assistants.sandboxing import AssistantSandbox
from meta_harness.proposers.assistants.transcript import Ending
from meta_harness.records.base import Json
from meta_harness.records.events import Event, Logged


class Command(Assistant):
    title = "The proposer's command"
    reports_ending = False

    async def invocation(self, sandbox: AssistantSandbox) -> Invocation:
        values = {"brief": str(sandbox.brief), "model": self.model.name}
        argv = sandbox.install.argv
        for name, value in values.items():
            argv = tuple(word.replace(f"{{{name}}}", value) for word in argv)
        return Invocation(argv, {f"META_HARNESS_{name.upper()}": value for name, value in values.items()})

    async def version(self, sandbox: AssistantSandbox) -> str:
        """An unknown program is not asked for its version, since any flag might start its work."""
        return ""

    def read(self, event: Json) -> Iterator[Event | Ending]:
        yield Logged(name=str(event.get("type") or event.get("event") or "event")[:80], data=event)
