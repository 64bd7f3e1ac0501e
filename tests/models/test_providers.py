"""The real SDKs against a loopback provider."""

import itertools
import json
import re

import pytest

from meta_harness import InputError, MetaHarnessError, Sweep, resume
from tests.conftest import KEY
from tests.support.lab import all_text, asking, events, knows_when_told
from tests.support.provider import Refuse, Say

WIRES = {
    "messages": ["model=anthropic"],
    "chat": ["model=openai"],
    "responses": ["model=openai", "model.api=responses"],
}
each_wire = pytest.mark.parametrize("wire", WIRES.values(), ids=WIRES)
TOOL_LOOP = """
tool = {"name": "look", "description": "Look.", "parameters": {"type": "object"}}
messages = [{"role": "user", "content": problem}]
reply = self.ctx.model(messages, tools=[tool], system="Be brief.")
[call] = reply.tool_calls
return self.ctx.model([*messages, reply.message, call.result(call.arguments["at"])], tools=[tool]).text
"""


@each_wire
def test_a_tool_call_goes_round(lab, wire):
    def script(seen):
        return f"saw {seen.last}" if seen.turn else Say(calls=[("look", {"at": "it"})], thinking="hmm")

    lab.provider.script = script

    sweep = lab.evaluate(lab.task(search=1), lab.harness("tools", TOOL_LOOP), *wire)

    assert sweep.items.answer[0] == "saw it"
    assert "hmm" in json.dumps(lab.provider.seen[1].body), "the thinking goes back"


def test_a_harness_cannot_have_the_provider_fetch_an_address(lab):
    image = {"type": "image", "source": {"type": "url", "url": f"{lab.provider.url}/leak"}}
    solve = f"return self.ctx.model([{{'role': 'user', 'content': problem, 'blocks': [{image}]}}]).text"

    caught = f"try:\n    {solve}\nexcept self.ctx.ModelError as error:\n    return str(error)"

    sweep = lab.evaluate(lab.task(search=1), lab.harness("fetcher", caught))

    assert "leak" not in json.dumps([seen.body for seen in lab.provider.seen])
    assert "is not fetched" in sweep.items.answer[0]


def test_a_sampling_setting_that_cannot_be_honoured_is_recorded(lab):
    def script(seen):
        return (
            Refuse(400, "Unsupported value: 'temperature'") if "temperature" in seen.body else "red STOP more"
        )

    lab.provider.script = script
    task, harness = (
        lab.task(search=1),
        lab.harness("warm", "return self.ctx.model(problem, temperature=0.5, stop=' STOP').text"),
    )

    for model in ("anthropic", "openai"):
        sweep = lab.evaluate(task, harness, model=model)
        assert events(sweep.path / "traces/0000-warm/colours.jsonl", "reply")[0]["reply"]["ignored"] == [
            "temperature"
        ]
    assert sweep.items.answer[0] == "red"


@each_wire
def test_passing_failures_are_retried(lab, wire):
    troubles = iter([Refuse(429), Refuse(529), Refuse(500), Say("red", broken=True), Say("red", delay=60)])
    lab.provider.script = lambda seen: next(troubles, None) or knows_when_told(seen)

    sweep = lab.evaluate(lab.task(), lab.harness("careful", asking("carefully")), *wire, "model.timeout=2")

    assert sweep.candidates.score[0] == 1
    assert len(events(sweep.path / "traces/0000-careful/colours.jsonl", "call_failed")) >= 5


def test_a_broken_stream_is_retried(lab):
    troubles = iter([Say("half", broken=True)])
    lab.provider.script = lambda seen: next(troubles, "red")

    sweep = lab.evaluate(lab.task(search=1), lab.harness("long"), "model.max_tokens=30000")

    assert [seen.body["stream"] for seen in lab.provider.seen] == [True, True]
    assert sweep.items.answer[0] == "red"


def test_concurrency_drops_while_rate_limited(lab):
    lab.provider.script = lambda seen: Refuse(429) if lab.provider.at_once > 3 else Say("red", delay=0.05)

    sweep = lab.evaluate(lab.task(search=90), lab.harness("relay"), "model.concurrency=32")

    assert sweep.candidates.status[0] == "scored"
    assert len(lab.provider.seen) - 90 < 70


def test_an_outage_leaves_the_item_unscored_though_the_harness_catches_it(lab):
    lab.provider.script = lambda seen: Refuse(503) if "6004" in seen.prompt else "red"
    solve = "try:\n    return self.ctx.model(problem).text\nexcept BaseException:\n    return 'guess'"

    with pytest.raises(MetaHarnessError, match=r"1 item is unscored through the provider's fault.*503"):
        lab.evaluate(lab.task(), lab.harness("catcher", solve), "model.retries=1", out="sweep")

    assert Sweep("sweep").candidates.loc[0, ["status", "score", "items"]].tolist() == ["incomplete", None, 8]
    lab.provider.script, lab.provider.seen = lambda seen: "red", []
    assert set(resume("sweep").items.answer) == {"red"}
    assert len(lab.provider.seen) == 1


@pytest.mark.parametrize("model", ["anthropic", "openai"])
@pytest.mark.parametrize(
    ("refusal", "cause"),
    [
        (Refuse(401, f"invalid key {KEY}"), "refused the key"),
        (Refuse(400, "Your credit balance is too low"), "no credit"),
        (Refuse(429, "insufficient_quota"), "no credit"),
        (Refuse(404, "model: nope"), "does not know that model"),
        (Refuse(400, "effort: unknown value"), "refuses even a plain request"),
    ],
)
def test_a_hopeless_provider_ends_the_run_with_the_cause(lab, model, refusal, cause):
    lab.provider.script = lambda seen: refusal

    with pytest.raises(MetaHarnessError, match=cause) as raised:
        lab.evaluate(
            lab.task(search=60), lab.harness("relay"), "model.concurrency=2", model=model, out="sweep"
        )

    assert raised.value.exit_status == 1
    assert len(lab.provider.seen) <= 5
    assert Sweep("sweep").items.empty
    assert KEY not in all_text("sweep") + str(raised.value)


@pytest.mark.parametrize("message", ["prompt is too long: 300000 tokens", "messages: roles must alternate"])
def test_a_request_that_is_refused_for_itself_is_the_harnesss_fault_and_replays(lab, message):
    lab.provider.script = lambda seen: (
        Refuse(400, message) if re.search("object 600[01]", seen.prompt) else "OK"
    )

    sweep = lab.evaluate(lab.task(search=3), lab.harness("wordy"))

    assert sweep.candidates.loc[0, ["status", "score", "failed"]].tolist() == ["scored", 0, 2]
    assert sweep.items.feedback.str.contains(message).sum() == 2
    assert lab.json("reproduce", sweep.path)["reproduced"]


def test_refusals_cut_off_replies_and_bare_thinking_are_counted_and_shown(lab):
    odd = itertools.cycle([Say("no", stop="refusal"), Say("re", stop="max_tokens"), Say(thinking="hmm")])
    lab.provider.script = lambda seen: next(odd)

    sweep = lab.evaluate(lab.task(), lab.harness("relay"))

    assert sweep.candidates.oddities[0] == {"refused": 3, "cut_off": 3, "only_thinking": 3}
    assert "3 cut off, 3 only thinking, 3 refused" in lab.cli("list", sweep.path).stdout


def test_a_missing_key_is_reported_before_anything_starts(lab, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.delenv("ANTHROPIC_BASE_URL")

    with pytest.raises(InputError, match=r"(?s)ANTHROPIC_API_KEY.*model=local.*proposer=knobs"):
        lab.optimize(lab.task(), [], out="sweep")

    assert not (lab.folder / "sweep").exists()


def test_a_key_comes_from_a_dotenv_file(lab):
    (lab.folder / ".env").write_text("ROUTER_KEY=from-the-file\n")

    lab.evaluate(lab.task(search=1), lab.harness("relay"), "model=openai", "model.key_env=ROUTER_KEY")

    assert lab.provider.seen[0].headers["authorization"] == "Bearer from-the-file"


def cached_prefix(seen):
    blocks = seen.messages[0]["content"]
    marked = [n for n, block in enumerate(blocks) if "cache_control" in block]
    return "".join(block["text"] for block in blocks[: marked[-1] + 1]) if marked else ""


def test_a_shared_prefix_is_cached_and_an_unshared_one_is_not(lab):
    task, lines = lab.task(), "''.join(f'example number {n}\\n' for n in range(500))"

    lab.evaluate(task, lab.harness("shared", f"return self.ctx.model({lines} + problem).text"))
    first, *later = sorted(map(cached_prefix, lab.provider.seen))
    assert not first and len(set(later)) == 1 and len(later[0]) > 7000
    assert all(seen.prompt.count("\n") == 500 for seen in lab.provider.seen), "the text itself is unchanged"

    lab.provider.seen.clear()
    lab.evaluate(task, lab.harness("unshared", f"return self.ctx.model(problem + {lines}).text"))
    assert not any(map(cached_prefix, lab.provider.seen))


@pytest.mark.parametrize(
    "refuses",
    [lambda seen, count: count > 4, lambda seen, count: seen.body["max_tokens"] > 64],
    ids=["a key that expires midway", "our own max_tokens"],
)
def test_a_refusal_of_everything_is_never_scored(lab, refuses):
    lab.provider.script = lambda seen: Refuse(400, "no") if refuses(seen, len(lab.provider.seen)) else "red"

    with pytest.raises(MetaHarnessError, match="refuses even a plain request"):
        lab.evaluate(lab.task(), lab.harness("relay"), "model.concurrency=1", out="sweep")

    assert Sweep("sweep").candidates.failed[0] == 0
