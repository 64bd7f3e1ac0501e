"""`resume` may give a sweep another proposer."""

import pytest

from meta_harness import InputError, resume
from meta_harness.archive.reader import Archive
from meta_harness.records.errors import MetaHarnessError
from meta_harness.settings.composing import compose
from meta_harness.settings.reopening import reopened
from tests.support.lab import asking, drafting, harness_source, knows_when_told, with_proposer
from tests.support.provider import Refuse, Say


def changed(stored, **overrides):
    dotted = {key.replace("__", "."): value for key, value in overrides.items()}
    return reopened(compose(stored), dotted, proposing=True).proposer


def test_another_kind_keeps_the_model_and_the_limit_on_cost_where_it_can():
    stored = {
        "proposer": "command",
        "proposer.command": "x",
        "proposer.usd": 2,
        "proposer.model.name": "mine",
    }

    agent = changed(stored, proposer="agent")
    assert (agent.kind, agent.command, agent.usd, agent.model.name) == ("agent", None, 2, "mine")
    assert changed(stored, proposer="codex").model == compose({"proposer": "codex"}).proposer.model
    assert changed(stored, proposer="knobs").model is None
    assert changed({"proposer": "knobs"}, proposer="agent") == compose({}).proposer
    other_model = changed(stored, proposer__model="openai")
    assert (other_model.command, other_model.model.kind) == (
        "x",
        "openai",
    ) and other_model.model.name != "mine"


def test_the_new_proposer_begins_an_interrupted_iteration_anew_and_the_sweep_remembers_both(lab):
    strong = drafting(lambda n: {"careful": harness_source(asking("carefully"))})

    def script(seen):
        if seen.body["model"] == "weak":
            return Refuse(401) if seen.turn else Say(calls=[("shell", {"command": "echo stale result"})])
        return strong(seen) if "opus" in seen.body["model"] else knows_when_told(seen)

    lab.provider.script = script
    task = lab.task(search=3, heldout=3)
    sweep = lab.optimize(
        task,
        lab.harness("relay"),
        "winner.finalists=1",
        proposer="external",
        iterations=2,
        proposals=1,
        controls=False,
    )
    sweep.tell(lab.harness("other", "return 'blue'"))
    with pytest.raises(InputError, match="declares options"):
        resume(sweep.path, proposer="knobs")
    with pytest.raises(MetaHarnessError):
        resume(sweep.path, overrides=["proposer=agent", "proposer.model.name=weak"])

    resume(sweep.path, overrides=["proposer.model.name=claude-opus-5-6"])

    assert sweep.result.winner == "0002-careful"
    assert not any("stale result" in str(s.body) for s in lab.provider.seen if "opus" in s.body["model"])
    assert Archive(sweep.path).manifest.earlier_proposers == ("external",)
    assert "The proposer was external" in " ".join(sweep.result.notes)
    assert lab.json("reproduce", sweep.path)["reproduced"]


def test_a_stated_price_does_not_pass_to_another_model():
    stored = {"proposer.model.price.input": 0.01, "proposer.model.price.output": 0.01}
    assert changed(stored, proposer__model__name="claude-sonnet-5-6").model.price is None
    assert changed(stored, proposer="reflect").model.price.input == 0.01


def test_a_stronger_proposer_takes_over_from_one_that_found_nothing(lab):
    strong = drafting(lambda n: {"careful": harness_source(asking("carefully"))})
    lab.provider.script = with_proposer(lambda seen: strong(seen) if seen.body.get("tools") else "No idea.")
    settings = ["proposer=reflect", "stop.empty=1", "iterations=2", "proposals=1", "controls=false"]
    sweep = lab.optimize(lab.task(search=3, heldout=0), lab.harness("relay"), *settings, "winner.finalists=1")
    assert sweep.result.ended_by == "stop.empty=1"

    assert resume(sweep.path, proposer="agent").result.winner == "0002-careful"
