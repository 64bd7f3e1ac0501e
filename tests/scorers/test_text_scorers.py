import json

import pytest

from meta_harness.records.task import Item, TaskSpec
from meta_harness.scorers.grading import vote_of
from tests.support.scoring import TEXT_SCORERS, text_grade

SMILES = {"separator": ".", "case_sensitive": True}
CHARGES = {"separator": ";", "prefix": ["[罪名]", "罪名:"], "suffix": "<eoa>"}


def spec(scorer, options=None, labels=()):
    return TaskSpec(name="t", description="d", scorer=scorer, scorer_options=options or {}, labels=labels)


def grade(scorer, answer, target, options=None, labels=()):
    return text_grade(answer, Item(id="i", input="x", target=target), spec(scorer, options, labels))


@pytest.mark.parametrize(
    ("answer", "target", "options", "score"),
    [
        (' **"Common  Cold".**\n', "common cold", {}, 1),
        ("Crohn’s", "Crohn's", {}, 1),
        ("billing or tech", "billing", {}, 0),
        ("billing\ntech", "billing", {}, 0),
        ("not billing", "billing", {}, 0),
        ("", "billing", {}, 0),
        ("C", "C++", {}, 0),
        ("2²", "22", {}, 0),
        ("Billing", "billing", {"case_sensitive": True}, 0),
        ("lost card", "lost_card?", {"ignore_punctuation": True}, 1),
        ("Let me think. Team: tech", "tech", {"prefix": "Team:"}, 1),
        ("Team: billing Team: tech", "tech", {"prefix": "Team:"}, 0),
    ],
)
def test_exact_forgives_dress_but_not_hedging(answer, target, options, score):
    assert grade("exact", answer, target, options).score == score


@pytest.mark.parametrize(
    ("answer", "target", "options", "score"),
    [
        ("B, a, a", "a,b", {}, 1),
        ("a\nb", "a,b", {}, 1),
        ('["b", "a"]', "a,b", {}, 1),
        ("[2, 1.10]", "1.10,2", {}, 1),
        ("[]", "[]", {}, 1),
        ("a", "a,b", {}, 0),
        ("a,b,c", "a,b", {}, 0),
        ("a", "a,b", {"partial_credit": True}, 0.5),
        ("a,c", "a,b", {"partial_credit": True}, 0),
        ("[Na+].[Cl-]", "[Cl-].[Na+]", SMILES, 1),
        ("C1CCCCC1", "c1ccccc1", SMILES, 0),
        ("[罪名]甲、乙；丙<eoa>", "罪名:丙;甲、乙", CHARGES, 1),
        ('["罪名：丙"]', "罪名:丙", CHARGES, 1),
        ("甲;乙", "罪名:甲、乙", CHARGES, 0),
    ],
)
def test_label_set_compares_sets(answer, target, options, score):
    assert grade("label_set", answer, target, options).score == score


def test_listing_every_label_earns_no_partial_credit():
    assert grade("label_set", "a,b,c,d", "a,b,c", {"partial_credit": True}, tuple("abcd")).score == 0


@pytest.mark.parametrize(
    ("answer", "target", "options", "score"),
    [
        ("It costs $1,234.50.", "1234.5", {}, 1),
        ("18, so 18.0", "18", {}, 1),
        ("3/4", ".75", {}, 1),
        ("1e3", "1,000", {}, 1),
        ("−$5", "-5", {}, 1),
        ("–5", "5", {}, 0),
        ("17, 18, 19", "18", {}, 0),
        ("17-18", "18", {"tolerance": 1}, 0),
        ("none", "0", {}, 0),
        ("9007199254740993", "9007199254740992", {}, 0),
        ("1.3", "1", {"tolerance": 0.3}, 1),
        ("102", "100", {"relative_tolerance": 0.01}, 0),
        ("1.234,5", "1234,50", {"decimal": ","}, 1),
        ("2 + 16 #### 18", "9 * 2 = 18\n#### 18", {"prefix": "####"}, 1),
    ],
)
def test_number_wants_one_right_number(answer, target, options, score):
    assert grade("number", answer, target, options).score == score


def test_feedback_says_what_was_wrong():
    assert "target alone" in grade("exact", "It is tech", "tech").feedback
    assert "not one of the known labels" in grade("exact", "IT", "tech", labels=("tech",)).feedback
    assert grade("label_set", "a,c", "a,b").feedback == "Missing: 'b'. Not in the target: 'c'."
    assert "several numbers" in grade("number", "1 or 2", "2").feedback


@pytest.mark.parametrize("scorer", TEXT_SCORERS)
@pytest.mark.slow
def test_huge_answers_score_nothing_with_short_feedback(scorer):
    answers = [
        unit * (1_000_000 // len(unit))
        for unit in ("9", "[", '"', ". ", "1,", ",111", "1e999 ", "\ud800", "\u0301\u0316")
    ]
    answers += [",".join(map(str, range(150_000))), json.dumps(list(range(150_000)))]
    for answer in answers:
        result = grade(scorer, answer, "7")
        assert result.score == 0
        assert len(result.feedback) < 3000


@pytest.mark.parametrize(
    ("scorer", "answer", "same", "other"),
    [
        ("exact", "Tech.", "tech", "technical"),
        ("label_set", "b, A", '["a", "b"]', "a"),
        ("number", "$0.50", "1/2", "5"),
    ],
)
def test_answers_that_score_alike_are_one_vote(scorer, answer, same, other):
    vote = vote_of(answer, spec(scorer))
    assert vote == vote_of(same, spec(scorer)) != vote_of(other, spec(scorer))
    assert grade(scorer, vote, same).score == 1


def test_a_users_scorer_has_no_votes():
    assert vote_of("a", spec("scorer.py:score")) is None
