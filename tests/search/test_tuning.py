"""A new leader's declared options are tuned with no call of the proposer."""

import pytest

from meta_harness import resume
from meta_harness.evaluation.plan import tuning
from meta_harness.settings.composing import compose
from meta_harness.tasks.loading import load_task
from tests.support.lab import drafting, harness_source, with_proposer

OPTIONS = """
from typing import Literal
KNOWN: Literal[1, 2, 3] = 2
"""
SOLVE = "return ['red', 'green', 'blue'][min(int(problem[-5:-1]) % 3, KNOWN - 1)]"


def test_a_new_leader_is_tuned_once_and_the_best_setting_wins(lab):
    drafts = {
        1: {"two": harness_source(SOLVE, top=OPTIONS)},
        2: {"worse": harness_source("return ''", top=OPTIONS)},
    }
    lab.provider.script = with_proposer(drafting(lambda n: drafts.get(n, {})))
    task = lab.task(search=6, heldout=0)

    sweep = lab.optimize(
        task, lab.harness("relay"), "winner.finalists=1", iterations=1, proposals=1, tune=5, controls=False
    )

    tuned = sweep.candidates[sweep.candidates.tuned]
    assert sorted(tuned.name) == ["known-1", "known-3"]
    assert tuned.parents.tolist() == [("0001-two",)] * 2
    assert sweep.result.winner.endswith("known-3")
    assert lab.json("reproduce", sweep.path)["reproduced"]
    assert resume(sweep.path, iterations=2).candidates.name.tolist()[4:] == ["worse"]


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        ({}, 4),
        ({"model.name": "claude-opus-5-6"}, 0),
        ({"budget.calls": 5000}, 0),
        ({"model": "local"}, 0),
        ({"proposer": "external"}, 0),
        ({"proposer": "external", "tune": 2}, 2),
        ({"tune": 0}, 0),
    ],
)
def test_tuning_is_on_by_default_only_where_scoring_is_cheap_beside_proposing(settings, count):
    assert tuning(compose(settings), [load_task("tickets")]) == count
