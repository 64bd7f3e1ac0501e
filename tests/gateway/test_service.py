"""What the gateway sends on and what it refuses, in this process, with the real SDKs behind it."""

import asyncio
import json
from contextlib import closing

import pytest

from meta_harness.archive.reply_cache import Recording
from meta_harness.archive.trace import TraceWriter
from meta_harness.gateway.server import HttpRequest
from meta_harness.gateway.service import Gateway
from meta_harness.models.anthropic import Anthropic
from meta_harness.models.ledger import Ledger
from meta_harness.models.meter import MeteredClient
from meta_harness.models.openai import OpenAI
from meta_harness.models.recorder import CallRecorder, CallStore
from meta_harness.records.calls import Message, Request
from meta_harness.records.settings import Budget, ModelSettings, Price

MESSAGES, CHAT, RESPONSES = "/v1/messages", "/v1/chat/completions", "/v1/responses"
TURNS = [{"role": "user", "content": "Hi"}]
FILE = {"type": "base64", "media_type": "application/pdf", "data": ""}


def with_client(lab, path, work):
    """Run `work(recorder, client)` with a client of the provider that serves the path."""
    kind, provider_class = ("anthropic", Anthropic) if path == MESSAGES else ("openai", OpenAI)
    price = Price(input=1, output=1)
    settings = ModelSettings(kind=kind, name="frozen", max_tokens=3000, api="responses", price=price)

    async def main():
        provider, ledger = provider_class(settings), Ledger(Budget(), {}, 0, lambda total: None)
        with closing(TraceWriter(lab.folder / "trace.jsonl")) as trace:
            recorder = CallRecorder(CallStore(Recording()), trace, None, "item", 0)
            try:
                return await work(
                    recorder, MeteredClient(provider, settings, "harness", ledger, recorder.write)
                )
            finally:
                await provider.close()

    return asyncio.run(main())


def post(lab, path, policy="harness", **body):
    request = HttpRequest("POST", path, json.dumps({"model": "frozen", **body}))
    return with_client(
        lab, path, lambda recorder, client: Gateway(recorder, client, policy=policy).answer(request)
    )


def sent_on(lab, path, **body):
    response = post(lab, path, **body)
    assert response.status == 200, response.body
    return lab.provider.seen[-1].body


def test_the_provider_is_told_to_store_nothing(lab):
    own = Request(messages=(Message(role="user", content="Hi"),))
    with_client(lab, RESPONSES, lambda recorder, client: recorder.call(client, own))

    assert lab.provider.seen[0].body["store"] is False
    assert sent_on(lab, RESPONSES, input="Hi")["store"] is False
    assert sent_on(lab, RESPONSES, input="Hi", store=True)["store"] is False
    assert "store" not in sent_on(lab, CHAT, messages=TURNS, store=True)


def test_the_sweeps_model_answers_with_the_length_that_was_reserved(lab):
    body = sent_on(lab, CHAT, messages=TURNS, model="dearer", max_completion_tokens=7, temperature=0.25)

    assert body == {"model": "frozen", "messages": TURNS, "max_tokens": 7, "temperature": 0.25}


def test_a_proposers_thinking_stays_under_its_ceiling(lab):
    thinking = {"type": "enabled", "budget_tokens": 8000}

    body = sent_on(lab, MESSAGES, policy="proposer", messages=TURNS, max_tokens=9000, thinking=thinking)

    assert (body["max_tokens"], body["thinking"]["budget_tokens"]) == (3000, 1500)


def test_the_dearer_one_hour_cache_is_never_asked_for(lab):
    mark = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    turns = [{"role": "user", "content": [{"type": "text", "text": "Hi", **mark}]}]
    tools = [{"name": "look", "input_schema": {"type": "object"}, **mark}]

    body = json.dumps(sent_on(lab, MESSAGES, messages=turns, tools=tools, **mark))

    assert body.count("ephemeral") == 3 and "ttl" not in body


def turn(part):
    return [{"role": "user", "content": [part]}]


@pytest.mark.parametrize(
    ("path", "body", "reason"),
    [
        (MESSAGES, {"messages": turn({"type": "document", "source": FILE})}, "PDF"),
        (MESSAGES, {"messages": turn({"type": "container_upload"})}, "content block"),
        (
            MESSAGES,
            {"messages": TURNS, "context_management": {"edits": [{"type": "compact"}]}},
            "context edit",
        ),
        (CHAT, {"messages": TURNS, "n": 129}, "from 1 to 128"),
        (CHAT, {"messages": TURNS, "tools": [{"type": "web_search"}]}, "provider-side tool"),
        (CHAT, {"messages": [{"role": "assistant", "audio": {"id": "a"}}]}, "`audio`"),
        (RESPONSES, {"input": "Hi", "tool_choice": {"type": "web_search"}}, "provider-side tool"),
        (RESPONSES, {"input": "Hi", "tools": [{"type": "shell", "environment": {}}]}, "provider-side tool"),
        (RESPONSES, {"input": turn({"type": "input_image", "image_url": "data:", "file_id": "f"})}, "fetch"),
    ],
)
def test_what_the_meter_cannot_bound_is_refused_and_not_sent(lab, path, body, reason):
    response = post(lab, path, **body)

    assert response.status == 400 and reason in response.body
    assert not lab.provider.seen
