"""The verdict's decisions, on scores that are written straight into the traces."""

import asyncio
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from meta_harness.archive.inheritance import exposure_files
from meta_harness.records.events import Scored
from meta_harness.records.manifest import Exposure
from meta_harness.records.progress import Progress
from meta_harness.records.task import Item, TaskSpec
from meta_harness.stats.metric import GradedItem
from meta_harness.verdict import conclusion
from meta_harness.verdict.compare import compare
from meta_harness.verdict.controls import majority_vote
from meta_harness.verdict.replay import misreported_verdict
from tests.archive.written_sweep import UNSCORED, add_scored, open_sweep, task, write_scores


@pytest.fixture
def new_sweep(tmp_path, request, stages_already_run):
    def create(*tasks, finalists=1, inherited=None):
        settings = {"controls": False, "race": False, "winner": {"finalists": finalists}}
        writer = open_sweep(tmp_path / "sweep", tasks, inherited, **settings).thing
        request.addfinalizer(writer.close)
        return writer

    return create


def conclude(sweep):
    session = SimpleNamespace(
        archive=sweep,
        settings=sweep.manifest.settings,
        progress=Progress(),
        ledger=SimpleNamespace(spent={}),
        spending=lambda *limits: nullcontext(),
    )
    return asyncio.run(conclusion.conclude(session, "iterations=1"))


def duel(new_sweep, ours, theirs, **options):
    """`new` wins the search, and the two then have these held-out scores."""
    sweep = new_sweep(task(heldout=len(ours)), **options)
    add_scored(sweep, "base", [0, 0])
    add_scored(sweep, "new", [1, 1])
    write_scores(sweep, "new", "heldout", ours)
    write_scores(sweep, "base", "heldout", theirs)
    return sweep


def test_when_minimising_the_lowest_finalist_wins_and_a_lower_item_is_fixed(new_sweep):
    sweep = new_sweep(task(direction="minimize", worst=9, select=2), finalists=2)
    add_scored(sweep, "base", [5, 5])
    add_scored(sweep, "new", [1, 6])
    write_scores(sweep, "base", "select", [5, 5])
    write_scores(sweep, "new", "select", [2, 2])

    assert conclude(sweep).winner == "0001-new"
    compared = compare(sweep, sweep.find("new"), sweep.find("base"))
    assert (compared.fixed, compared.broken) == (("task/search-000",), ("task/search-001",))


def test_a_finalists_unscored_item_counts_as_failed(new_sweep):
    sweep = new_sweep(task(select=3), finalists=2)
    add_scored(sweep, "base", [0, 0])
    add_scored(sweep, "new", [1, 1])
    write_scores(sweep, "base", "select", [1, 1, 0])
    write_scores(sweep, "new", "select", [1, UNSCORED, UNSCORED])

    assert conclude(sweep).winner == "0000-base"


def test_a_leader_that_misses_a_required_item_cannot_win(new_sweep):
    sweep = new_sweep(task())
    add_scored(sweep, "base", [0, 0])
    add_scored(sweep, "new", [1, 0], missed_required=1)

    assert conclude(sweep).winner == "0000-base"


def test_only_the_first_opening_confirms_and_only_a_new_score_makes_a_second(new_sweep):
    sweep = duel(new_sweep, [1] * 12, [0] * 12)

    first, again = conclude(sweep), conclude(sweep)
    add_scored(sweep, "late", [0, 1])
    write_scores(sweep, "late", "heldout", [1] * 12)
    extended = conclude(sweep)

    assert [result.exploratory for result in (first, again, extended)] == [False, False, True]
    assert [pick.opening for pick in sweep.picks()] == [1, 2]
    assert not compare(sweep, sweep.find("new"), sweep.find("base")).exploratory
    assert compare(sweep, sweep.find("late"), sweep.find("base")).exploratory


def test_items_that_an_earlier_sweep_opened_confirm_nothing(new_sweep):
    sweep = duel(new_sweep, [1, 1], [0, 0], inherited=exposure_files(Exposure(heldout_opened=True)))

    assert conclude(sweep).exploratory


def test_a_clear_gain_on_the_search_items_alone_is_no_evidence(new_sweep):
    sweep = new_sweep(task(search=12, heldout=0))
    add_scored(sweep, "base", [0] * 12)
    add_scored(sweep, "new", [1] * 12)

    result = conclude(sweep)

    assert result.interval[0] > 0
    assert (result.split, result.verdict) == ("search", "no evidence")


@pytest.mark.parametrize(
    ("ours", "theirs", "verdict"),
    [
        ([1] * 12 + [UNSCORED], [0] * 13, "better"),
        ([0] * 13, [1] * 12 + [UNSCORED], "worse"),
        ([1] * 8 + [UNSCORED] * 8, [0] * 8 + [1] * 8, "no evidence"),
        ([1] * 8 + [0] * 8, [0] * 8 + [UNSCORED] * 8, "no evidence"),
        ([1] * 8 + [0] * 8, [0] * 8 + [None] * 8, "better"),
    ],
    ids=["a safe lead", "a safe loss", "our misses", "their hits", "cut off by a cap"],
)
def test_a_verdict_must_hold_however_the_unscored_items_would_have_gone(new_sweep, ours, theirs, verdict):
    assert conclude(duel(new_sweep, ours, theirs)).verdict == verdict


def test_both_scores_and_the_gap_are_taken_on_the_items_that_both_have(new_sweep):
    result = conclude(duel(new_sweep, [1, 0, 1, 1], [0, 0, None, None]))

    assert (result.items, result.heldout["0001-new"].score, result.gap) == (2, 0.5, 0.5)


def two_tasks(new_sweep, other):
    sweep = new_sweep(task(), other)
    add_scored(sweep, "base", [0, 0])
    add_scored(sweep, "new", {"task": [1, 1], "other": [0, 0]})
    write_scores(sweep, "new", "heldout", [1, 1])
    write_scores(sweep, "base", "heldout", [0, 0])
    return sweep


def test_there_is_no_heldout_verdict_while_one_task_has_no_scored_item(new_sweep):
    assert conclude(two_tasks(new_sweep, task("other"))).split == "search"


def test_the_gap_leaves_out_a_task_that_has_no_heldout_split(new_sweep):
    result = conclude(two_tasks(new_sweep, task("other", heldout=0)))

    assert (result.split, result.gap) == ("heldout", 0)


def test_a_frontier_candidate_that_was_cut_short_gets_no_heldout_score(new_sweep):
    sweep = duel(new_sweep, [1, 1], [0, 0])
    add_scored(sweep, "cheap", [1, 0])
    sweep.save(sweep.find("new").model_copy(update={"tokens_per_item": 5}))
    write_scores(sweep, "cheap", "heldout", [1, None])

    result = conclude(sweep)

    assert "0002-cheap" in result.frontier
    assert set(result.heldout) == {"0000-base", "0001-new"}


@pytest.mark.parametrize("change", [{"verdict": "better"}, {"exploratory": True}, {"items": 3}])
def test_the_audit_names_a_changed_figure(new_sweep, change):
    sweep = duel(new_sweep, [1, 0], [0, 0])
    result = conclude(sweep)
    assert asyncio.run(misreported_verdict(sweep)) is None

    sweep.save_result(result.model_copy(update=change))

    assert f"gives {next(iter(change))} as" in asyncio.run(misreported_verdict(sweep))


def test_a_vote_takes_the_most_common_answer():
    trials = tuple(Scored(answer=answer, target="a", score=0) for answer in ("b", None, "a", "a"))
    row = GradedItem("task", Item(id="search-000", input=""), trials)

    assert majority_vote(row, TaskSpec(name="task", description="")).trials == (trials[2],)
