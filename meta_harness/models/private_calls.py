"""The calls of a judge or a simulated user, which are kept out of every candidate's trace."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from meta_harness.models.clients import ModelCall, ModelClient, ModelClients
from meta_harness.models.recorder import CallStore
from meta_harness.records.events import Replied

TRIES = 3
"""How often one run asks for a reply that it can use."""


@dataclass(frozen=True)
class PrivateCalls:
    """Candidates that cause the same request share its reply, and no proposer reads what was asked."""

    calls: CallStore
    clients: ModelClients[ModelClient]
    trace: Callable[[str], Path]
    """Gives the file for the calls on the task of this name."""


class CountingClient:
    """Counts the calls that got as far as the model, and were not answered from the record.

    Only those count as tries. So a resume gets new tries, and a replay ends where the run did.
    """

    def __init__(self, client: ModelClient) -> None:
        self.settings = client.settings
        self.identity = client.identity
        self.sent = 0
        self._client = client

    async def send(self, call: ModelCall) -> Replied:
        self.sent += 1
        return await self._client.send(call)
