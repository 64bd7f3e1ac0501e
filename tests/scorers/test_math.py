import asyncio
import json

import pytest

from meta_harness.api import wiring
from meta_harness.records.settings import Limits
from meta_harness.records.task import Item, Task, TaskSpec
from meta_harness.scorers.grading import Grader, ScorerFault, vote_of
from meta_harness.tasks.loading import load_task
from meta_harness.workers.executor import SandboxConfig
from meta_harness.workers.local import LocalExecutor

SPEC = TaskSpec(name="sums", description="", scorer="math")
ENDLESS = "9^{9^{9^{9}}}"
RIGHT = [
    ("18", "9 * 2 = <<9*2=18>>18\n#### 18"),
    ("She makes $18 a day.", "#### 18"),
    ("18 dollars", "18"),
    ("The answer is 18. She sells 9 eggs.", "18"),
    ("Answer: 18 (9 eggs at 2 each)", "18"),
    ("18 (9 eggs at 2 each)", "18"),
    ("Answer: `18`", "18"),
    ("Answer: €18", "18"),
    ("Answer: $18/day", "18"),
    ("Answer: 18 oz", "18"),
    ("1. Double 9 to get 18", "18"),
    ("9 eggs. Twice that is 18", "18"),
    ("#### Step 1\nAdd 3 and 4.\n\n**Answer:** $2,125.00", "#### 2,125"),
    ("First \\boxed{4}, no: \\boxed{-3}", "#### -3"),
    ("0.5", "\\frac{1}{2}"),
    ("The answer is $\\sqrt{12}$.", "2\\sqrt{3}"),
    ("(x+1)^2", "x^2+2x+1"),
    ("(3, \\pi/2)", "\\left( 3, \\frac{\\pi}{2} \\right)"),
    ("Evelyn", "\\text{Evelyn}"),
    ("90", "90^\\circ"),
    ("18", "\\$18"),
]
WRONG = [
    ("", "0"),
    ("17 or 18", "18"),
    ("17, 18", "18"),
    ("Answer: 18 or 19", "18"),
    ("Answer: 18 or 19", "19"),
    ("Answer: 18 oz or 19 oz", "18"),
    ("Answer: 18 (or maybe 19)", "18"),
    ("Answer: 18 (19)", "18"),
    ("The answer is 18. Actually it is 19.", "18"),
    ("The answer is 18. She sells 9 eggs.", "9"),
    ("Answer: 18/x", "18"),
    ("\\boxed{18} or \\boxed{17}", "18"),
    ("\\boxed{18} or \\boxed{17}", "17"),
    ("It is 18, or rather 19", "18"),
    ("3", "-3"),
    ("2\\sqrt{3} units", "3"),
    ("\\frac{18}{", "18"),
    ("17}\\boxed{", "18"),
    ("(2, 1)", "(1, 2)"),
    ("I cannot say.", "\\text{Evelyn}"),
]


def grades(tmp_path, pairs, **options):
    async def grade_all():
        site = SandboxConfig(wiring.working_sandbox("auto"), tmp_path, (), Limits(), {})
        task = Task(SPEC.model_copy(update={"scorer_options": options}), {})
        grader = Grader(task, LocalExecutor(site), None, site, None)
        try:
            await grader.load()
            asked = [
                grader.grade(answer, Item(id="i", input="", target=target), []) for answer, target in pairs
            ]
            return await asyncio.gather(*asked, return_exceptions=True)
        finally:
            await grader.close()

    return asyncio.run(grade_all())


@pytest.mark.slow
def test_equal_values_score_and_hedging_does_not(tmp_path):
    scores = dict(zip(RIGHT + WRONG, (grade.score for grade in grades(tmp_path, RIGHT + WRONG)), strict=True))
    assert scores == dict.fromkeys(RIGHT, 1) | dict.fromkeys(WRONG, 0)


@pytest.mark.slow
def test_a_hang_is_a_wrong_answer_unless_the_target_causes_it(tmp_path):
    hung, right, broken = grades(tmp_path, [(ENDLESS, "7"), ("7", "7"), ("7", "\\boxed{}")], seconds=1)
    assert (hung.score, right.score) == (0, 1)
    assert "could not be checked" in hung.feedback
    assert isinstance(broken, ScorerFault)


@pytest.mark.parametrize(
    "alike",
    [
        ("0.5", "\\frac12", "so \\boxed{\\dfrac{1}{2}}.", "1/2"),
        ("$1,000", "It costs 1000 in all.", "#### 1000.0", "x = 1{,}000"),
        ("\\left( 2\\sqrt{3}, 1 \\right)", "Answer: $(2\\sqrt3,1)$"),
    ],
)
def test_spellings_of_one_answer_are_one_vote(alike):
    assert len({vote_of(answer, SPEC) for answer in alike}) == 1
    assert vote_of(alike[0], SPEC) not in (vote_of("-0.5", SPEC), vote_of("1/0", SPEC), None)


@pytest.mark.parametrize(("name", "column"), [("gsm8k", "question"), ("math500", "problem")])
def test_a_bundled_definition_takes_a_local_copy_and_offers_no_labels(tmp_path, name, column):
    rows = [{column: f"Question {n}?", "answer": f"\\sqrt{n % 2}"} for n in range(40)]
    (tmp_path / "d.jsonl").write_text("\n".join(map(json.dumps, rows)))
    spec = load_task(name, data=tmp_path / "d.jsonl").spec
    assert (spec.scorer, spec.labels) == ("math", ())


def test_answers_that_cannot_be_read_do_not_vote_together():
    assert vote_of("So it is \\boxed{1", SPEC) != vote_of("So it is \\boxed{2", SPEC)
