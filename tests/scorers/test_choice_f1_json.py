"""The scorers `choice`, `token_f1` and `json`, and how the starting harnesses read replies for them."""

import json

import pytest

from meta_harness.records.task import Item, TaskSpec
from meta_harness.scorers.base import UnreadableTarget
from meta_harness.scorers.registry import scorer_for
from meta_harness.scorers.rereading import careful_reading

PRIMES = ("4", "6", "7", "9")
VITAMINS = ("Vitamin C", "Vitamin A", "Iron")
INVOICE = '{"number": "17", "total": 100, "buyer": {"name": "Ada", "vat": null}, "tags": ["a", "b"]}'


def grade(name, answer, target, options=None, **fields):
    spec = TaskSpec(name="t", description="", scorer=name, scorer_options=options or {})
    return scorer_for(spec).best_grade(answer, Item(id="i", input="", target=target, **fields))


@pytest.mark.parametrize(
    ("options", "answer", "letter"),
    [
        *(
            (PRIMES, answer, "C")
            for answer in ("C", "(C)", "c.", "7", "**C**", "C. 7", "C (7)", "Option C", "It is 7.")
        ),
        *(
            (PRIMES, answer, None)
            for answer in ("", "B or C", "C. 9", "7 or 9", "not C", "2", "E", "A, B, C, D")
        ),
        (PRIMES, "C. Since 4, 6 and 9 have factors.", "C"),
        (PRIMES, "A. 4\nB. 6\nC. 7\nD. 9", None),
        (VITAMINS, "vitamin c", "A"),
        (VITAMINS, "A. Vitamin C", "A"),
        (VITAMINS, "I think it is Vitamin C.", "A"),
        (("B", "A"), "A", "A"),
        (("Co", "CO"), "CO", "B"),
        (("E. coli", "a virus", "x", "y", "z"), "E. coli", "A"),
    ],
)
def test_an_answer_earns_only_the_option_that_it_names(options, answer, letter):
    letters = "ABCDE"[: len(options)]
    assert [each for each in letters if grade("choice", answer, each, choices=options).score] == list(
        letter or ""
    )


@pytest.mark.parametrize(
    "reply",
    ["Answer: Vitamin C", "Iron is a metal.\n\nAnswer: (A)", "B is wrong.\nSo it is A.", "The answer is A."],
)
def test_a_starting_harness_reads_a_choice(reply):
    spec = TaskSpec(name="t", description="", scorer="choice", labels=("A", "B", "C"))
    assert grade("choice", careful_reading(reply, spec), "A", choices=VITAMINS).score == 1


@pytest.mark.parametrize(
    ("answer", "targets", "score"),
    [
        ("The Bridge!", ["a bridge"], 1),
        ("opened in May", ["May 1932", "in May 1932"], 2 / 3),
        ("May May May", ["May 1932"], 0.4),
        ("Café", ["cafe\u0301"], 1),
        ("co-op", ["coop"], 1),
        ("“May”", ["May"], 0),
        ("", ["May"], 0),
        ("", ["unanswerable"], 1),
        ("it is unanswerable or May", ["unanswerable"], 0),
    ],
)
def test_token_f1_is_squads(answer, targets, score):
    assert grade("token_f1", answer, targets[0], accepted=tuple(targets[1:])).score == pytest.approx(score)


@pytest.mark.parametrize(
    ("changes", "options", "score", "feedback"),
    [
        ({"total": 100.0, "buyer": {"name": "Ada"}}, {}, 1, ""),
        ({"total": "100"}, {}, 0.75, 'Wrong: total (expected 100, got "100").'),
        ({"buyer": {"name": "ada"}}, {"case_sensitive": False}, 1, ""),
        ({"buyer": None}, {}, 0.75, 'Missing: buyer.name (expected "Ada").'),
        ({"note": "x"}, {}, 0.8, "Not in the target: note."),
        ({"note": "x"}, {"ignore_extra": True}, 1, ""),
        ({"buyer": {"name": "Ada", "vat": 1}}, {"ignore_extra": True}, 0.8, "Not in the target: buyer.vat."),
        ({"tags": ["a"]}, {"partial_credit": False}, 0, "Wrong: tags"),
        (
            {"total": -1},
            {"schema": {"properties": {"total": {"minimum": 0}}}},
            0,
            "The answer breaks the schema: at total",
        ),
    ],
)
def test_json_is_compared_field_by_field(changes, options, score, feedback):
    result = grade("json", json.dumps(json.loads(INVOICE) | changes), INVOICE, options)
    assert result.score == pytest.approx(score)
    assert result.feedback.startswith(feedback) and bool(result.feedback) == bool(feedback)


@pytest.mark.parametrize(
    "answer", ["{}", "[]", "17", "{", '{"number": "17", "number": "18"}', "[" * 5000 + "]" * 5000], ids=len
)
def test_what_is_no_such_object_earns_nothing(answer):
    assert grade("json", answer, INVOICE).score == 0


def test_a_schema_alone_can_grade_and_is_never_fetched():
    assert [grade("json", a, None, {"schema": {"required": ["n"]}}).score for a in ('{"n": 1}', "{}")] == [
        1,
        0,
    ]
    with pytest.raises(UnreadableTarget, match="which it does not hold"):
        grade("json", "{}", "{}", {"schema": {"$ref": "other.json"}})


@pytest.mark.parametrize(
    "form", ["{}", "Here it is:\n```json\n{}\n```\nDone.", "See [1].\nAnswer: {}", "Sure! {} Anything else?"]
)
def test_a_starting_harness_finds_the_json_in_a_reply(form):
    spec = TaskSpec(name="t", description="", scorer="json")
    assert careful_reading(form.format('{"answer": [1], "n": 2}'), spec) == '{"answer": [1], "n": 2}'
