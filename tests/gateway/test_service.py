"""What the gateway sends on and what it refuses, in this process, with the real SDKs behind it."""

import asyncio
import json
from contextlib import closing

import pytest

from meta_harness.archive.reply_cache import Recording
from meta_harness.archive.trace import TraceWriter, read_events, whole_requests
from meta_harness.gateway import variation
from meta_harness.gateway.history import SentHistory
from meta_harness.gateway.server import HttpRequest
from meta_harness.gateway.service import Gateway
from meta_harness.models.anthropic import Anthropic
from meta_harness.models.ledger import Ledger
from meta_harness.models.meter import MeteredClient
from meta_harness.models.openai import OpenAI
from meta_harness.models.recorder import CallRecorder, CallStore
from meta_harness.records.calls import Message, Request
from meta_harness.records.errors import InputError
from meta_harness.records.settings import Budget, ModelSettings, Price

pytestmark = pytest.mark.quick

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


def post_text(lab, path, text, policy="harness", **options):
    def answer(recorder, client):
        return Gateway(recorder, client, policy=policy, **options).answer(HttpRequest("POST", path, text))

    return with_client(lab, path, answer)


def post(lab, path, policy="harness", history=None, **body):
    return post_text(lab, path, json.dumps({"model": "frozen", **body}), policy, history=history)


def recorded_requests(lab):
    """By the key of each call."""
    return whole_requests(list(read_events(lab.folder / "trace.jsonl")))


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


def test_nor_is_a_longer_or_a_dearer_cache_of_openais(lab):
    marked = turn({"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral", "ttl": "1h"}})

    body = sent_on(lab, CHAT, messages=marked, prompt_cache_options={"mode": "explicit", "ttl": "24h"})

    assert body["prompt_cache_options"] == {"mode": "explicit"}
    assert body["messages"][0]["content"][0]["cache_control"] == {"type": "ephemeral"}


def test_a_proposer_may_not_name_another_model(lab):
    response = post(lab, MESSAGES, policy="proposer", model="dearer", messages=TURNS)

    assert response.status == 400 and "the proposer's model is 'frozen'" in response.body
    assert not lab.provider.seen


def test_a_schema_in_another_order_makes_another_call(lab):
    for names in ("ab", "ba"):
        schema = {"type": "object", "properties": {name: {} for name in names}}
        sent_on(
            lab,
            CHAT,
            messages=TURNS,
            response_format={"type": "json_schema", "json_schema": {"schema": schema}},
        )

    assert len({request.wire.hash for request in recorded_requests(lab).values()}) == 2


def test_a_conversation_that_is_repeated_goes_on_as_the_provider_first_saw_it(lab):
    def conversation(result):
        use = {"type": "tool_use", "id": "call", "name": "run", "input": {}}
        answer = {"type": "tool_result", "tool_use_id": "call", "content": result}
        return [*TURNS, {"role": "assistant", "content": [use]}, *turn(answer)]

    sent_on(lab, MESSAGES, messages=conversation("passed in 0.12s"))
    history = SentHistory(recorded_requests(lab).values(), variation.RESUMED_ITEM)

    body = sent_on(lab, MESSAGES, history=history, messages=conversation("passed in 1.5s"))

    assert body["messages"] == conversation("passed in 0.12s")


def test_a_number_that_no_trace_could_hold_is_refused(lab):
    response = post_text(lab, CHAT, f'{{"messages": {json.dumps(TURNS)}, "metadata": {{"size": 1e999}}}}')

    assert response.status == 400 and "malformed" in response.body


def test_a_starting_harness_that_the_settings_cannot_serve_stops_the_sweep(lab):
    text = json.dumps({"model": "any", "input": "Hi"})

    assert post_text(lab, "/v1/embeddings", text).status == 400
    with pytest.raises(InputError, match="no embedding model"):
        post_text(lab, "/v1/embeddings", text, starting=True)


def test_a_model_with_no_wire_format_is_not_asked_for_several_answers(lab, monkeypatch):
    monkeypatch.setattr("meta_harness.gateway.service.wire_formats", lambda settings: ())

    assert "gives one plain answer" in post(lab, CHAT, messages=TURNS, n=2).body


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
        (CHAT, {"messages": TURNS, "not_yet_invented": True}, "escape the meter"),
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
