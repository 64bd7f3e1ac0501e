"""With `group:`, every figure of a sweep rests on the groups."""

import json

import pytest

from meta_harness import MetaHarnessError, resume
from meta_harness.api.checking.check import power_of
from meta_harness.tasks.loading import load_task
from tests.support.lab import asking
from tests.verdict.test_verdict import QUICK, run

NUMBER = "n = int(problem.split()[-1][:-1])\n"


def in_passages(task, size):
    for path in task.glob("*.jsonl"):
        rows = [json.loads(line) for line in path.read_text().splitlines()]
        grouped = [row | {"passage": f"{path.stem} {place // size}"} for place, row in enumerate(rows)]
        path.write_text("".join(json.dumps(row) + "\n" for row in grouped))
    return task


def test_winning_one_passage_is_no_evidence(lab):
    task = in_passages(lab.task(search=3, heldout=36, extra="group: passage"), 12)
    one_passage = NUMBER + "return ['red', 'green', 'blue'][n % 3] if n < 12012 else 'red'"

    sweep = run(lab, task, {"narrow": one_passage}, start=lab.harness("red", "return 'red'"), **QUICK)

    result = sweep.result
    assert (result.gain, result.groups, result.verdict) == (pytest.approx(8 / 36), 3, "no evidence")
    assert "from 3 groups" in result.summary
    compared = sweep.compare("narrow", "red")
    assert (compared.interval, compared.groups, compared.tasks["colours"].groups) == (result.interval, 3, 3)
    assert sweep.candidates.stderr.isna().all()
    assert lab.json("reproduce", sweep.path)["reproduced"]


def test_the_adverse_case_for_unscored_items_rests_on_groups_too(lab):
    files = {"s.py": "def score(answer, item): return (answer == item.target) / (answer != 'unsure')"}
    task = lab.task(search=3, heldout=36, extra="group: passage\nscorer: s.py:score", files=files)
    shy = NUMBER + "if n >= 12030: return 'unsure'\n" + asking("carefully")
    with pytest.raises(MetaHarnessError, match="scorer's fault"):
        run(
            lab,
            in_passages(task, 6),
            {"shy": shy},
            start=lab.harness("red", "return 'red'"),
            out="s",
            **QUICK,
        )

    result = resume("s").result

    assert result.interval[0] > 0
    assert (result.groups, result.verdict) == (5, "no evidence")


@pytest.mark.parametrize(
    ("size", "said"),
    [(25, "300 held-out items in 12 groups can detect a gain of about 0.58"), (300, "too little")],
)
def test_the_detectable_gain_counts_groups(lab, size, said):
    assert said in power_of(
        [load_task(str(in_passages(lab.task(heldout=300, extra="group: passage"), size)))]
    )


def test_a_split_without_groups_may_also_be_too_small_to_show_a_gain(lab):
    assert power_of([load_task(lab.task(heldout=1))]).startswith(
        "With 1 held-out item, no gain can be detected"
    )
