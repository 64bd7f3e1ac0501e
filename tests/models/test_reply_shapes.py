"""Requests and replies that only some providers have, through the real SDKs."""

import json

import pytest

from meta_harness.records.calls import Message, ToolSpec
from meta_harness.records.errors import Rejected
from tests.support import errors, wire
from tests.support.provider import Refuse, Say

TOOL = ToolSpec(name="look", parameters={"type": "object"})
EXAMPLES = "".join(f"example number {n}\n" for n in range(500))
STREAMED = 30_000


@pytest.mark.parametrize("host", ["anthropic", "bedrock", "vertex", "claude on azure"])
def test_an_error_in_a_stream_has_its_own_meaning_and_costs_what_was_used(connect, provider, host):
    busy, invalid = (
        ("throttlingException", "validationException")
        if host == "bedrock"
        else ("overloaded_error", "invalid_request_error")
    )
    replies = iter([Say("half", error={"type": busy, "message": "Busy"})])
    model = connect(host).answers(lambda seen: next(replies, "whole"))

    assert model.ask("Which?", max_tokens=STREAMED).text == "whole"
    assert provider.seen[0].body["stream"]
    assert model.ledger.total.calls == 2 and model.ledger.total.tokens < 20

    model.answers(
        lambda seen: Say("x", error={"type": invalid, "message": "No"}) if "this" in seen.last else "OK"
    )
    with pytest.raises(Rejected):
        model.ask("this", max_tokens=STREAMED)


@pytest.mark.parametrize("host", ["anthropic", "bedrock"])
def test_a_proxys_page_in_place_of_a_stream_is_retried(connect, host):
    replies = iter([Refuse(200, body="<html>Please sign in to the network.</html>")])

    assert (
        connect(host).answers(lambda seen: next(replies, "red")).ask("Which?", max_tokens=STREAMED).text
        == "red"
    )


def test_tool_calls_that_broke_their_schema_are_not_run(connect):
    reply = (
        connect("anthropic").answers(Say(calls=[("look", {})], stop="schema_enforcement_failed")).ask("Look.")
    )

    assert (reply.tool_calls, reply.blocks, reply.stop_reason) == ((), (), "schema_enforcement_failed")


def test_a_stated_cost_is_used_for_a_reply_and_for_a_late_failure(connect):
    def fail(body):
        body["choices"][0] |= {
            "finish_reason": "error",
            "error": {"code": 502, "message": "Provider hung up"},
        }

    def with_own_key(body):
        body["usage"] |= {"is_byok": True, "cost_details": {"upstream_inference_cost": 0.5}}

    replies = iter([Say("re", edit=fail), Say("red"), Say("red", edit=with_own_key)])
    model = connect("openrouter").answers(lambda seen: next(replies))

    model.ask("Which?")
    assert model.ledger.total.usd == 2 * 0.00125
    model.ask("Which?")
    assert model.ledger.total.usd == 3 * 0.00125 + 0.5


def test_phases_go_back_unless_the_harness_has_changed_the_text(connect, provider):
    model = connect("openai").answers(Say("red", commentary="Let me see. "))

    reply = model.ask("Which?")
    model.ask("Which?", reply.message, "Sure?")
    model.ask("Which?", reply.message.model_copy(update={"content": "blue"}), "Sure?")

    kept, changed = (
        [(m["content"], m.get("phase")) for m in seen.messages[1:-1]] for seen in provider.seen[-2:]
    )
    assert reply.text == "red"
    assert kept == [("Let me see. ", "commentary"), ("red", "final_answer")]
    assert changed == [("blue", None)]


@pytest.mark.parametrize(
    ("host", "say"),
    [
        ("mistral", Say("re", stop="model_length")),
        ("gemini", Say(edit=lambda body: body.update(choices=[{"finish_reason": "length"}]))),
        *(
            (
                "openai",
                Say(
                    "re",
                    edit=lambda body, why=why: body.update(
                        status="incomplete", incomplete_details={"reason": why}
                    ),
                ),
            )
            for why in ("max_output_tokens", "max_messages", "reasoning_deadline_exceeded")
        ),
    ],
)
def test_an_unfinished_reply_counts_as_cut_off(connect, host, say):
    assert connect(host).answers(say).ask("Which?").oddities == ["cut_off"]


@pytest.mark.parametrize(
    ("prompt", "content", "text"),
    [
        ("Which?", "Not blue.\n</think>\n\nred", "red"),
        ("Which?", "<think>Not blue, nor", ""),
        ("Reason in <think> tags.", "<think>So.</think>red", "<think>So.</think>red"),
    ],
)
def test_reasoning_in_the_text_is_not_part_of_the_answer_unless_it_was_asked_for(
    connect, prompt, content, text
):
    assert connect("vllm").answers(content).ask(prompt).text == text


def test_mistrals_thinking_goes_back_as_a_part(connect, provider):
    model = connect("mistral").answers(Say(calls=[("look", {})], thinking="hmm"))

    first = model.ask("Look.", tools=[TOOL])
    model.ask("Look.", first.message, Message(role="tool", content="it", tool_call_id=first.tool_calls[0].id))

    assert provider.seen[1].messages[1]["content"] == [
        {"type": "thinking", "thinking": [{"type": "text", "text": "hmm"}]}
    ]


def test_a_prompt_that_the_server_cut_is_too_long(connect):
    model = connect("ollama")
    assert model.ask(EXAMPLES).text == "OK"

    with pytest.raises(Rejected, match="OLLAMA_CONTEXT_LENGTH") as raised:
        model.ask(EXAMPLES * 2)

    assert raised.value.too_long
    assert model.ledger.total.calls == 2


@pytest.mark.parametrize("prompt", ["-" * 30_000, " " * 30_000 + "Which?", "internationalisation " * 1000])
def test_a_prompt_with_few_tokens_for_its_length_is_not_taken_for_cut(connect, prompt):
    assert connect("ollama").answers(Say("OK", usage={"input_tokens": 1000})).ask(prompt).text == "OK"


def formats(provider):
    return [wire.format_of(seen.path) for seen in provider.answered]


def test_a_proxy_gets_responses_once_it_asks_for_that_unless_the_api_is_set(connect, provider):
    model = connect("proxy for openai")
    for tools in ([], [TOOL], []):
        model.ask("Which?", tools=tools)
    assert formats(provider) == ["chat", "responses", "responses"]

    with pytest.raises(Rejected, match="use /v1/responses"):
        connect("proxy for openai", api="chat").ask("Which?", tools=[TOOL])


def test_an_azure_deployment_without_responses_gets_chat_completions(connect, provider):
    lacking = errors.openai(
        400, "OperationNotSupported", "The responses operation does not work with this model."
    )
    model = connect("azure", name="llama").answers(
        lambda seen: lacking if "responses" in seen.path else "red"
    )

    assert [model.ask("Which?").text for _ in range(2)] == ["red", "red"]
    assert formats(provider) == ["chat", "chat"]


def marked_prefix(seen):
    parts = [part for turn in seen.messages if isinstance(turn["content"], list) for part in turn["content"]]
    marked = [n for n, part in enumerate(parts) if "prompt_cache_breakpoint" in part]
    return "".join(part["text"] for part in parts[: marked[-1] + 1]) if marked else ""


@pytest.mark.parametrize("host", ["openai", "proxy for openai"])
def test_openais_newest_models_cache_a_shared_prefix_and_nothing_else(connect, provider, host):
    model = connect(host)
    for number in range(3):
        model.ask(f"{EXAMPLES}question {number}")
        model.ask(f"question {number}\n{EXAMPLES}")
        model.ask(f"question {number}", system=f"Rules\n{EXAMPLES}")

    shared, unshared, system = (list(map(marked_prefix, provider.answered[start::3])) for start in range(3))
    assert not shared[0] and shared[1] == shared[2] and len(shared[1]) > 7000
    assert unshared == ["", "", ""]
    assert system == ["", f"Rules\n{EXAMPLES}", f"Rules\n{EXAMPLES}"]
    assert provider.answered[3].prompt == f"{EXAMPLES}question 1"
    assert all(seen.body["prompt_cache_options"] == {"mode": "explicit"} for seen in provider.answered)


def test_an_older_model_gets_no_marks_and_a_server_that_refuses_them_gets_no_more(connect, provider):
    def refuse_marks(seen):
        return (
            Refuse(400, "Unknown parameter: 'prompt_cache_options'.")
            if "prompt_cache_options" in seen.body
            else "OK"
        )

    for model in (connect("openai", name="gpt-5.5"), connect("openai").answers(refuse_marks)):
        for number in range(2):
            model.ask(f"{EXAMPLES}question {number}")

    assert len(provider.answered) == 4
    assert not any("prompt_cache" in json.dumps(seen.body) for seen in provider.answered)


def test_a_retry_is_not_a_second_use_of_a_prompt(connect, provider):
    replies = iter([Refuse(429)])

    connect("anthropic").answers(lambda seen: next(replies, "OK")).ask(EXAMPLES)

    assert "cache_control" not in json.dumps(provider.answered[0].body)


@pytest.mark.parametrize(
    ("path", "field", "kind"),
    [("/v1/responses", "input", "input_text"), ("/v1/chat/completions", "messages", "text")],
)
def test_a_clients_cache_options_are_sent_on_without_the_dearer_lifetime(
    connect, provider, path, field, kind
):
    part = {"type": kind, "text": "Which?", "prompt_cache_breakpoint": {"mode": "explicit", "ttl": "12h"}}
    options = {"mode": "explicit", "ttl": "12h", "prewarm": True}

    connect("openai").post(
        path, {field: [{"role": "user", "content": [part]}], "prompt_cache_options": options}
    )

    [seen] = provider.answered
    assert seen.body["prompt_cache_options"] == {"mode": "explicit"}
    assert seen.messages[0]["content"][0]["prompt_cache_breakpoint"] == {"mode": "explicit"}
