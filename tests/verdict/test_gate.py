"""`evaluate` as a gate in CI: status 3 means that it was missed, and nothing else does."""

import pytest

from meta_harness import InputError, MetaHarnessError, Sweep
from tests.support.lab import RELAY

RIGHT = "return ('red', 'green', 'blue')[int(problem.split()[-1][:-1]) % 3]"
NO_BLUE = RIGHT + ".replace('blue', 'red')"


def test_a_drop_beyond_the_limit_gives_3_and_lists_the_items_that_broke(lab):
    task, worse = lab.task(), lab.harness("worse", NO_BLUE)
    before = lab.evaluate(task, lab.harness("right", RIGHT), out="before")
    gated = ("evaluate", task, "--harness", worse, "--against", before.path)

    printed = lab.cli(*gated, "--max-drop", "0.3", "--out", "after", status=3).stdout

    assert "a drop of 0.333, and 0.3 is allowed" in printed
    assert printed.count("(target 'blue', answer 'red')") == 3
    after = Sweep("after")
    (check,) = after.gate(against=before).checks
    blue = after.items.query("target == 'blue'").item
    assert (check.passed, check.comparison.broken) == (False, tuple(f"colours/{item}" for item in blue))
    assert before.gate(against=after).passed
    assert not after.gate(against=before, max_drop=0.5, min_score=0.7).passed
    assert lab.json(*gated, "--max-drop", 1 / 3, "--min-score", 2 / 3)["passed"]


def test_where_lower_is_better_the_gate_turns_round(lab):
    files = {"scorer.py": "def score(answer, item): return len(answer)"}
    task = lab.task(extra="scorer: scorer.py:score\ndirection: minimize\nworst: 100", files=files)
    short, long = (
        lab.evaluate(task, lab.harness(word, f"return {word!r}"), out=word) for word in ("a", "abc")
    )

    assert [long.gate(min_score=limit).passed for limit in (2, 3, 4)] == [False, True, True]
    assert [long.gate(against=short, max_drop=drop).passed for drop in (1, 2)] == [False, True]
    assert short.gate(against=long).passed


def test_unscored_items_neither_pass_nor_miss_the_gate(lab):
    files = {"scorer.py": "def score(answer, item): return 1 / (item.target != 'blue')"}
    task = lab.task(extra="scorer: scorer.py:score", files=files)
    gated = ("evaluate", task, "--harness", lab.harness("relay", RELAY))

    lab.cli(*gated, "--min-score", "0", "--out", "faulty", status=1)

    with pytest.raises(MetaHarnessError, match="cannot be decided"):
        Sweep("faulty").gate(min_score=2)


def test_a_cap_that_cuts_the_scoring_short_gives_1(lab):
    gated = ("evaluate", lab.task(), "--harness", lab.harness("twice", f"self.ctx.model('Hello')\n{RELAY}"))
    said = lab.cli(*gated, "budget.calls=12", "--min-score", "0", status=1).stderr
    assert "cannot be decided" in said and "run this command again" in said and "Continue with" not in said


def test_sweeps_that_cannot_be_paired_are_refused_before_any_call(lab):
    before = lab.evaluate(lab.task(), lab.harness("right", RIGHT), out="before")
    gated = ("evaluate", lab.task("other", search=6), "--harness", lab.harness("relay"), "--out", "after")

    assert "cannot be paired" in lab.cli(*gated, "--against", before.path, status=2).stderr

    assert not lab.provider.seen and not (lab.folder / "after").exists()
    for wrong in ({}, {"max_drop": 0.1}, {"min_score": float("nan")}, {"against": before, "max_drop": -1}):
        with pytest.raises(InputError):
            before.gate(**wrong)


def test_the_gate_splits_the_rows_as_the_earlier_sweep_did(lab):
    red = lab.harness("red", "return 'red'")
    before = lab.evaluate("tickets", red, "seed=5", "splits.search=10", out="before")
    assert lab.json("evaluate", "tickets", "--harness", red, "--against", before.path)["passed"]
