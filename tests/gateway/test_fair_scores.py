"""Ways in which SDK code could get a score, or run up a bill, that is not its own."""

import json

import pytest

from tests.gateway.test_clients import PLAIN, score, trace_of
from tests.support.provider import Say

THREADS = PLAIN + "\nimport asyncio, threading\nfrom concurrent.futures import ThreadPoolExecutor, wait"
DEADLINES = {
    "result": """
        with ThreadPoolExecutor() as pool:
            try:
                return pool.submit(ask, problem).result(timeout=1)
            except TimeoutError:
                return "unknown"
    """,
    "asyncio": """
        try:
            return asyncio.run(asyncio.wait_for(asyncio.to_thread(ask, problem), 1))
        except TimeoutError:
            return "unknown"
    """,
    "left behind": """
        said = ["unknown"]
        thread = threading.Thread(target=lambda: said.append(self.ctx.model(problem).text), daemon=True)
        thread.start()
        thread.join(1)
        return said[-1]
    """,
}


@pytest.mark.parametrize("kind", DEADLINES)
def test_code_with_a_deadline_of_its_own_is_scored_on_the_recorded_reply(lab, kind):
    lab.provider.script = lambda seen: Say("blue", delay=1.6)
    [scored] = score(lab, THREADS, DEADLINES[kind])
    assert (scored["answer"], len(lab.provider.seen)) == ("blue", 1)


@pytest.mark.parametrize(
    "call",
    [
        "ask(problem, tools=[{'name': 't', 'input_schema': SCHEMA}])",
        "ask(problem, output_config={'format': {'type': 'json_schema', 'schema': SCHEMA}})",
        "self.ctx.model(problem, tools=[{'name': 't', 'parameters': SCHEMA}]).text",
    ],
)
def test_schemas_in_another_order_share_no_reply(lab, call):
    def harness(name, *order):
        schema = {"type": "object", "properties": {key: {"type": "string"} for key in order}}
        return lab.harness(name, f"return {call}", top=f"{PLAIN}\nSCHEMA = {schema}\nNAME = {name!r}")

    harnesses = [harness("a", "answer", "why"), harness("b", "why", "answer"), harness("c", "why", "answer")]
    lab.evaluate(lab.task(search=1, heldout=0), harnesses)
    assert len(lab.provider.seen) == 2


def test_all_that_is_sent_is_reserved_and_tool_fields_are_traced(lab):
    solve = """
        tool = {"name": "t", "input_schema": {"type": "object"}, "input_examples": [{"q": "EXAMPLE " * 5000}]}
        ask(problem, tools=[tool])
        post("/messages", messages=[{"role": "user", "content": "Hi", "name": "unread " * 6000}])
        return "red"
    """
    score(lab, PLAIN, solve)
    assert [sent["reserved"]["tokens"] > 40_000 for sent in trace_of(lab, "sent")] == [True, True]
    assert "EXAMPLE" in json.dumps(trace_of(lab, "request"))


def test_a_refusal_that_the_code_swallows_is_shown(lab):
    pdf = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": ""}}
    [scored] = score(
        lab, PLAIN, f"post('/messages', messages=[{{'role': 'user', 'content': [{pdf}]}}])\nreturn 'red'"
    )
    assert scored["oddities"] == {"refused_by_the_gateway": 1} and not lab.provider.seen
    assert "1 refused by the gateway" in " ".join(lab.cli("list", "sweep").stdout.split())


@pytest.mark.parametrize(
    ("parts", "fix"),
    [
        ({"solve": "post('/chat/completions', messages=[])\nreturn 'red'"}, "model=openai"),
        ({"learn": "post('/embeddings', input='a')"}, "embedding.name="),
    ],
)
def test_a_starting_harness_that_the_sweep_cannot_serve_ends_the_run(lab, parts, fix):
    harness = lab.harness("agent", top=PLAIN, **parts)
    words = ["--harness", harness, "model.name=claude-haiku-5-5", "--out", "sweep"]
    said = lab.cli("evaluate", lab.task(search=2), *words, status=2).stderr
    assert fix in said and not trace_of(lab, "score")
