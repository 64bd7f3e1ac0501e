"""Several models in one harness: how they are declared, asked for, priced, replayed and exported."""

import subprocess
import sys

import pytest

from meta_harness import InputError, Sweep, rescore, resume
from meta_harness.api.exporting import export
from meta_harness.archive.reader import Archive
from meta_harness.settings.composing import compose
from meta_harness.settings.overrides import flatten, parse
from meta_harness.settings.reopening import reopened
from tests.support.lab import drafting, events, harness_source, knows_when_told, with_proposer
from tests.support.provider import Say

HAIKU, SONNET = "claude-haiku-5-5", "claude-sonnet-5-6"
TWO = (f"model.name={SONNET}", f"models.cheap.name={HAIKU}")
ASK_CHEAP = "return self.ctx.model('think very carefully about ' + problem, model='cheap').text"
SDK = "import anthropic"


def through_sdk(name):
    return f"""
    turn = {{"role": "user", "content": "carefully " + problem}}
    try:
        return anthropic.Anthropic().messages.create(model={name!r}, max_tokens=9, messages=[turn]).content[0].text
    except Exception:
        return "red"
    """


def models_asked(lab):
    return {seen.body["model"] for seen in lab.provider.seen} - {"claude-opus-5-6"}


def test_a_further_model_is_reached_like_the_main_one_unless_it_has_its_own_kind():
    words = [
        "model=openai",
        "model.base_url=http://127.0.0.1:1/v1",
        "model.price.input=1",
        "model.price.output=1",
    ]
    settings = compose(parse([*words, "models.big.name=1.10", "models.other=anthropic"]))

    big, other = settings.models["big"], settings.models["other"]
    assert (big.kind, big.name, big.base_url, big.price) == ("openai", "1.10", "http://127.0.0.1:1/v1", None)
    assert other == compose({}).model
    assert compose(flatten({"models": {"other": {"kind": "anthropic"}}})).models == {"other": other}
    moved = reopened(settings, parse(["model.base_url=http://127.0.0.1:2/v1"]), proposing=True).models
    assert (moved["big"].base_url, moved["other"].base_url) == ("http://127.0.0.1:2/v1", None)


@pytest.mark.parametrize(
    ("word", "error"),
    [
        ("models.cheap.max_tokens=9", "models.cheap.name=MODEL"),
        ("models.cheap.nmae=x", "no setting"),
        (f"models.cheap={HAIKU}", f"use models.cheap.name={HAIKU}"),
        ("models=3", "short name"),
    ],
)
def test_a_slip_in_declaring_a_model_is_named(word, error):
    with pytest.raises(InputError, match=error):
        compose(parse([word]))


@pytest.mark.parametrize(
    ("word", "error"), [("models.cheap.name=x", "frozen"), ("models.new.name=x", "has no")]
)
def test_further_models_are_frozen(word, error):
    with pytest.raises(InputError, match=error):
        reopened(compose(parse(TWO)), parse([word]), proposing=True)


def test_a_sweep_on_two_models_counts_dollars_and_reproduces_exports_and_transfers(lab):
    harnesses = [lab.harness("dear", "return self.ctx.model('carefully ' + problem).text")]
    harnesses += [lab.harness("cheap", ASK_CHEAP), lab.harness("plain")]
    task = lab.task(search=3, heldout=3)

    sweep = lab.optimize(task, harnesses, *TWO, iterations=0, baseline="plain")

    dear, cheap, _ = Archive(sweep.path).candidates()
    assert cheap.tokens_per_item > dear.tokens_per_item and cheap.usd_per_item < dear.usd_per_item
    assert sweep.result.winner == cheap.id and dear.id not in sweep.result.frontier
    assert (list(cheap.by_model), list(dear.by_model)) == ([HAIKU], [SONNET])
    assert cheap.by_model[HAIKU].usd == pytest.approx(cheap.usd_per_item)
    assert f"Per item, by model: {HAIKU} 1 call," in lab.cli("show", sweep.path, "cheap").stdout
    assert set(sweep.calls.query("stage == 'heldout'").model) == {HAIKU, SONNET}
    assert sweep.result.controls[0].figures["blanked"] == 0
    assert lab.json("reproduce", sweep.path)["reproduced"]

    lab.provider.seen = []
    rescore(sweep.path, task, out="rescored")
    assert not lab.provider.seen

    lab.cli("transfer", sweep.path, "models.cheap.name=claude-opus-5-6", "--out", "moved")
    assert {seen.body["model"] for seen in lab.provider.seen} == {"claude-opus-5-6", SONNET}

    lab.provider.seen = []
    package = export(sweep.path, out="package").package
    command = [sys.executable, "-m", package, "What colour is object 4?"]
    assert subprocess.check_output(command, cwd="package/src", text=True) == "green\n"
    assert models_asked(lab) == {HAIKU}


def test_code_is_scored_on_the_model_that_it_names_and_a_proposal_may_not_invent_one(lab):
    drafts = {
        "invented": harness_source(through_sdk("gpt-does-not-exist"), top=SDK),
        "unknown": harness_source("self.ctx.model('', model=str('cheap'))"),
    }
    lab.provider.script = with_proposer(drafting(lambda n: drafts))
    task, start = lab.task(search=2, heldout=0), lab.harness("agent", through_sdk(SONNET), top=SDK)

    sweep = lab.optimize(task, start, "stop.perfect=false", iterations=1, controls=False)

    assert models_asked(lab) == {SONNET}
    assert sweep.candidates.status.tolist() == ["scored", "invalid", "invalid"]
    assert "asks for the model 'gpt-does-not-exist'" in sweep.candidates.reason[1]
    assert list(sweep.candidates.by_model[0]) == [SONNET]
    assert not any("in its place" in note for note in sweep.result.notes)
    assert resume(sweep.path).result == sweep.result
    assert lab.json("reproduce", sweep.path)["reproduced"]


def test_check_names_the_model_that_answered(lab):
    task, start = lab.task(search=2, heldout=2), lab.harness("agent", through_sdk(SONNET), top=SDK)

    said = lab.cli("check", task, "--harness", start).stdout

    assert models_asked(lab) == {SONNET}
    assert f"with {SONNET}, for" in said and HAIKU not in said


def test_a_swap_is_stated_in_the_trace_the_result_and_the_export(lab):
    task, start = lab.task(search=1, heldout=1), lab.harness("agent", through_sdk(SONNET), top=SDK)

    said = lab.cli(
        "run", task, "--harness", start, f"model.name={HAIKU}", "iterations=0", "controls=false"
    ).stderr

    sweep, swap = (
        Sweep("runs/colours"),
        f"The code names the model {SONNET}, and {HAIKU} answers in its place.",
    )
    assert models_asked(lab) == {HAIKU}
    (event,) = events(sweep.path / "traces/0000-agent/colours.jsonl", "model_swap")
    assert (event["named"], event["answered_by"]) == (SONNET, HAIKU)
    assert swap in said and swap in sweep.result.notes and swap in export(sweep.path, out="package").notes


def test_a_starting_harness_that_asks_for_an_undeclared_model_says_how_to_declare_it(lab):
    with pytest.raises(InputError, match=r"models\.cheap\.name=MODEL"):
        lab.evaluate(lab.task(), "cascade")


def test_one_models_thinking_is_not_sent_to_another(lab):
    lab.provider.script = lambda seen: Say("red", thinking="Let me see.")
    solve = """
    turns = [{"role": "user", "content": problem}]
    turns += [self.ctx.model(turns, model="cheap").message, {"role": "user", "content": "Sure?"}]
    self.ctx.model(turns, model="cheap")
    return self.ctx.model(turns).text
    """

    lab.evaluate(lab.task(search=1), lab.harness("handing", solve), *TWO)

    assert ["Let me see." in str(seen.body) for seen in lab.provider.seen] == [False, True, False]


def test_the_cascade_asks_the_main_model_only_when_the_cheap_one_is_in_doubt(lab):
    def script(seen):
        seen.body["messages"] = [{"role": "user", "content": f"carefully {seen.last}"}]
        colour = knows_when_told(seen)
        return "I cannot tell." if colour == "blue" and seen.body["model"] == HAIKU else colour

    lab.provider.script = script

    sweep = lab.evaluate(lab.task(search=6, extra="labels: [red, green, blue]"), "cascade", *TWO)

    by_model = sweep.candidates.by_model[0]
    assert sweep.candidates.score[0] == 1
    assert (by_model[HAIKU]["calls"], by_model[SONNET]["calls"]) == (2, pytest.approx(1 / 3))


ROUTER = """
import pathlib
names = dict(line.split(": ") for line in pathlib.Path(__file__).with_name("models.yaml").read_text().splitlines())
turn = {"role": "user", "content": "carefully " + problem}
name = names["rare" if int(problem.split()[-1][:-1]) >= FIRST_RARE else "usual"]
return anthropic.Anthropic().messages.create(model=name, max_tokens=9, messages=[turn]).content[0].text
"""


def router(lab, first_rare):
    folder = lab.harness("router", ROUTER, top=f"{SDK}\nFIRST_RARE = {first_rare}")
    (folder / "models.yaml").write_text(f"usual: {HAIKU}\nrare: {SONNET}\n")
    return folder


def test_a_baseline_gets_a_model_that_it_names_only_on_held_out_items(lab):
    sweep = lab.optimize(lab.task(search=1, heldout=2), router(lab, 12000), iterations=0, controls=False)

    assert sweep.result.heldout["0000-router"].score == 1
    assert list(sweep.result.heldout["0000-router"].by_model) == [SONNET]


def test_a_rescore_keeps_the_codes_models_unless_it_is_given_another(lab):
    task = lab.task(search=4, heldout=0)
    sweep = lab.evaluate(task, router(lab, 6003), "model.concurrency=1")
    assert {name: use["calls"] for name, use in sweep.candidates.by_model[0].items()} == {
        HAIKU: 0.75,
        SONNET: 0.25,
    }

    lab.provider.seen = []
    same = rescore(sweep.path, task, out="same")
    assert not lab.provider.seen
    other = rescore(same.path, task, out="other", overrides=["model.name=claude-opus-5-6"])

    assert [seen.body["model"] for seen in lab.provider.seen] == ["claude-opus-5-6"] * 4
    assert len(Archive(other.path).manifest.swaps) == 2


def test_a_transfer_replaces_the_further_model_that_sdk_code_names(lab):
    harnesses = [lab.harness("plain", "return 'none'"), lab.harness("agent", through_sdk(HAIKU), top=SDK)]
    task = lab.task(search=1, heldout=1)
    sweep = lab.optimize(
        task, harnesses, *TWO, "controls=false", "winner.finalists=1", iterations=0, baseline="plain"
    )
    lab.provider.seen = []

    lab.cli("transfer", sweep.path, "models.cheap.name=claude-opus-5-6", "--out", "moved")

    assert [seen.body["model"] for seen in lab.provider.seen] == ["claude-opus-5-6"]


def test_a_missing_model_on_a_path_that_no_search_item_takes_cannot_be_shipped(lab):
    def rarely(name):
        return f"return self.ctx.model(problem, model={name}).text if 'object 12' in problem else 'red'"

    sweep = lab.optimize(lab.task(search=3, heldout=2), lab.harness("none", "return ''"), proposer="external")
    told = sweep.tell(
        [lab.harness("spelled", rarely("'large'")), lab.harness("hidden", rarely("'lar' + 'ge'"))]
    )

    assert told.status.tolist() == ["invalid", "scored"]
    assert "2 of them asked for a model that the sweep lacks" in " ".join(sweep.finish().notes)
    with pytest.raises(InputError, match="asks for the model 'large'"):
        export(sweep.path, out="package")


def test_a_search_for_savings_keeps_its_baseline_when_another_starts_from_it(lab):
    harnesses = [lab.harness("dear", "return self.ctx.model('carefully ' + problem).text")]
    task, settings = lab.task(search=3, heldout=0), [*TWO, "goal=cheaper", "iterations=0", "controls=false"]
    first = lab.optimize(task, [*harnesses, lab.harness("cheap", ASK_CHEAP)], *settings)
    assert first.result.frontier == ("0001-cheap",)

    assert (
        lab.optimize(task, lab.harness("plain"), *settings, start_from=first.path).result.baseline
        == "0001-dear"
    )


def test_the_baseline_of_a_search_for_savings_may_use_a_model_that_its_code_names(lab):
    harnesses = [lab.harness("mine", through_sdk(SONNET), top=SDK), lab.harness("relay")]
    task = lab.task(search=3, heldout=0)
    sweep = lab.optimize(task, harnesses, "goal=cheaper", iterations=0, controls=False)

    assert sweep.result.baseline == rescore(sweep.path, task, out="again").result.baseline == "0000-mine"
