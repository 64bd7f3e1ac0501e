"""What a scorer tells a harness."""

import pytest

from meta_harness.records.task import TaskSpec
from meta_harness.scorers.registry import scorer_for

RUBRIC = {"criteria": [{"name": "correct", "description": "It is true."}]}


@pytest.mark.parametrize(
    ("scorer", "short_answers", "several_labels", "answer_kind"),
    [
        ("exact", True, False, "text"),
        ("label_set", True, True, "text"),
        ("number", True, False, "number"),
        ("math", True, False, "math"),
        ("judge", False, False, "text"),
        ("command", False, False, "code"),
        ("verifier", False, False, "text"),
        ("scorer.py:score", False, False, "text"),
    ],
)
def test_a_harness_is_told_the_kind_of_answer(scorer, short_answers, several_labels, answer_kind):
    options = RUBRIC if scorer == "judge" else {}
    spec = TaskSpec(name="t", description="Do it.", labels=["a"], scorer=scorer, scorer_options=options)
    assert scorer_for(spec).task_info() == {
        "name": "t",
        "description": "Do it.",
        "labels": ["a"],
        "short_answers": short_answers,
        "several_labels": several_labels,
        "answer_kind": answer_kind,
    }
