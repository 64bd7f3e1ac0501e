"""Harnesses that call the real SDKs, and know nothing of `ctx`."""

import json

import pytest

from meta_harness.records.errors import BrokenHarness
from tests.support.lab import all_text, events
from tests.support.provider import Refuse, Say

ANTHROPIC = """
import anthropic
client, later = anthropic.Anthropic(), anthropic.AsyncAnthropic()

async def ask_together(*texts):
    import asyncio
    conversations = [[{"role": "user", "content": text}] for text in texts]
    await asyncio.gather(*(later.messages.create(model="x", max_tokens=9, messages=c) for c in conversations))

def ask(text, **more):
    turns = [{"role": "user", "content": text}]
    return client.messages.create(model="some-other", max_tokens=50, messages=turns, **more).content[0].text
"""
PLAIN = """
import json, os, urllib.error, urllib.request

def post(path, **body):
    url = os.environ["OPENAI_BASE_URL"] + path
    try:
        return json.load(urllib.request.urlopen(url, json.dumps({"model": "m", **body}).encode()))
    except urllib.error.HTTPError as error:
        return json.load(error)

def ask(text, **more):
    return post("/messages", messages=[{"role": "user", "content": text}], **more)["content"][0]["text"]
"""


def trace_of(lab, kind=None):
    return events(lab.folder / "sweep/traces/0000-agent/colours.jsonl", kind)


def score(lab, top, solve, *overrides, search=1, **parts):
    task = lab.task(train=3, search=search, heldout=0)
    harness = lab.harness("agent", solve, top=top, **parts)
    lab.evaluate(task, [harness], *overrides, out=lab.folder / "sweep")
    scores = trace_of(lab, "score")
    assert [event["feedback"] for event in scores if event.get("failure")] == []
    return scores


def test_clients_made_at_import_and_a_child_program_are_charged_to_their_item(lab, sandbox):
    solve = f"""
        import asyncio, os, subprocess, sys
        print(dict(os.environ))
        child = {PLAIN + "print(ask(input()))"!r}
        subprocess.run([sys.executable, "-S", "-c", child], input="child " + problem, text=True, check=True)
        asyncio.run(ask_together("one " + problem, "two " + problem))
        return ask("carefully " + problem, metadata={{"user_id": os.urandom(8).hex()}})
    """
    scores = score(
        lab,
        ANTHROPIC + "ask('at import')",
        solve,
        f"sandbox={sandbox}",
        "model.name=claude-haiku-5-5",
        search=4,
    )
    assert [(event["score"], event["used"]["calls"]) for event in scores] == [(1, 4)] * 4
    inputs = {event["item"]: event.get("input", "at import") for event in trace_of(lab, "start")}
    asked = [(e["item"], e["request"]["messages"][0]["content"]) for e in trace_of(lab, "request")]
    assert len(asked) == 17 and all(prompt.endswith(inputs[item]) for item, prompt in asked)
    assert {seen.body["model"] for seen in lab.provider.seen} == {"claude-haiku-5-5"}
    assert "sk-test-not-a-real-key" not in all_text(lab.folder / "sweep")
    (lab.folder / "sweep").rename(lab.folder / "moved")
    assert lab.json("reproduce", "moved", f"sandbox={sandbox}")["reproduced"]
    assert len(lab.provider.seen) == 17


def test_messages_stream_with_thinking_and_tools_and_the_trace_holds_each_turn_once(lab):
    lab.provider.script = lambda seen: (
        Say(calls=[("look", {"n": seen.turn})], thinking="hm") if seen.turn < 5 else "red"
    )
    solve = """
        turns = [{"role": "user", "content": "the opening words"}]
        tools = [{"name": "look", "input_schema": {"type": "object"}}]
        assert client.messages.count_tokens(model="x", messages=turns).input_tokens
        assert [model.id for model in client.models.list()] == ["claude-haiku-5-5"]
        while True:
            with client.messages.stream(model="x", max_tokens=30000, messages=turns, tools=tools) as stream:
                text, message = "".join(stream.text_stream), stream.get_final_message()
            if message.stop_reason != "tool_use":
                return text
            use = message.content[1]
            result = {"type": "tool_result", "tool_use_id": use.id, "content": f"saw {use.input['n']}"}
            if len(turns) > 1:
                del turns[-1]["content"][0]["cache_control"]
            marked = {**result, "cache_control": {"type": "ephemeral"}}
            turns += [{"role": "assistant", "content": message.content}, {"role": "user", "content": [marked]}]
            client.messages.create(**side)
    """
    side = "side = dict(model='x', max_tokens=9, messages=[{'role': 'user', 'content': 'on the side'}])"
    [scored] = score(lab, ANTHROPIC + side, solve)
    assert scored["answer"] == "red"
    last = lab.provider.seen[-1].body["messages"]
    assert last[1]["content"][0] == {"type": "thinking", "thinking": "hm", "signature": "signed"}
    assert last[-1]["content"][0]["cache_control"] == {"type": "ephemeral"}
    written = json.dumps(trace_of(lab, "request"))
    assert [written.count(words) for words in ("the opening words", "saw 0", "saw 4")] == [1, 1, 1]


def test_chat_responses_and_embeddings_work_with_streams_and_tools(lab):
    lab.provider.script = lambda seen: Say(calls=[("look", {"n": 7})]) if seen.body.get("tools") else "red"
    solve = """
        turns, look = [{"role": "user", "content": problem}], {"name": "look", "parameters": {}}
        tools = [{"type": "function", "function": look}]
        with client.chat.completions.stream(model="x", messages=turns, tools=tools) as stream:
            call = stream.get_final_completion().choices[0].message.tool_calls[0]
        chunks = client.chat.completions.create(model="x", messages=turns, stream=True)
        said = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
        with client.responses.stream(model="x", input=problem, tools=[{"type": "function", **look}]) as stream:
            second = stream.get_final_response().output[0]
        with client.responses.stream(model="x", input=problem, store=True) as stream:
            words = "".join(e.delta for e in stream if e.type == "response.output_text.delta")
        whole = client.responses.create(model="x", input="again").output_text
        vector = client.embeddings.create(model="x", input=["a a", "b"]).data[0].embedding
        floats = client.embeddings.create(model="x", input="a a", encoding_format="float").data[0].embedding
        assert vector == floats
        return [call.function.arguments, said, second.arguments, words, whole, str(max(vector))]
    """
    frozen = ("model=openai", "embedding.name=text-embedding-3-small", "model.name=gpt-6-luna")
    [scored] = score(lab, "import openai\nclient = openai.OpenAI()", solve, *frozen)
    assert json.loads(scored["answer"]) == ['{"n": 7}', "red", '{"n": 7}', "red", "red", "2.0"]
    assert scored["used"]["calls"] == 7 and not scored["used"].get("unpriced")
    models = {seen.path.rpartition("/")[2]: seen.body["model"] for seen in lab.provider.seen}
    assert models == {"completions": "gpt-6-luna", "responses": "gpt-6-luna", "embeddings": frozen[1][15:]}
    assert not any(seen.body.get("store") for seen in lab.provider.seen)
    assert [seen.body.get("store") for seen in lab.provider.seen if "responses" in seen.path] == [False] * 3
    assert lab.json("reproduce", "sweep")["reproduced"]


def turn(*parts):
    return [{"role": "user", "content": list(parts)}]


PICTURE = {"type": "image", "source": {"type": "url", "url": "http://example.invalid/a.png"}}
REFUSED = {
    "anthropic": [
        ("/messages", {"messages": [], "tools": [{"type": "web_search_20260318"}]}, "provider-side tool"),
        ("/messages", {"messages": [], "mcp_servers": [{}]}, "`mcp_servers` is refused"),
        ("/messages", {"messages": [], "speed": "fast"}, "changes the price"),
        ("/messages", {"messages": turn(PICTURE)}, "would fetch it"),
        ("/messages", {"messages": turn({"type": "tool_result", "content": [PICTURE]})}, "would fetch it"),
        ("/messages", {"messages": 3}, "malformed"),
        ("/messages/batches", {}, "is not served"),
    ],
    "openai": [
        ("/responses", {"input": turn({"type": "input_file", "file_data": "data:application/pdf"})}, "PDF"),
        ("/chat/completions", {"messages": [], "web_search_options": {}}, "`web_search_options`"),
        ("/chat/completions", {"messages": turn({"type": "image_url", "image_url": "x"})}, "would fetch"),
        ("/responses", {"tools": [{"type": "namespace", "tools": [{"type": "mcp"}]}]}, "provider-side"),
        ("/responses", {"previous_response_id": "r"}, "nothing is stored"),
        ("/responses", {"input": [{"id": "r"}]}, "nothing is stored"),
        ("/responses", {"input": turn({"type": "input_file", "file_url": "x"})}, "would fetch it"),
    ],
}


@pytest.mark.parametrize("kind", REFUSED)
def test_what_could_reach_out_or_escape_the_meter_is_refused_with_a_reason(lab, kind):
    solve = f"return [post(path, **body)['error']['message'] for path, body, _ in {REFUSED[kind]!r}]"
    [scored] = score(lab, PLAIN, solve, f"model={kind}")
    for said, (_, _, expected) in zip(json.loads(scored["answer"]), REFUSED[kind], strict=True):
        assert expected in said
    assert not lab.provider.seen
    assert len(trace_of(lab, "call_failed")) == len(REFUSED[kind])


def test_a_server_without_responses_fails_the_request_and_not_the_sweep(lab):
    lab.provider.script = lambda seen: Refuse(404) if seen.path.endswith("responses") else "ok"
    [scored] = score(lab, PLAIN, "return post('/responses', input='a')['error']['message']", "model=openai")
    assert "does not serve /responses" in scored["answer"]


def test_an_outage_leaves_the_item_unscored_whatever_the_client_would_have_done(lab):
    lab.provider.script = lambda seen: "OK" if "Say OK" in seen.prompt else Refuse(500)
    harness = lab.harness(
        "agent", "try:\n    return ask(problem)\nexcept Exception:\n    return 'red'", top=PLAIN
    )
    task = lab.task(search=2, heldout=0)
    lab.cli("evaluate", task, "--harness", harness, "--out", "sweep", "model.retries=0", status=1)
    assert trace_of(lab, "unscored") and not trace_of(lab, "score")
    lab.provider.script = lambda seen: "blue"
    lab.cli("resume", "sweep")
    assert [event["answer"] for event in trace_of(lab, "score")] == ["blue"] * 2


def test_the_caps_hold_against_a_client_that_never_stops(lab):
    harness = lab.harness("agent", "while True:\n    ask(problem)", top=PLAIN)
    task = lab.task(search=2, heldout=0)
    with pytest.raises(BrokenHarness):
        lab.evaluate(task, [harness], "limits.item_calls=3", out=lab.folder / "sweep")
    assert [event["failure"] for event in trace_of(lab, "score")] == ["calls"] * 2
    lab.provider.seen.clear()
    [row] = lab.json("evaluate", task, "--harness", harness, "--out", "capped", "budget.calls=5")
    assert (row["status"], len(lab.provider.seen)) == ("incomplete", 5)


def test_a_slow_provider_is_not_scored_against_a_client_with_a_short_timeout(lab):
    lab.provider.script = lambda seen: Say("blue", delay=2)
    solve = """
        import socket
        socket.setdefaulttimeout(1)
        try:
            return ask(problem)
        except OSError:
            return "gave up"
    """
    [scored] = score(lab, PLAIN, solve)
    assert (scored["answer"], len(lab.provider.seen)) == ("blue", 1)
