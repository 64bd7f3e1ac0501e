"""Caps are hard, and a capped sweep still ends with a result."""

import json
import re

import pytest

from meta_harness import InputError, resume
from meta_harness.evaluation.plan import make_plan
from meta_harness.records.calls import Spend
from meta_harness.settings.composing import compose, require_caps_that_hold
from meta_harness.tasks.loading import load_task
from tests.support.lab import asking, drafting, harness_source, with_proposer
from tests.support.provider import Say

PRICE = ("model.price.input=1000", "model.price.output=1000", "model.max_tokens=50")
QUICK = ("controls=false", "winner.finalists=1")


def endless_drafts(iteration):
    return {f"try-{iteration}": harness_source(asking(f"carefully {iteration}"))}


def spent(sweep):
    return sum(sweep.result.spent.values(), Spend())


@pytest.mark.parametrize(("cap", "each_call"), [("calls=25", 1), ("tokens=1500", 60), ("usd=1.5", 0.06)])
def test_a_cap_holds_at_high_concurrency_and_across_resumes(lab, cap, each_call):
    lab.provider.script = lambda seen: Say("red", usage={"input_tokens": 10, "output_tokens": 50}, delay=0.02)
    unit, _, limit = cap.partition("=")

    sweep = lab.evaluate(
        lab.task(search=60), lab.harness("relay"), f"budget.{cap}", "model.concurrency=64", *PRICE
    )
    resume(sweep.path)

    assert 0.8 * float(limit) < len(lab.provider.seen) * each_call <= float(limit)
    assert sweep.candidates.loc[0, ["status", "score"]].tolist() == ["incomplete", None]
    assert resume(sweep.path, budget={unit: 10**6}).candidates.status[0] == "scored"
    assert len(lab.provider.seen) == 60


def test_time_is_capped_too(lab):
    lab.provider.latency = 600

    sweep = lab.evaluate(lab.task(), lab.harness("relay"), "budget.seconds=3")
    asked = len(lab.provider.seen)

    assert resume(sweep.path).candidates.status[0] == "incomplete"
    assert len(lab.provider.seen) == asked


def test_a_call_whose_reply_was_lost_is_charged_in_full(lab):
    replies = iter([Say("red", broken=True)])
    lab.provider.script = lambda seen: next(replies, "red")

    sweep = lab.optimize(lab.task(search=1, heldout=0), lab.harness("relay"), iterations=0, controls=False)

    assert spent(sweep).calls == 2
    assert spent(sweep).tokens > 4096


def test_a_capped_sweep_keeps_enough_for_the_verdict_and_can_be_extended(lab):
    lab.provider.script = with_proposer(drafting(endless_drafts))

    sweep = lab.optimize(lab.task(heldout=30), lab.harness("relay"), "budget.calls=130", proposals=1)

    result = sweep.result
    assert (result.verdict, result.items, result.ended_by) == ("better", 30, "budget.calls=130")
    assert spent(sweep).calls == len(lab.provider.seen) <= 130
    assert set(result.spent) == {"harness", "proposer"}
    assert resume(sweep.path).result == result
    assert len(lab.provider.seen) == spent(sweep).calls, "resuming a finished sweep costs nothing"

    before = len(sweep.candidates)
    resume(sweep.path, overrides=["budget.calls=300"])
    assert len(sweep.candidates) > before
    assert sweep.result.exploratory and not result.exploratory


def test_a_cap_too_small_for_all_of_heldout_gives_a_verdict_on_part_and_says_so(lab):
    harnesses = [lab.harness("relay"), lab.harness("careful", asking("carefully"))]

    result = lab.optimize(lab.task(heldout=60), harnesses, "budget.calls=70", baseline="relay").result

    assert result.winner == "0001-careful" and 10 < result.items <= 26
    assert f"rests on {result.items} of the 60" in " ".join(result.notes)


def test_cache_tokens_are_priced_at_their_own_rates(lab):
    usage = {
        "input_tokens": 10,
        "output_tokens": 20,
        "cache_read_input_tokens": 1000,
        "cache_creation_input_tokens": 100,
    }
    lab.provider.script = lambda seen: Say("red", usage=usage)

    candidate = lab.evaluate(
        lab.task(search=1), lab.harness("relay"), "model.name=claude-sonnet-5-6"
    ).candidates.iloc[0]

    assert candidate.tokens == 1130
    assert candidate.usd == pytest.approx((10 * 2 + 20 * 10 + 1000 * 0.1 + 100 * 2.5) / 1e6)


def test_an_unknown_price_is_shown_as_unknown(lab):
    sweep = lab.evaluate(lab.task(), lab.harness("relay"), "model.name=homemade")

    assert lab.json("list", sweep.path)[0]["usd"] is None
    assert "unknown" in lab.cli("list", sweep.path).stdout


def test_off_loopback_an_unknown_price_needs_a_stated_one_or_a_token_cap():
    remote = {"model": "openai", "model.name": "homemade", "model.base_url": "https://models.example/v1"}

    with pytest.raises(InputError, match="price of homemade is unknown"):
        require_caps_that_hold(compose(remote))
    require_caps_that_hold(compose(remote | {"budget.tokens": 1000}))
    require_caps_that_hold(compose(remote | {"model.price.input": 1, "model.price.output": 2}))


def test_the_plan_fits_the_budget_and_grows_with_it():
    task = load_task("tickets")
    small, large = (make_plan(compose({"budget.usd": usd}), [task], starting=2) for usd in (5, 15))

    assert 0 < small.iterations < large.iterations <= 20
    assert 4 < (small.proposing + small.scoring + small.verdict).usd <= 5
    assert all(part in str(large) for part in ("proposing $", "scoring $", "the verdict $", "iterations"))


@pytest.mark.parametrize(
    ("setting", "drafts", "iterations"),
    [
        ("stop.target=0.9", endless_drafts, 1),
        ("stop.plateau=2", endless_drafts, 3),
        ("stop.empty=2", lambda n: {}, 2),
    ],
)
def test_other_reasons_to_stop(lab, setting, drafts, iterations):
    lab.provider.script = with_proposer(drafting(drafts))

    sweep = lab.optimize(lab.task(heldout=0), lab.harness("relay"), setting, *QUICK, proposals=1)

    assert sweep.result.ended_by == setting
    assert len(list(sweep.path.glob("proposer/iteration-*"))) == iterations


@pytest.mark.parametrize(
    ("solve", "cap"),
    [
        ("return self.ctx.model(problem, max_tokens=10**8).text", "budget.usd=10"),
        ("return [self.ctx.model(problem).text for _ in range(10)][0]", "budget.calls=300"),
    ],
)
def test_one_extravagant_proposal_does_not_end_the_search(lab, solve, cap):
    drafts = drafting(lambda n: endless_drafts(n) if n > 1 else {"dear": harness_source(solve)})
    lab.provider.script = with_proposer(drafts)

    sweep = lab.optimize(lab.task(heldout=30), lab.harness("relay"), cap, *QUICK, proposals=1, iterations=2)

    assert sweep.candidates.status.tolist() == ["scored", "incomplete", "scored"]
    assert "costs too much" in sweep.candidates.reason[1]
    assert (sweep.result.ended_by, sweep.result.items) == ("iterations=2", 30)


def test_a_higher_cap_completes_the_confirming_verdict_before_searching_on(lab):
    lab.provider.script = with_proposer(drafting(endless_drafts))
    harnesses = [lab.harness("relay"), lab.harness("careful", asking("carefully"))]
    sweep = lab.optimize(lab.task(heldout=36), harnesses, "budget.calls=70", "iterations=1", baseline="relay")

    resume(sweep.path, budget={"calls": 1000})

    first = json.loads((sweep.path / "private/results/001.json").read_text())
    assert (first["items"], first["exploratory"], sweep.result.exploratory) == (36, False, True)
    assert lab.json("reproduce", sweep.path)["reproduced"]


def test_a_budget_that_buys_no_iteration_is_refused_before_any_call(lab):
    said = lab.cli("run", lab.task(), "budget.usd=0.1", status=2).stderr

    assert "budget.usd=0.1 buys no iteration" in said
    assert not lab.provider.seen and not (lab.folder / "runs").exists()


def test_a_perfect_baseline_ends_the_search_unless_it_is_too_dear_to_win(lab):
    lab.provider.script = with_proposer(drafting(endless_drafts))
    task, careful = lab.task(search=3, heldout=0), lab.harness("careful", asking("carefully"))

    sweep = lab.optimize(task, careful, *QUICK, iterations=1)

    assert "already solves every search item" in sweep.result.ended_by
    assert "proposer" not in sweep.result.spent
    assert resume(sweep.path, stop={"perfect": False}).result.ended_by == "iterations=1"
    too_dear = lab.optimize(task, careful, *QUICK, "winner.max_tokens=1", iterations=1)
    assert too_dear.result.ended_by == "iterations=1"


def test_check_plans_by_a_real_item_and_a_sweep_revises_its_plan_by_its_starting_harnesses(lab):
    task = lab.task(search=4, heldout=0)
    talkative = lab.harness(
        "talkative", "return [self.ctx.model(f'{n} {problem}').text for n in range(20)][0]"
    )
    words = [task, "--harness", talkative, "iterations=1", "proposals=1", *QUICK]

    checked = next(found["detail"] for found in lab.json("check", *words) if found["check"] == "cost")
    lab.provider.script = with_proposer(drafting(endless_drafts))
    guessed, revised = (
        line for line in lab.cli("run", *words).stderr.splitlines() if "Estimated plan" in line
    )

    # The starting harness and one proposal each take 20 calls on each of the 4 items.
    assert re.search(r"scoring \S+ in 160 calls.*the one item that ran", checked)
    assert re.search(r"scoring \S+ in 8 calls.*a guess", guessed)
    assert re.search(r"scoring \S+ in 160 calls.*what 0000-talkative has cost", revised)
