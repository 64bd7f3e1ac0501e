"""`read_answer` on replies as real models write them. All of them are model-written."""

import pytest

from meta_harness.blocks.answers import read_answer
from meta_harness.records.task import Item, TaskSpec
from meta_harness.runtime.context import TaskInfo
from meta_harness.scorers.registry import scorer_for
from tests.support.scoring import text_grade

TEAMS = ("billing", "technical", "shipping")
LETTERS = ("A", "B", "C", "D")
YES_NO = ("Yes", "No")
STARS = ("1", "2", "3", "4", "5")


def read(reply, scorer="exact", labels=(), description="Do it.", **options):
    rubric = {"criteria": [{"name": "right", "description": "It is right."}]} if scorer == "judge" else {}
    spec = TaskSpec(name="task", description=description, scorer=scorer, scorer_options=rubric, labels=labels)
    return read_answer(reply, TaskInfo(**scorer_for(spec).task_info()), **options)


def score(answer, number):
    spec = TaskSpec(name="task", description="Do it.", scorer="number")
    return text_grade(answer, Item(id="0", input="", target=number), spec).score


@pytest.mark.parametrize(
    "reply",
    [
        "technical",
        " Technical.\n",
        "**Technical**",
        "`technical`",
        '"technical"',
        "```\ntechnical\n```",
        "Team: technical",
        "This is a technical issue.",
        "<think>Answer: billing</think>\n\ntechnical",
        "Billing, surely.\n</think>\ntechnical",
        "Not billing: technical.",
        "It isn't billing or shipping, it's technical.",
        "This is technical rather than billing.",
        "I don't think it is billing. Technical is the team for it.",
        "Billing is wrong here, and shipping does not apply. That leaves technical.",
        "It looks like billing, but it is technical.",
        "It could be billing or technical, so I would choose technical.",
        "At first this looks like billing.\nThe app crashed, though.\nTherefore, technical.",
        "Billing handles charges and shipping handles parcels.\n\n**technical**",
        "Billing handles charges.\n\nCategory: technical",
        "technical\n\nThe customer mentions billing, but only in passing.",
        "Technical - the app crashed on the billing page.",
        "This is a technical issue. The customer only mentions billing in passing.",
        "The crash on the billing page makes it a **technical** matter.",
        "- billing: no\n- technical: yes\n- shipping: no",
        "Answer: technical\n\nExplanation: some would say that the answer is billing.",
        "Answer: technical\nReason: billing only handles charges.",
        "Answer: technical (not billing)",
        "Answer: billing\n\nWait, the app crashed. Actually the answer is technical.",
        "### Final Answer:\n\n**technical**\n\nLet me know if billing should see it too!",
        "**Answer**: technical",
        "> **Answer:** _technical_",
        "✅ Answer: technical",
        "Billing? No. <answer>technical</answer>",
        "Billing comes to mind. The final answer is $\\boxed{\\text{technical}}$.",
        '{"reasoning": "billing is close", "label": "technical"}',
        'Billing is close.\n```json\n{"answer": "technical"}\n```',
        "technical\n\nInput: I was charged twice\nAnswer: billing",
        "Input: the app crashed\nAnswer: technical",
        "The answer is not billing. It is technical.",
        "The answer is in the second sentence.\n\nIt is technical.",
        "Answer:\nLet me think about the crash.\n\nIt is technical.",
        "答案：technical",
        "Although the customer mentions billing, the root cause is technical.",
        "It mentions billing, Answer: technical",
        "It is technical. My answer is a guess from the crash.",
    ],
)
def test_the_label_that_a_reply_commits_to_is_read(reply):
    assert read(reply, labels=TEAMS) == "technical"


@pytest.mark.parametrize(
    ("labels", "reply", "label"),
    [
        (LETTERS, "A", "A"),
        (LETTERS, "b", "B"),
        (LETTERS, "(c)", "C"),
        (LETTERS, "B) a moving charge", "B"),
        (LETTERS, "A. A moving charge makes a field.", "A"),
        (LETTERS, "A moving charge makes a field, so D.", "D"),
        (LETTERS, "A is correct.", "A"),
        (LETTERS, "I think option A matches a tide.", "A"),
        (LETTERS, "Option A is wrong. Option B is incorrect. Option C is correct.", "C"),
        (LETTERS, "A and B are wrong. C fits.", "C"),
        (LETTERS, "The correct option is **C. Vitamin D**.", "C"),
        (LETTERS, "Answer: B. A magnet has two poles.", "B"),
        (LETTERS, "A) too hot\nB) too cold\nC) right\nD) too wet\n\nThe best choice is C.", "C"),
        (LETTERS, "With a = 2 and b = 3, it's C.", "C"),
        (("(A)", "(B)"), "So the answer is (B).", "(B)"),
        (("(A)", "(B)"), "Answer: B", "(B)"),
        (YES_NO, "Yes, there is no doubt.", "Yes"),
        (YES_NO, "No, it is not.", "No"),
        (YES_NO, "No it isn't.", "No"),
        (YES_NO, "No one denies it, so yes.", "Yes"),
        (YES_NO, "The text does not say so, so no.", "No"),
        (YES_NO, "Does it follow? It does not. The answer is no.", "No"),
        (STARS, "4", "4"),
        (STARS, "4/5", "4"),
        (STARS, "I would give it 4 out of 5.", "4"),
        (STARS, "On a scale of 1 to 5, it is a 2.", "2"),
        (STARS, "1. The food is praised.\n2. The wait is not.\n\nRating: 3", "3"),
        (("-1", "0", "1"), "Answer: -1", "-1"),
        (("-1", "0", "1"), "The tone is -1.", "-1"),
        (("spam", "not spam"), "This is not spam.", "not spam"),
        (("toxic", "non-toxic"), "The comment is non-toxic.", "non-toxic"),
        (("entailment", "not_entailment"), "Not entailment.", "not_entailment"),
        (("C", "C++", "C#"), "It is written in C++.", "C++"),
        (("card", "card_arrival"), "It is about card\\_arrival", "card_arrival"),
        (("other", "refund"), "Unlike other tickets, this asks for a refund.", "refund"),
        (("lost or stolen card", "refund"), "It is a lost or stolen card.", "lost or stolen card"),
        (("St. Louis", "Boston"), "It is St. Louis.", "St. Louis"),
        (("盗窃", "诈骗"), "不是诈骗，被告人构成盗窃罪。", "盗窃"),
        (("négatif", "positif"), "Le ton est Négatif.", "négatif"),
        (("кот", "пёс"), "Это пёс, который лает.", "пёс"),
    ],
)
def test_labels_that_are_also_words_letters_or_numbers_are_read(labels, reply, label):
    assert read(reply, labels=labels) == label


@pytest.mark.parametrize(
    ("labels", "reply"),
    [
        (TEAMS, ""),
        (TEAMS, "billing or technical"),
        (TEAMS, "billing/technical"),
        (TEAMS, "It is billing, though it could be technical."),
        (TEAMS, "billing, technical"),
        (TEAMS, "billing and technical"),
        (TEAMS, "billing\ntechnical"),
        (TEAMS, "- billing\n- technical\n- shipping"),
        (TEAMS, "Labels: billing, technical, shipping"),
        (TEAMS, "Billing. Or maybe technical."),
        (TEAMS, "It is billing, but it could be technical."),
        (TEAMS, "It could be billing. It could also be technical."),
        (TEAMS, "So it is either billing or technical."),
        (TEAMS, "Answer: billing (or technical)"),
        (TEAMS, "Answer: **billing** or **technical**"),
        (TEAMS, "Answer: billing or fraud"),
        (TEAMS, "It is fraud or a billing matter."),
        (TEAMS, "Answer: billing\nIt might be technical too."),
        (TEAMS, "It is not billing."),
        (TEAMS, "Neither billing nor technical."),
        (TEAMS, "It mentions billing.\nAnswer: unknown"),
        (TEAMS, "<think>It is billing, because"),
        (TEAMS, "\\boxed{billing} or \\boxed{technical}"),
        (LETTERS, "It is a hard question."),
        (LETTERS, "A good question."),
        (LETTERS, "A or B"),
        (LETTERS, "A) too hot\nB) too cold"),
        (YES_NO, "There is no way to tell."),
        (YES_NO, "Yes and no."),
        (STARS, "Answer: 3.5"),
        (STARS, "3-4"),
        (STARS, "Step 1: read the review."),
        (STARS, "Answer: -3"),
    ],
)
def test_a_reply_that_commits_to_no_label_is_given_none(labels, reply):
    assert read(reply, labels=labels).casefold() not in [label.casefold() for label in labels]


@pytest.mark.parametrize(
    ("reply", "number"),
    [
        ("36", "36"),
        ("36.", "36"),
        ("Answer: 36 eggs", "36"),
        ("Answer: 36 eggs in 3 boxes", "36"),
        ("Answer: 3 × 12 = 36", "36"),
        ("Answer: 36 (3 boxes of 12)", "36"),
        ("The answer is 36, because 3 boxes hold 12 each.", "36"),
        ("3 boxes of 12 make 36.", "36"),
        ("There are 3 x 12 = 36 eggs in 3 boxes.", "36"),
        ("She has 36 more than Tim.", "36"),
        ("So she has 3*12=36 eggs", "36"),
        ("There are 3 boxes.\nSo the 3 boxes hold **36** eggs.\n\nLet me know if you need more!", "36"),
        ("1. There are 3 boxes.\n2. Each holds 12.\n3. She has 36 eggs.", "36"),
        ("36\n\nThere are 3 boxes of 12.", "36"),
        ("3 * 12 = <<3*12=36>>36\n#### 36", "36"),
        ("#### Step 1\nTake 3 boxes.\n\n**Final Answer:** $1,250.50", "$1,250.50"),
        ("It falls by 9 from 4, so it ends at -5.", "-5"),
        ("It falls by 9 from 4.\nAnswer: −5 degrees", "−5"),
        ("Of 20, 3 are red.\nThe share is 15%.", "15%"),
        ("Answer: 4 million people", "4000000"),
        ("Answer: 3/4 of the cake", "3/4"),
        ("Answer: 1 234 567 euros", "1 234 567"),
        ("Half of 3 lakh is 1.5 lakh.", "150000"),
        ("Answer: Negative 4", "-4"),
        ("Answer: $18/day", "$18"),
        ("So \\(3 \\times 12 = 36\\).", "36"),
        ("She pays \\[ \\boxed{\\$1{,}200 \\text{ a month}} \\]", "$1,200"),
        ("The final answer is $36$. I hope it is correct.", "36"),
        ("She pays $3 for each of 12, so the total is $36.", "$36"),
        ('{"steps": "3 times 12", "answer": 36.50}', "36.50"),
        ("<think>3 times 12 is 35</think>36", "36"),
        ("3箱，每箱12个。答案是36。", "36"),
    ],
)
def test_the_number_that_a_reply_arrives_at_is_read(reply, number):
    assert score(read(reply, "number"), number) == 1


@pytest.mark.parametrize(
    "reply",
    [
        "4 or 5",
        "It is 4. Or maybe 5.",
        "4\n5\n6",
        "- 3\n- 4",
        "3, 4, 5",
        "It is not 4.",
        "It isn't 4.",
        "It is less than 4.",
        "< 4",
        "between 3 and 4",
        "3-4",
        "4 squared",
        "4 and a half",
        "4k",
        "3 and 1 make 4. Or maybe five.",
        "Half of 8 bn is 4 bn.",
        "It falls by 9, so it is 4 degrees below zero.",
        "4!",
        "4 + x",
        "Not 4, that is certain.",
        "\\sqrt{4}",
        "4:30",
    ],
)
def test_no_number_is_picked_out_of_a_hedge_or_a_larger_expression(reply):
    assert [score(read(reply, "number"), number) for number in "345"] == [0, 0, 0]


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Danube", "Danube"),
        ("It rises there, so the answer is Danube.", "Danube"),
        ("The answer is **Danube**, because it rises there.", "Danube"),
        ("The river that rises there is **Danube**.", "Danube"),
        ("Answer: **Danube** (it rises there)", "Danube"),
        ("Answer: Danube. It rises in the Black Forest.", "Danube"),
        ("Answer: Danube\nHope this helps!", "Danube"),
        ("Answer: Danube or Rhine", "Danube or Rhine"),
        ("Answer: St. Louis", "St. Louis"),
        ("Answer: I left because it rained.", "I left because it rained."),
        ("Answer: `ls *.txt`", "ls *.txt"),
        ("Answer: __init__", "__init__"),
        ("Answer: *.tar*", "*.tar*"),
        ("Use this:\n\n```sql\nSELECT a\nFROM b\n```\n\nIt reads one column.", "SELECT a\nFROM b"),
        ("Answer:\n```yaml\nanswer: 1\n\nnext: 2\n```\nThat is all.", "answer: 1\n\nnext: 2"),
        ("```\nAnswer: Danube\n```", "Danube"),
        ('```json\n{"name": "Ada", "age": 36}\n```', '{"name": "Ada", "age": 36}'),
        ('{"name": "Ada", "category": "person"}', '{"name": "Ada", "category": "person"}'),
        ('{"reasoning": "It rises there.", "answer": "Danube"}', "Danube"),
    ],
)
def test_a_short_text_comes_without_the_words_around_it(reply, answer):
    assert read(reply) == answer


def test_an_object_stays_whole_where_the_task_asks_for_json():
    assert read('Answer: {"answer": 1}', description="Reply in JSON.") == '{"answer": 1}'


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("**Final Answer:**\n\nThe roots add up to\n\n$$\\boxed{\\frac{1}{2}}$$", "\\frac{1}{2}"),
        ("The roots are $\\boxed{1}$ and $\\boxed{-2}$.", "1, -2"),
        ("It is $\\boxed{1}$ or $\\boxed{2}$.", "1 or 2"),
        ("$\\boxed{7}$\n\nThis answer is correct, as 7 divides 14.", "7"),
        ("<think>\\boxed{1}</think>Answer: $x^2$", "$x^2$"),
    ],
)
def test_mathematics_comes_out_of_its_box(reply, answer):
    assert read(reply, "math") == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("It is not blue.\nAnswer: red, green", "red, green"),
        ("It is not blue.\n\n## Answer\n- red\n- mauve\n\nThat is all.", "- red\n- mauve"),
        ("These labels apply:\n\n- red\n- green\n\nBlue does not.", "- red\n- green"),
        ("The labels are red and green.", '["red", "green"]'),
        ("black and white", "black and white"),
        ('{"labels": ["red", "green"]}', '["red", "green"]'),
    ],
)
def test_a_set_keeps_all_its_labels(reply, answer):
    assert read(reply, "label_set", ("red", "green", "blue", "black", "white", "black and white")) == answer


@pytest.mark.parametrize(
    ("scorer", "reply", "answer"),
    [
        (
            "command",
            "Here it is:\n```python\ndef f():\n\n    return 1\n```\nRun:\n```\nf()\n```",
            "def f():\n\n    return 1",
        ),
        ("command", "Answer:\n```python\n    return 1\n```", "    return 1"),
        ("command", "    answer: int = 1\n    return answer\n", "    answer: int = 1\n    return answer"),
        (
            "judge",
            "<think>Hm.</think>Run this:\n```\nls\n```\nThe answer is there.",
            "Run this:\n```\nls\n```\nThe answer is there.",
        ),
        ("judge", "Hm.\n\n**Answer:** One.\n\nTwo.", "One.\n\nTwo."),
        ("own.py:score", '```json\n{"answer": 1}\n```', '{"answer": 1}'),
    ],
)
def test_a_long_answer_keeps_its_lines_and_indentation(scorer, reply, answer):
    assert read(reply, scorer) == answer


@pytest.mark.parametrize(
    ("description", "reply"),
    [("End with `Answer: X`.", "Hm.\nAnswer: 4"), ("Use a code block.", "```\nls\n```")],
)
def test_a_form_that_the_task_asks_for_reaches_its_own_scorer(description, reply):
    assert read(reply, "own.py:score", description=description) == reply


@pytest.mark.parametrize("scorer", ["exact", "number", "judge"])
def test_only_a_marked_answer_replaces_a_default(scorer):
    assert read("I would not say 5.", scorer, default="4") == "4"
    assert read("Answer: 5", scorer, default="4") == "5"


@pytest.mark.parametrize(
    "code",
    [
        "    if not rows:\n        return 0\n    return len(rows)\n",
        "def one():\n    return 1",
        "size:\n  width: 2",
    ],
)
@pytest.mark.parametrize("frame", ["{}", "Answer:\n{}", "Answer:\n```\n{}\n```", "Here it is:\n```\n{}\n```"])
def test_code_whose_first_line_ends_in_a_colon_is_read_whole(code, frame):
    spec = TaskSpec(name="task", description="Do it.", scorer="exact")
    assert text_grade(read(frame.format(code)), Item(id="0", input="", target=code), spec).score == 1
