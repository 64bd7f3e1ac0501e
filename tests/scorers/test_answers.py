"""Answers as models write them, graded as a sweep grades them."""

import asyncio
import json
from pathlib import Path

import pytest

from meta_harness.api import wiring
from meta_harness.records.settings import Limits
from meta_harness.records.task import Item, Task, TaskSpec
from meta_harness.scorers.grading import ONLY_THINKING, Grader, ScorerFault, vote_of
from meta_harness.workers.executor import SandboxConfig
from meta_harness.workers.local import LocalExecutor

FILES = sorted((Path(__file__).parents[1] / "tasks/cases").glob("*answers.jsonl"))
CASES = [json.loads(line) for file in FILES for line in file.read_bytes().splitlines()]
OWN = {"scorer.py": b"def score(answer, item):\n    return answer in [item.target, *item.accepted]\n"}
SCORERS = ["exact", "label_set", "number", "math", "scorer.py:score"]


def grades(folder, scorer, attempts, options=None):
    async def grade_all():
        site = SandboxConfig(wiring.working_sandbox("auto"), folder, (), Limits(), {})
        spec = TaskSpec(name="t", description="", scorer=scorer, scorer_options=options or {})
        grader = Grader(Task(spec, {}, OWN), LocalExecutor(site), None, site, None)
        try:
            await grader.load()
            return [await grader.grade(answer, item, []) for answer, item in attempts]
        finally:
            await grader.close()

    return asyncio.run(grade_all())


def item(target, *accepted):
    return Item(id="i", input="", target=target, accepted=accepted)


def kind_of(case):
    return case["scorer"], json.dumps(case.get("options"))


KINDS = sorted(set(map(kind_of, CASES)))


def as_parameter(scorer, options):
    """The hundreds of answers for `math` take seconds, because SymPy compares each."""
    return pytest.param(scorer, options, marks=[pytest.mark.slow] if scorer == "math" else [])


@pytest.mark.parametrize(("scorer", "options"), [as_parameter(*kind) for kind in KINDS])
def test_each_answer_gets_its_right_score(tmp_path, scorer, options):
    cases = [case for case in CASES if kind_of(case) == (scorer, options)]
    attempts = [(case["answer"], item(case["target"])) for case in cases]
    given = grades(tmp_path, scorer, attempts, json.loads(options))
    assert [case for case, grade in zip(cases, given, strict=True) if grade.score != case["right"]] == []


@pytest.mark.parametrize("scorer", SCORERS)
def test_thinking_is_not_graded_and_any_accepted_answer_is_right(tmp_path, scorer):
    right = ["<think>8</think>\n7", "8?</think>7", "9"]
    wrong = ["<think>7</think>8", "7, 9", "<think>7"]
    given = grades(tmp_path, scorer, [(answer, item("7", "9")) for answer in right + wrong])
    assert [grade.score for grade in given] == [1, 1, 1, 0, 0, 0]
    assert given[-1].feedback == ONLY_THINKING


def test_thinking_stays_where_the_target_has_some(tmp_path):
    target = "<think>a</think>b"
    given = grades(tmp_path, "exact", [(target, item(target)), ("<think>c</think>b", item(target))])
    assert [grade.score for grade in given] == [1, 0]


@pytest.mark.parametrize("scorer", SCORERS[:4])
def test_thinking_has_no_vote(scorer):
    spec = TaskSpec(name="t", description="", scorer=scorer)
    assert vote_of("<think>\\boxed{8}</think>7", spec) == vote_of("7", spec) != vote_of("8", spec)


@pytest.mark.parametrize(("scorer", "target"), [("number", "many"), ("number", "1/0"), ("exact", "\u200b")])
def test_a_target_that_cannot_be_read_is_the_scorers_fault(tmp_path, scorer, target):
    with pytest.raises(ScorerFault, match="the target"):
        grades(tmp_path, scorer, [("", item(target))])
