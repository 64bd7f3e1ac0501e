"""The task's metric decides a whole sweep, and slices and the gate work from the command line."""

import json
import shutil

import pytest
from sklearn.metrics import f1_score

from meta_harness import Sweep
from meta_harness.metrics import permission
from tests.support.lab import all_text, drafting, harness_source, with_proposer

NUMBER = "n = int(problem.split()[-1][:-1])\n"
ASK = "self.ctx.model('Hello')\n"
EAGER = NUMBER + "return 'blue' if n % 10 in (0, 1, 2, 5, 6) else 'red'"
"""It finds every blue object, at the price of three false alarms in ten."""
OWN = """
def recall_of_each(targets, answers):
    pairs = list(zip(targets, answers))
    return sum(pairs.count((label, label)) / targets.count(label) for label in set(targets)) / len(set(targets))
"""


def skewed_task(lab, metric, *, search=20, heldout=160, select=0, **options):
    """One object in five is blue. Each split has its own two regions, and the false alarms are all in one."""
    task = lab.task(search=search, heldout=heldout, select=select, extra=f"metric: {metric}", **options)
    for path in task.glob("*.jsonl"):
        rows = [json.loads(line) for line in path.read_text().splitlines()]
        for n, row in enumerate(rows):
            side = "north" if n % 10 in (1, 2, 6) else "south"
            row |= {"colour": "red" if n % 5 else "blue", "region": f"{path.stem}-{side}"}
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return task


def search(lab, task, drafts, *overrides, start="return 'red'"):
    sources = {name: harness_source(code) for name, code in drafts.items()}
    lab.provider.script = with_proposer(drafting(lambda iteration: sources))
    return lab.optimize(task, [lab.harness("start", start)], "iterations=1", *overrides)


def test_macro_f1_picks_the_winner_and_the_verdict_names_the_slice_that_paid_for_it(lab):
    sweep = search(lab, skewed_task(lab, "macro_f1", select=20), {"eager": EAGER}, "controls=true")

    result, held = sweep.result, sweep.items.query("stage == 'heldout' and candidate == '0001-eager'")
    assert (result.winner, result.frontier, result.verdict) == ("0001-eager", ("0001-eager",), "better")
    assert list(sweep.candidates.lead)[1] == "held"
    assert result.heldout["0001-eager"].score == pytest.approx(
        f1_score(held.target, held.answer, average="macro")
    )
    assert result.controls[-1].figures["scores"] == pytest.approx([sweep.candidates.score[1]] * 3)
    assert {(s.column, s.value) for s in result.worse_slices} == {
        ("colour", "red"),
        ("region", "heldout-north"),
    }
    assert "On the 48 items whose region is 'heldout-north'" in lab.cli("show", sweep.path).stdout
    brief = (sweep.path / "proposer/iteration-001/brief.md").read_text()
    assert "`blue`: F1 0.00; found in 0 of 4, and given wrongly to 0" in brief
    for folder in ("proposer", "candidates", "traces", "tasks"):
        assert "north" not in all_text(sweep.path / folder)
    assert "north" not in result.summary + "".join(result.notes)
    assert lab.json("reproduce", sweep.path)["reproduced"]
    lab.cli("share", sweep.path, "--out", "shared")
    assert "heldout-north" not in all_text("shared")

    by_colour = sweep.slices("eager", by="Colour")
    assert by_colour[["split", "value", "items", "score", "is_item_mean"]].values.tolist() == [
        ["search", "blue", 4, 1, True],
        ["search", "red", 16, 0.625, True],
        ["heldout", "blue", 32, 1, True],
        ["heldout", "red", 128, 0.625, True],
    ]
    assert lab.json("show", sweep.path, "eager", "--by", "colour") == by_colour.to_dict("records")
    north, south = sweep.compare("eager", "start", by="region").slices
    assert (north.gain, north.is_worse, south.is_item_mean, south.score) == (-1, True, False, 1)
    assert "clearly worse" in lab.cli("compare", sweep.path, "eager").stdout
    assert "Did you mean 'region'" in lab.cli("show", sweep.path, "--by", "regoin", status=2).stderr


def test_a_race_goes_by_the_metric_and_not_by_the_mean(lab):
    task = skewed_task(lab, "mcc", search=100, heldout=0)
    keen = NUMBER + "return 'red' if n % 10 in (3, 4, 7, 8, 9, 6) else 'blue'"
    drafts = {"red": ASK + "return 'red'", "keen": ASK + keen}

    sweep = search(lab, task, drafts, "race=true", "controls=false", "winner.finalists=1", start=ASK + EAGER)

    red, keen = (sweep.candidates.set_index("name").loc[name] for name in ("red", "keen"))
    assert (red.status, keen.status) == ("stopped", "scored")  # On the mean, red is ahead of its rival.
    assert red["items"] <= 64 and red.lost["difference"]["gain"] < -0.3


def test_the_tasks_own_metric_decides_and_a_foreign_sweep_does_not_run_it_unasked(lab, monkeypatch):
    task = skewed_task(lab, "own.py:recall_of_each", heldout=80, files={"own.py": OWN})
    sweep = search(lab, task, {"eager": EAGER}, "controls=false")
    assert (sweep.result.verdict, sweep.result.gain) == ("better", pytest.approx(0.3125))
    assert lab.json("compare", sweep.path, "eager")["interval"] == list(sweep.result.interval)

    shutil.rmtree(permission.state_folder())
    monkeypatch.setattr(permission, "_allowed", {})
    for words in (["list"], ["show"], ["show", "eager"], ["report"], ["reproduce"]):
        lab.cli(words[0], sweep.path, *words[1:])
    assert "--yes" in lab.cli("show", sweep.path, "eager", "--by", "region", status=2).stderr
    assert lab.json("compare", sweep.path, "eager", "--yes")["gain"] == sweep.result.gain
    assert Sweep(sweep.path).compare("eager", "start", trust=True).gain == sweep.result.gain


def test_pass_all_prefers_the_harness_that_never_slips(lab):
    task = lab.task(search=30, heldout=0, extra="metric: pass_all")
    right = NUMBER + "colour = ('red', 'green', 'blue')[n % 3]\n"
    flaky = lab.harness(
        "flaky", right + "return colour if random.random() < 0.75 else ''", top="import random"
    )
    steady = lab.harness("steady", right + "return colour if n % 5 > 1 else ''")

    sweep = lab.evaluate(task, [flaky, steady], "trials=4")

    by_item = sweep.items.groupby(["candidate", "item"]).score
    assert list(sweep.candidates.score) == pytest.approx(list(by_item.min().groupby("candidate").mean()))
    assert by_item.mean()["0000-flaky"].mean() > sweep.candidates.score[1] > sweep.candidates.score[0]


def test_a_saving_has_to_keep_the_metric_and_not_just_the_mean(lab):
    task = skewed_task(lab, "f1\npositive: blue", search=40, heldout=0)
    right = NUMBER + "return 'red' if n % 5 else 'blue'"
    drafts = {"half": NUMBER + "return 'red' if n % 10 else 'blue'", "lean": ASK + right}

    sweep = search(lab, task, drafts, "goal=cheaper", "margin=0.15", "controls=false", start=ASK * 2 + right)

    assert sweep.items.query("candidate == '0001-half' and stage == 'search'").score.mean() == pytest.approx(
        0.9
    )
    assert sweep.result.winner == "0002-lean"
    assert "The positive label is `blue`." in (sweep.path / "proposer/iteration-001/brief.md").read_text()


def test_under_pass_all_the_vote_has_to_pass_in_every_trial_too(lab):
    task = lab.task(search=3, heldout=3, extra="metric: pass_all")
    drafts = {"twice": ASK * 2 + NUMBER + "return ('red', 'green', 'blue')[n % 3]"}

    sweep = search(lab, task, drafts, "trials=2", start=ASK + "return 'red'")

    assert set(sweep.items.query("stage == 'vote'").trial) == {0, 1, 2, 3}
    assert sweep.result.controls[1].figures["voted"] == pytest.approx(1 / 3)
