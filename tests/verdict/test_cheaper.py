"""The decisions with `goal=cheaper`, on scores and costs that are written straight into the traces."""

import asyncio
from contextlib import closing

import pytest

from meta_harness import InputError
from meta_harness.archive.score_table import ScoreTable, with_totals
from meta_harness.archive.trace import TraceWriter
from meta_harness.evaluation.power import outlook
from meta_harness.proposers.focus import SAVINGS, choose_focus
from meta_harness.records.calls import Spend
from meta_harness.records.candidate import ModelUse
from meta_harness.records.events import Learned
from meta_harness.records.settings import Stop
from meta_harness.search.stopping import setting_that_stops
from meta_harness.settings.composing import compose, cost_unit
from meta_harness.settings.overrides import parse
from meta_harness.verdict.replay import misreported_verdict
from tests.archive.written_sweep import UNSCORED, open_sweep, proposal, task, write_scores
from tests.verdict.test_decisions import conclude

N = 60


@pytest.fixture
def new_sweep(tmp_path, request, stages_already_run):
    def create(spec=None, **settings):
        tasks = [task(search=N, select=N, heldout=N, **spec or {})]
        settings = {"goal": "cheaper", "margin": 0.1, "controls": False, "race": False} | settings
        writer = open_sweep(tmp_path / "sweep", tasks, **settings).thing
        request.addfinalizer(writer.close)
        writer.change_manifest(writer.manifest.model_copy(update={"cost_unit": "usd"}))
        return writer

    return create


def missing(count, instead=0):
    return [instead] * count + [1] * (N - count)


def costing(usd):
    return [Spend(calls=1, tokens=10, usd=usd)] * N


def add(sweep, name, scores, usd, **figures):
    """It does the same on `search` and on `select`."""
    if name != "base":
        sweep.add_batch([proposal(name)], None)
    for split in ("search", "select"):
        write_scores(sweep, name, split, scores, used=costing(usd))
    candidate = sweep.find(name).model_copy(update={"status": "scored"})
    sweep.save(
        with_totals(sweep, candidate, ScoreTable.on(sweep, candidate, "search")).model_copy(update=figures)
    )


def duel(sweep, ours, our_fields=None, theirs=None, their_fields=None):
    add(sweep, "base", missing(0), 1)
    add(sweep, "new", missing(0), 0.25)
    write_scores(sweep, "new", "heldout", ours, **{"used": costing(0.25)} | (our_fields or {}))
    write_scores(
        sweep, "base", "heldout", theirs or missing(0), **{"used": costing(1)} | (their_fields or {})
    )
    return conclude(sweep)


@pytest.mark.parametrize(
    ("ours", "usd", "verdict", "words"),
    [
        (missing(0), 0.25, "cheaper", "a saving of 75.0%"),
        (missing(4), 0.25, "no evidence", "is not ruled out"),
        (missing(20), 0.25, "worse", "a loss beyond the margin"),
        (missing(0), 1, "no evidence", "not clearly lower"),
    ],
)
def test_the_verdict_needs_both_the_score_and_the_saving(new_sweep, ours, usd, verdict, words):
    result = duel(new_sweep(), ours, {"used": costing(usd)})
    assert result.verdict == verdict and words in result.summary
    assert (result.saving.share, result.margin) == (1 - usd, 0.1)


@pytest.mark.parametrize(("ours", "verdict"), [(1, "cheaper"), (0.5, "cheaper"), (1.5, "worse")])
def test_when_minimising_a_loss_is_a_higher_score(new_sweep, ours, verdict):
    assert duel(new_sweep({"direction": "minimize", "worst": 9}), [ours] * N).verdict == verdict


@pytest.mark.parametrize("gap", [UNSCORED, None])
def test_missing_items_cannot_produce_the_verdict(new_sweep, gap):
    result = duel(new_sweep(), missing(5, gap))
    assert result.interval[0] > -0.1 and result.saving.is_clear
    assert result.verdict == "no evidence" and "unscored could undo" in result.summary


@pytest.mark.parametrize(("usd", "verdict"), [(0.25, "cheaper"), (0.99, "no evidence")])
def test_a_missing_item_also_counts_against_the_saving(new_sweep, usd, verdict):
    result = duel(new_sweep(margin=0.3), missing(0), {"used": costing(usd)}, theirs=missing(2, UNSCORED))
    assert result.saving.is_clear and result.verdict == verdict


def test_no_crash_adds_to_the_saving(new_sweep):
    crashed = {"failure": ["exception"] * 30 + [None] * 30, "used": [Spend()] * 30 + costing(1)[:30]}
    result = duel(new_sweep(), missing(30), crashed, missing(30), crashed)
    assert (result.saving.winner, result.saving.baseline, result.verdict) == (1, 0.5, "no evidence")


def test_a_saving_that_the_baselines_cache_undoes_is_no_evidence(new_sweep):
    result = duel(new_sweep(), missing(0), their_fields={"used": costing(0.2), "cache_discount": [0.8] * N})
    assert (result.saving.share, result.saving.as_billed.gain) == pytest.approx((0.75, -0.25))
    assert result.verdict == "no evidence"


def test_a_missing_item_also_counts_against_the_saving_as_it_was_billed(new_sweep):
    cached = {"used": costing(0.255), "cache_discount": [0.745] * N}
    result = duel(new_sweep(margin=0.3), missing(0), theirs=missing(2, UNSCORED), their_fields=cached)
    assert result.saving.is_clear and result.verdict == "no evidence"


def test_reproduce_finds_an_inflated_saving(new_sweep):
    sweep = new_sweep()
    result = duel(sweep, missing(0))
    assert asyncio.run(misreported_verdict(sweep)) is None
    sweep.save_result(result.model_copy(update={"saving": result.saving.model_copy(update={"share": 0.9})}))
    assert "gives saving as" in asyncio.run(misreported_verdict(sweep))


def test_the_cheapest_within_the_margin_leads_but_a_safer_one_is_picked(new_sweep):
    sweep = new_sweep(winner={"finalists": 1})
    add(sweep, "base", missing(0), 1)
    add(sweep, "edge", missing(6), 0.1)
    add(sweep, "safe", missing(0), 0.3)
    add(sweep, "weak", missing(20), 0.01)
    sweep.save(sweep.find("edge").model_copy(update={"lead": "held"}))

    assert [c.name for c in sweep.ranked()] == ["edge", "safe", "base", "weak"]
    conclude(sweep)
    assert sweep.pick().winner == "0002-safe" and "preferred to 0001-edge" in sweep.pick().notes[0]


def test_the_baseline_wins_if_all_else_is_dearer_or_too_weak(new_sweep):
    sweep = new_sweep()
    add(sweep, "base", missing(9), 1)
    add(sweep, "dear", missing(0), 2)
    add(sweep, "weak", missing(40), 0.01)
    write_scores(sweep, "base", "heldout", missing(9), used=costing(1))
    result = conclude(sweep)
    assert (result.winner, result.verdict) == ("0000-base", "no evidence")


def test_a_starting_cascade_is_not_the_baseline_even_if_it_scores_best(new_sweep):
    sweep, use = new_sweep(), ModelUse(calls=1, tokens=1, usd=1)
    add(sweep, "base", missing(1), 1, by_model={"m": use})
    add(sweep, "cascade", missing(0), 0.2, by_model={"m": use, "small": use}, iteration=0)
    assert (sweep.baseline().name, sweep.leader().name) == ("base", "cascade")


def test_the_rules_for_stopping_follow_the_saving(new_sweep):
    sweep = new_sweep(stop=Stop(target=0.5, plateau=2))
    add(sweep, "base", missing(0), 1)
    assert setting_that_stops(sweep, 1) is None
    add(sweep, "weak", missing(20), 0.1)
    add(sweep, "lean", missing(1), 0.8)
    add(sweep, "dear", missing(0), 2)
    assert setting_that_stops(sweep, 4) is None
    add(sweep, "dearer", missing(0), 3)
    assert setting_that_stops(sweep, 5) == "stop.plateau=2"
    add(sweep, "half", missing(2), 0.5)
    assert setting_that_stops(sweep, 6) == "stop.target=0.5"


def test_the_plan_says_how_many_items_the_margin_takes():
    settings = compose(parse(["goal=cheaper"]))
    assert cost_unit(settings) == "usd" and cost_unit(compose({})) == "tokens"
    assert "too few" in outlook(settings, [task(heldout=100)])
    assert "about 2,079" in outlook(settings, [task(heldout=100)])
    assert "are enough" in outlook(settings, [task(heldout=2079)])
    with pytest.raises(InputError, match="share of the baseline's cost"):
        compose(parse(["goal=cheaper", "stop.target=50"]))


def test_proposers_that_work_at_once_are_each_asked_for_a_saving(new_sweep):
    sweep = new_sweep()
    add(sweep, "base", missing(0), 1)
    add(sweep, "weak", missing(20), 0.1)
    first = choose_focus(sweep, sweep.candidates(), [])
    assert first == "Bring the score of 0001-weak within the margin, and keep it cheap."
    assert choose_focus(sweep, sweep.candidates(), [first]) in SAVINGS


def test_dear_learning_is_stated_with_the_items_that_repay_it(new_sweep):
    sweep = new_sweep()
    duel(sweep, missing(0))
    with closing(TraceWriter(sweep.trace(sweep.find("new"), "task"))) as trace:
        trace.write(Learned(item="learn-0", used=Spend(calls=9, usd=75)))
    assert (
        "$75.00 more than the baseline's, once, which the saving repays after 100 items"
        in conclude(sweep).summary
    )
