"""Tries one model with a small real request, and with a tool if its role uses tools."""

import random

from meta_harness.api import wiring
from meta_harness.models.clients import ModelCall, ModelClient
from meta_harness.models.ledger import Ledger
from meta_harness.models.meter import PROBE, MeteredClient
from meta_harness.records.calls import Message, Reply, Request, ToolSpec, in_words
from meta_harness.records.errors import CapReached, InputError, MetaHarnessError, Rejected
from meta_harness.records.settings import Budget, ModelSettings, role_of

TOOL = ToolSpec(
    name="look_up_word",
    description="Returns the word with a given number.",
    parameters={"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]},
)
QUESTION = Message(role="user", content="Use the tool to look up word number 7. Then answer with that word.")


class ToolIgnored(InputError):
    """The request was accepted, but the model did not call the tool."""


async def try_calls(key: str, model: ModelSettings, budget: Budget, *, with_tools: bool) -> str:
    """`key` is the model's setting, such as `proposer.model`. Raises InputError if no call can be made."""
    provider, ledger = wiring.build_provider(model), Ledger(budget, {}, 0, lambda total: None)
    client = MeteredClient(provider, model, role_of(key), ledger, lambda event: None)
    try:
        reply = await (_use_tool(client) if with_tools else _send(client, PROBE))
    except Rejected as rejection:
        raise MetaHarnessError(f"{key} {model.name} refused a small request: {rejection}") from None
    except CapReached as cap:
        raise InputError(f"{cap} leaves no room to try {key}. Raise it.") from None
    finally:
        await provider.close()
    did = "called a tool and answered" if with_tools else "answered"
    return f"{model.name} {did} {reply.text[:60]!r}, for {in_words(ledger.total)}."


async def _use_tool(client: ModelClient) -> Reply:
    """The second call matters as much as the first, since it has to send the model's reasoning back."""
    first = await _send(client, Request(messages=(QUESTION,), tools=(TOOL,)))
    if not first.tool_calls:
        raise ToolIgnored(
            f"{client.settings.name} was asked to call a tool, and answered {first.text[:100]!r}. Choose a model "
            "that can use tools, or turn them on at its server."
        )
    results = [Message(role="tool", content="apple", tool_call_id=call.id) for call in first.tool_calls]
    return await _send(client, Request(messages=(QUESTION, first.message, *results), tools=(TOOL,)))


async def _send(client: ModelClient, request: Request) -> Reply:
    return (await client.send(ModelCall(random.randbytes(12).hex(), request, lambda event: None))).reply
