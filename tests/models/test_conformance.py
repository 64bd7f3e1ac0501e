"""What must hold for every provider and role. The real SDKs call a server that keeps each provider's own rules."""

import itertools
import json
import subprocess
import sys

import pytest

from meta_harness.api.exporting import export
from meta_harness.models.services import wire_formats
from meta_harness.records.calls import Message, Spend, ToolSpec
from meta_harness.records.errors import Outage, ProviderDown, Rejected
from tests.support import wire
from tests.support.hosts import HOSTS, SECRET
from tests.support.lab import all_text, asking, harness_source, knows_when_told
from tests.support.provider import Refuse, Say

each_host = pytest.mark.parametrize("host", HOSTS)
TOOL = ToolSpec(name="look", parameters={"type": "object"})
PATHS = {"messages": "/v1/messages", "chat": "/v1/chat/completions", "responses": "/v1/responses"}


def with_errors(*meanings):
    cases = [
        (name, meaning) for name, host in HOSTS.items() for meaning in meanings if meaning in host.errors
    ]
    return pytest.mark.parametrize(("host", "meaning"), cases)


def looks_then_answers(seen):
    if seen.turn:
        return Say(f"saw {seen.last}", thinking="so", commentary="Nearly there. ")
    return Say(calls=[("look", {"at": "it"})], thinking="hmm")


@each_host
@pytest.mark.parametrize("role", ["model", "proposer.model", "judge"])
def test_a_tool_call_with_reasoning_goes_round_and_is_priced(connect, host, role):
    model = connect(host, role).answers(looks_then_answers)

    first = model.ask("Look.", tools=[TOOL], system="Be brief.")
    [call] = first.tool_calls
    result = Message(role="tool", content=call.arguments["at"], tool_call_id=call.id)
    second = model.ask("Look.", first.message, result, tools=[TOOL], system="Be brief.")

    assert (second.text, second.oddities) == ("saw it", [])
    assert (model.ledger.total.calls, model.ledger.total.unpriced) == (2, 0)
    assert model.ledger.total.usd > 0


@each_host
def test_any_stop_sequences_work(connect, host):
    reply = connect(host).answers("red\nand more").ask("Which?", stop=["a:", "b:", "c:", "d:", "\n"])

    assert (reply.text, reply.stop_reason) == ("red", "stop_sequence")


@each_host
def test_a_gateway_client_is_served_in_the_providers_format_and_refused_in_another(connect, host):
    model = connect(host).answers("red")
    turns = [{"role": "user", "content": "Which?"}]
    newest = {"context_management": {"edits": []}} if host != "anthropic" else {}
    bodies = {
        "messages": {"messages": turns, "max_tokens": 9, "temperature": 0, **newest},
        "chat": {"messages": turns, "max_tokens": 9, "prompt_cache_key": "mine"},
        "responses": {"input": turns},
    }
    for name, body in bodies.items():
        status, answer = model.post(PATHS[name], body, **{"anthropic-beta": "newest"})
        served = name in wire_formats(model.settings) and (
            name != "responses" or "responses" in HOSTS[host].path
        )
        assert (status, '"red"' in json.dumps(answer)) == ((200, True) if served else (400, False)), answer


@with_errors("spent", "bad key", "no model")
def test_a_hopeless_error_ends_the_run_at_once_with_its_cause(connect, provider, host, meaning):
    cause = {
        "spent": "no credit or quota",
        "bad key": "refused the key",
        "no model": "does not know that model",
    }
    for error in HOSTS[host].errors[meaning]:
        model = connect(host).answers(error)
        provider.seen.clear()

        for _ in range(2):
            with pytest.raises(ProviderDown, match=cause[meaning]):
                model.ask("Which?")

        # Before it gives up, a client may have learned of an unsupported field, or tried the other API.
        assert len(provider.seen) <= (1 if "responses" not in HOSTS[host].path else 4)
        assert model.ledger.total == Spend()


@with_errors("too long", "refused")
def test_an_error_about_one_request_refuses_only_that_one(connect, host, meaning):
    for error in HOSTS[host].errors[meaning]:
        model = connect(host).answers(lambda seen, error=error: error if "this" in seen.last else "OK")

        with pytest.raises(Rejected) as raised:
            model.ask("this")

        assert raised.value.too_long == (meaning == "too long")
        assert model.ask("another").text == "OK"
        assert model.ledger.total.calls == 2, "only the meter's plain request and the last one are charged"


@with_errors("passing", "rate limit")
def test_a_passing_error_costs_nothing_and_only_a_rate_limit_needs_no_retries(connect, host, meaning):
    for error in HOSTS[host].errors[meaning]:
        replies = iter([error, "red", error, error])
        model = connect(host, retries=1).answers(lambda seen, replies=replies: next(replies, "red"))

        assert model.ask("Which?").text == "red"
        assert model.ledger.total.calls == 1
        if meaning == "rate limit":
            assert model.ask("Which?").text == "red"
        else:
            with pytest.raises(Outage):
                model.ask("Which?")


@each_host
def test_a_reply_that_cannot_be_read_is_an_outage_and_is_charged(connect, host):
    def garble(body):
        body.update({name: [7] for name in ("content", "choices", "output") if name in body})

    unreadable = itertools.cycle([Say("red", edit=garble), Refuse(200, body="<html>Sign in</html>")])
    model = connect(host, retries=1).answers(lambda seen: next(unreadable) if "this" in seen.last else "OK")

    with pytest.raises(Outage):
        model.ask("this")

    assert model.ledger.total.calls == 3


def refusing(body):
    """Turn a reply into a refusal, in its format's own way."""
    if "content" in body:
        body |= {"stop_reason": "refusal", "stop_details": {"category": "frontier_llm", "explanation": None}}
    elif "output" in body:
        body["output"] = [{"type": "message", "content": [{"type": "refusal", "refusal": "frontier_llm"}]}]
    else:
        body["choices"] = [{"finish_reason": "content_filter: frontier_llm"}]


@each_host
def test_a_refusal_is_a_result_for_a_harness_and_a_failure_for_the_proposer(connect, host):
    refusal = Say("No.", edit=refusing)
    assert connect(host).answers(refusal).ask("Which?").oddities == ["refused"]

    proposer = connect(host, "proposer.model").answers(refusal)
    with pytest.raises(Rejected, match=r"answered with a refusal.*frontier_llm"):
        proposer.ask("Improve this.")
    assert proposer.ledger.total.calls == 1


def in_every_role(seen):
    """The model of a whole sweep, which tells its role by the request."""
    if "Seal: " in seen.last:
        graded = json.loads(seen.last.partition("\n")[0])
        grades = {"correct": 4 * (graded["answer"] == graded["target"])}
        return json.dumps({"seal": seen.last.rpartition("Seal: ")[2], "grades": grades})
    if not seen.body.get("tools"):
        return knows_when_told(seen)
    write = ("write", {"path": "drafts/careful/harness.py", "content": harness_source(asking("carefully"))})
    return "Done." if seen.turn else Say(calls=[write], thinking="hmm")


@pytest.mark.parametrize("name", ["bedrock", "vertex", "azure", "gemini"])
def test_a_sweep_runs_with_one_provider_in_every_role_and_its_export_answers(lab, reach, name):
    host = reach(name)
    lab.provider.script = host.serving(in_every_role)
    rubric = "scorer: judge\nscorer_options: {criteria: [{name: correct, description: It names the target.}]}"
    roles = [f"{role}={host.kind}" for role in ("model", "proposer.model", "judge")]
    small = ("iterations=1", "proposals=1", "controls=false", "race=false", "winner.finalists=1")

    task = lab.task(train=1, search=2, heldout=0, extra=rubric)
    sweep = lab.optimize(task, lab.harness("relay"), *roles, *small)
    exported = export(sweep.path, "careful", out="out")
    solve = "from colours_harness import Harness; print(Harness().solve('object 5'))"
    without_optimizer = "import sys; sys.modules['meta_harness'] = None; "
    done = subprocess.run(
        [sys.executable, "-c", without_optimizer + solve], cwd="out/src", capture_output=True
    )

    assert list(sweep.candidates.score) == [0.5, 1]
    assert done.stdout == b"blue\n", done.stderr
    assert len({seen.body["model"] for seen in lab.provider.seen}) == (2 if name == "azure" else 3)
    assert len({wire.format_of(seen.path) for seen in lab.provider.seen}) == 1
    assert SECRET not in all_text(sweep.path) + all_text("out")
    needed = {"bedrock": {"boto3"}, "vertex": {"google-auth", "requests"}, "azure": {"azure-identity"}}
    assert needed.get(name, {"openai"}) <= {package.partition("~")[0] for package in exported.dependencies}
