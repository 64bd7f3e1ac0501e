from types import SimpleNamespace

import pytest

from meta_harness.blocks.answers import final_answer, listed, majority, pick_label, rejects


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("6 times 7.\nAnswer: 42", "42"),
        ("Answer: 41\nNo, wait.\nFinal answer: 42", "42"),
        ("**Answer:** 42", "42"),
        ("**Answer: 42**", "42"),
        ("Answer: **42**", "42"),
        ("Answer:**42**", "42"),
        ("It is 6 times 7. Answer: 42", "42"),
        ("So the final answer: 42", "42"),
        ("**Final Answer:** 42", "42"),
        ("Answer:\nline one\nline two", "line one\nline two"),
        ("Answer: 14:00", "14:00"),
        ("Answer: 2**3", "2**3"),
        (r"First \boxed{1}, then $\boxed{\frac{1}{2}}$.", r"\frac{1}{2}"),
        (r"\boxed{\left\{ x \right.}", r"\left\{ x \right."),
        ("\\boxed{1} was wrong.\nAnswer: 2", "2"),
        ("\\boxed{7}\nAnswer:", "7"),
        (r"cut off at \boxed{\frac{1", r"cut off at \boxed{\frac{1"),
        (" 42\n", "42"),
        ("", ""),
    ],
)
def test_the_final_answer_comes_out_bare(text, answer):
    assert final_answer(text) == answer


def test_a_default_stands_in_for_an_answer_that_is_not_marked():
    assert final_answer("I am not sure.", default="7") == "7"
    assert final_answer("Answer: 8", default="7") == "8"


@pytest.mark.parametrize(
    ("review", "rejected"),
    [
        ("Step 2 is wrong.\nVerdict: fail", True),
        ("**Verdict:** FAIL", True),
        ("Verdict: fail\nOn reflection:\nVerdict: pass", False),
        ("End with a line that says `Verdict: pass`, or `Verdict: fail`", False),
        ("billing billing billing", False),
    ],
)
def test_only_a_clear_last_verdict_rejects(review, rejected):
    assert rejects(review) is rejected


def test_a_list_keeps_what_is_indented_under_each_entry():
    text = "The plan:\n1. List the files\n   - all of them\n\n2) Count\n- Answer\nThat is all."
    assert listed(text) == ["List the files - all of them", "Count", "Answer"]


def test_a_label_is_picked_only_when_the_reply_commits_to_one():
    labels = ["card", "card_arrival", "refund"]
    assert pick_label("It is Card arrival.", labels) == "card_arrival"
    assert pick_label("card or refund", labels) == "card or refund"


def test_a_tied_vote_goes_to_the_first_answer():
    assert majority(["b", "a", "a", "b"]) == "b"
    assert majority(["", "", "a"]) == "a"


@pytest.mark.parametrize(("scorer", "answer"), [("exact", "red"), ("scorer.py:score", "red\n\nIn 2 ways.")])
def test_later_paragraphs_are_dropped_only_where_answers_are_short(lab, scorer, answer):
    lab.provider.script = lambda seen: "Hm.\nAnswer: red\n\nIn 2 ways."
    files = {"scorer.py": "def score(answer, item):\n    return 1\n"}
    task = lab.task(search=1, extra=f"scorer: {scorer}", files=files)
    assert list(lab.evaluate(task, ["majority_vote", "react"]).items.answer) == [answer] * 2


@pytest.mark.parametrize(
    "answer", ["def f():\n    answer: int = 0\n    return answer", r"It is \boxed{4}. Proof: no."]
)
def test_a_long_answer_stays_whole(answer):
    assert final_answer(f"Hm.\nAnswer:\n{answer}", task=SimpleNamespace(short_answers=False)) == answer


@pytest.mark.parametrize("reply", ["red\ngreen", "red, green", '["red", "green"]'])
def test_a_starting_harness_keeps_every_label_of_a_set(lab, reply):
    lab.provider.script = lambda seen: reply
    task = lab.task(train=1, search=1, heldout=0, extra="scorer: label_set\nlabels: [red]")
    assert list(lab.evaluate(task, "zero_shot").items.answer) == [reply]
