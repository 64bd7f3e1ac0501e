"""A verdict says how much of its gain comes from replies that the baseline did not read."""

import json
import re

import pytest

from meta_harness.records.task import Item, TaskSpec
from meta_harness.scorers.rereading import score_held
from tests.support.lab import asking, colour_of
from tests.verdict.test_verdict import QUICK, run

COLOURS = ("red", "green", "blue")


@pytest.mark.parametrize(
    ("scorer", "labels", "target", "reply", "held"),
    [
        ("exact", COLOURS, "red", "It is not blue.\nAnswer: red", 1),
        ("exact", COLOURS, "red", "red, green, blue", 0),
        ("exact", COLOURS, "red", "Red or green.", 0),
        ("exact", COLOURS, "red", "It has some red.\nAnswer: green", 0),
        ("exact", COLOURS, "red", "<think>It is red", 0),
        ("exact", (), "Danube", "It rises there. The river is the Danube.", 1),
        ("exact", (), "Danube", "The river is not the Danube.", 0),
        ("exact", (), "Danube", "It is the Rhine or the Danube.", 0),
        ("exact", (), "Danube", "Rhine, Elbe, Danube", 0),
        ("exact", (), "Danube", "Rhine\nElbe\nDanube", 0),
        ("exact", (), "Danube", "It is near the Danube.\nAnswer: Rhine", 0),
        ("exact", (), "York", "It is New York.", 0),
        ("label_set", COLOURS, "red, green", "Not blue.\nAnswer: green, red", 1),
        ("label_set", COLOURS, "red, green", "red, green, blue", 0),
        ("number", (), "36", "3 boxes of 12.\nAnswer: 36", 1),
        ("number", (), "36", "So the 3 boxes hold 36 eggs.", 1),
        ("number", (), "36", "3 boxes make 36, and 6 break.\nAnswer: 30", 0),
        ("number", (), "36", "It is 35 or 36.", 0),
        ("number", (), "36", "Some candidates: 34, 35, 36", 0),
        ("number", (), "36", "It is less than 36.", 0),
        ("math", (), "\\frac{1}{2}", "Half of 1.\n\\boxed{\\dfrac12}", 1),
        ("math", (), "36", "So the 3 boxes hold 36 eggs.", 1),
        ("math", (), "36", "It is 35 or maybe 36.", 0),
        ("math", (), "36", "Try each of 33, 34, 35, 36", 0),
    ],
)
def test_a_reply_holds_the_right_answer_only_if_it_commits_to_it(scorer, labels, target, reply, held):
    spec = TaskSpec(name="task", description="Do it.", scorer=scorer, labels=labels)
    assert score_held(reply, Item(id="0", input="", target=target), spec) == held


@pytest.mark.parametrize(
    ("reply", "is_held"),
    [
        ("The brewery uses bog myrtle instead of hops.", True),
        ("Answer: It is flavoured with Bog Myrtle", True),
        ("The brewery uses bog myrtle or heather.", False),
        ("The brewery does not use bog myrtle.", False),
        ("Hops will grow. The bog myrtle is a weed. Barley is bought.", False),
        ("The myrtle grows in a bog.", False),
    ],
)
def test_with_token_f1_a_plain_sentence_around_the_target_holds_it(reply, is_held):
    spec = TaskSpec(name="task", description="Do it.", scorer="token_f1")
    assert (score_held(reply, Item(id="0", input="", target="bog myrtle"), spec) == 1) == is_held


def wordy_unless_told(seen):
    """Unless it is asked `carefully`, it is bare on red, wordy on green, and lists every label on blue."""
    colour = colour_of(re.findall(r"object (\d+)", seen.last)[-1])
    if "carefully" in seen.prompt or colour == "red":
        return colour
    return "It is not red.\nAnswer: green" if colour == "green" else "red, green, blue"


def test_the_verdict_gives_the_parsers_part_of_the_gain_and_reproduce_checks_it(lab):
    drafts = {"careful": asking("carefully")}
    sweep = run(lab, lab.task(search=3), drafts, model=wordy_unless_told, **QUICK)

    parsed = sweep.result.parser_gain
    assert (sweep.result.gain, parsed.gain, parsed.rest.gain) == pytest.approx((2 / 3, 1 / 3, 1 / 3))
    assert parsed.items == 4
    assert "+0.333 is a parser's gain" in " ".join(lab.cli("show", sweep.path).stdout.split())

    def reproduced_with(stored, status):
        for path in (sweep.path / "private/result.json", sweep.path / "private/results/001.json"):
            result = {
                key: value for key, value in json.loads(path.read_text()).items() if key != "parser_gain"
            }
            path.write_text(json.dumps(result | stored))
        return lab.json("reproduce", sweep.path, status=status)

    assert reproduced_with({"parser_gain": parsed.model_dump()}, 0)["reproduced"]
    assert (
        "parser's gain"
        in reproduced_with({"parser_gain": parsed.model_dump() | {"gain": 0.0}}, 1)["difference"]
    )
    assert reproduced_with({}, 0)["reproduced"]


def test_a_reply_that_the_baseline_chose_not_to_use_is_no_parsers_gain(lab):
    keeps_the_first = (
        "first = self.ctx.model(problem).text\nself.ctx.model('carefully ' + problem)\nreturn first"
    )
    start = lab.harness("first", keeps_the_first)

    result = run(lab, lab.task(search=3), {"careful": asking("carefully")}, start=start, **QUICK).result

    assert (result.gain, result.parser_gain.gain) == (pytest.approx(2 / 3), 0)
    assert result.parser_gain.finding.startswith("None of the gain")
