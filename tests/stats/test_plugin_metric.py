"""A metric from outside says only how to compute its number, and then decides the whole sweep."""

import json
import math
from statistics import fmean

import pytest

from meta_harness import InputError, MetaHarnessError, Metric, register_metric
from meta_harness.api import reproduction
from meta_harness.api.blocking import block_on
from meta_harness.api.wiring import OpenOptions
from meta_harness.records.events import Scored
from meta_harness.records.progress import Progress
from meta_harness.records.task import Direction, Item, TaskSpec
from meta_harness.report.page.documents import ReportDocuments
from meta_harness.stats import registry
from meta_harness.stats.metric import GradedItem
from meta_harness.tasks.loading import load_task
from tests.support.lab import drafting, harness_source, with_proposer


class MacroF1(Metric):
    description = "Each label counts the same, however rare it is."

    def compute(self, results):
        scores = []
        for label in {result.target for result in results}:
            hits = sum(result.answer == result.target == label for result in results)
            answered = sum(result.answer == label for result in results)
            wanted = sum(result.target == label for result in results)
            scores.append(2 * hits / (answered + wanted))
        return fmean(scores)


class ErrorRate(Metric):
    higher_is_better = False

    def compute(self, results):
        return fmean(result.answer != result.target for result in results)


@pytest.fixture(autouse=True)
def metrics(monkeypatch):
    monkeypatch.setattr(registry, "_plug_ins", dict(registry._plug_ins))
    register_metric("plugin_f1", MacroF1)
    register_metric("error_rate", ErrorRate)


NUMBER = "n = int(problem.split()[-1][:-1])\n"
EAGER = NUMBER + "return 'blue' if n % 10 in (0, 1, 2, 5, 6) else 'red'"
"""It finds every blue object, at the price of three false alarms in ten."""


def skewed_task(lab, metric, heldout):
    """One object in five is blue."""
    task = lab.task(metric, search=20, heldout=heldout, extra=f"metric: {metric}")
    for path in task.glob("*.jsonl"):
        rows = [json.loads(line) for line in path.read_text().splitlines()]
        skewed = [row | {"colour": "red" if n % 5 else "blue"} for n, row in enumerate(rows)]
        path.write_text("".join(json.dumps(row) + "\n" for row in skewed))
    return task


def search(lab, metric, start, heldout):
    lab.provider.script = with_proposer(drafting(lambda iteration: {"eager": harness_source(EAGER)}))
    return lab.optimize(
        skewed_task(lab, metric, heldout), [start], "iterations=1", "controls=false", out=f"{metric}-sweep"
    )


def test_on_skewed_labels_it_picks_another_winner_than_the_mean_and_reproduces(lab):
    start = lab.harness("red", "return 'red'")

    by_mean, by_f1 = search(lab, "mean", start, heldout=5), search(lab, "plugin_f1", start, heldout=80)

    assert by_mean.result.winner == "0000-red"
    result, eager, red = by_f1.result, (4 / 7 + 10 / 13) / 2, 4 / 9
    assert (result.winner, result.frontier, result.verdict) == ("0001-eager", ("0001-eager",), "better")
    assert result.gain == pytest.approx(eager - red)
    assert 0 < result.interval[0] < result.gain < result.interval[1]
    assert list(by_f1.candidates.score) == pytest.approx([red, eager])
    assert (by_f1.candidates.stderr > 0).all()
    assert by_f1.compare("eager", "red").interval == result.interval
    assert ReportDocuments(by_f1.path).document("0/summary")["leader"] == "0001-eager"
    brief = (by_f1.path / "proposer/iteration-001/brief.md").read_text()
    assert MacroF1.description in brief
    assert "`stopped`" not in brief
    assert reproduce(by_f1.path).reproduced


def test_a_metric_with_its_own_direction_ranks_by_it_and_does_not_race(lab):
    lab.provider.script = with_proposer(
        drafting(lambda iteration: {"green": harness_source("return 'green'")})
    )
    start = lab.harness("red", "return 'red'")
    task = skewed_task(lab, "error_rate", heldout=5)

    sweep = lab.optimize(task, [start], "iterations=1", "winner.finalists=1")

    assert list(sweep.candidates.status) == ["scored", "scored"]
    assert list(sweep.candidates.score) == pytest.approx([0.2, 1])
    assert sweep.result.winner == "0000-red"
    compared = sweep.compare("green", "red")
    assert (compared.gain, len(compared.broken), compared.fixed) == (pytest.approx(-0.8), 16, ())


def reproduce(sweep):
    return block_on(reproduction.reproduce(sweep, None, OpenOptions({}, Progress())))


def graded(answers, group_size=1):
    """Every target is `a`."""
    return [
        GradedItem(
            "task",
            Item(id=f"search-{n}", input="", target="a", group=str(n // group_size)),
            (Scored(answer=answer, target="a", score=answer == "a"),),
        )
        for n, answer in enumerate(answers)
    ]


@pytest.mark.parametrize(
    ("wins", "group_size", "verdict"),
    [(4, 1, "no evidence"), (12, 1, "better"), (12, 12, "no evidence"), (24, 24, "no evidence")],
)
def test_the_bootstrap_needs_wins_in_many_groups(wins, group_size, verdict):
    ours, theirs = graded("a" * 24, group_size), graded("b" * wins + "a" * (24 - wins), group_size)

    difference = ErrorRate().gain(ours, theirs)

    assert (difference.gain, difference.verdict) == (pytest.approx(wins / 24), verdict)
    assert difference == ErrorRate().gain(ours, theirs)


def test_the_bootstrap_standard_error_agrees_with_the_formula_for_a_share():
    assert ErrorRate().standard_error(graded("ab" * 50)) == pytest.approx(0.05, rel=0.15)
    assert ErrorRate().standard_error(graded("ab" * 50, group_size=100)) is None


def test_a_metric_that_gives_no_number_is_named():
    class Undefined(Metric):
        def compute(self, results):
            return math.nan

    with pytest.raises(MetaHarnessError, match="The metric Undefined gave nan"):
        Undefined().score(graded("ab"))


def test_an_installed_package_adds_a_metric_by_an_entry_point(tmp_path, monkeypatch):
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[meta_harness.metrics]\nerrors = {__name__}:ErrorRate\n")
    monkeypatch.syspath_prepend(tmp_path)

    metric = registry.metric_for(TaskSpec(name="task", description="", metric="errors"))

    assert (type(metric), metric.direction, metric.item_direction) == (
        ErrorRate,
        Direction.MINIMIZE,
        "maximize",
    )


def test_an_unknown_metric_and_a_second_mean_are_refused(lab):
    with pytest.raises(InputError, match="Did you mean 'mean'"):
        load_task(lab.task(extra="metric: maen"))
    with pytest.raises(InputError, match="is built in"):
        register_metric("mean", MacroF1)
