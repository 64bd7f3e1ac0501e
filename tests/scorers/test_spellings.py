"""A value scores 1 in any of its spellings, and any other value scores 0."""

from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from meta_harness.records.task import Item, TaskSpec
from meta_harness.scorers.math_answers import canonical_answer, final_answer
from meta_harness.scorers.math_values import compare_plainly
from tests.support.scoring import TEXT_SCORERS, text_grade

quick = settings(derandomize=True, deadline=None, max_examples=150, database=None)
decimals = st.builds(
    lambda whole, places: Decimal(whole).scaleb(-places), st.integers(0, 10**10), st.integers(0, 3)
)


def in_script(zero):
    return lambda value: f"{value:f}".translate({ord("0") + digit: ord(zero) + digit for digit in range(10)})


def grouped_by(mark):
    return lambda value: f"{value:,f}".replace(",", mark)


NUMERALS = [
    *map(in_script, "0０٠०০๐"),
    *map(grouped_by, [",", " ", "\u202f", "'", "\\,", "{,}", ",\\!"]),
    "{:.5f}".format,
    "{:e}".format,
    "${:,f}".format,
    lambda value: f"{value.scaleb(-6):f} million",
    lambda value: f"{value.scaleb(-4):f}万",
    lambda value: f"{value.scaleb(30):f} × 10⁻³⁰",
    lambda value: "{}/{}".format(*value.as_integer_ratio()),
    lambda value: "\\dfrac{{{}}}{{{}}}".format(*value.as_integer_ratio()),
]
FRAMES = ["@", "@.", "**@**", "\\boxed{@}", "Answer: @", "It is @ kg.", "So we get @ in all.", "答案是@。"]
QUALIFIED = ["<@", "≥ @", "not @", "more than @", "@ or more", "twice @", "@ and a half", "It can't be @."]
numerals, frames = st.sampled_from(NUMERALS), st.sampled_from(FRAMES)


def score(scorer, answer, target):
    item = Item(id="i", input="", target=target)
    return text_grade(answer, item, TaskSpec(name="t", description="", scorer=scorer)).score


def scores(answer, target):
    """Those of `number` and `math`. Where `math` would need algebra, None."""
    value = final_answer(answer)
    return score("number", answer, target), compare_plainly(value, final_answer(target)) if value else 0


@quick
@given(decimals, numerals, numerals, frames, st.sampled_from(["", "-", "−", "minus "]))
def test_a_number_scores_in_any_spelling(value, numeral, target_numeral, frame, sign):
    answer = frame.replace("@", sign + numeral(value))
    target = f"-{target_numeral(value)}" if sign else target_numeral(value)
    assert scores(answer, target) == (1, 1)
    assert canonical_answer(answer) == canonical_answer(target)


@quick
@given(decimals.filter(bool), numerals, frames, st.sampled_from(["-1", "10", "0.001", "1.000000001", "0"]))
def test_no_other_number_scores(value, numeral, frame, factor):
    assert scores(frame.replace("@", numeral(value)), f"{value * Decimal(factor):f}") == (0, 0)


@quick
@given(decimals, numerals, st.sampled_from(QUALIFIED))
def test_a_number_that_is_denied_or_bounded_does_not_score(value, numeral, frame):
    assert not any(scores(frame.replace("@", numeral(value)), f"{value:f}"))


label_sets = st.lists(
    st.sampled_from(["login", "C++", "C#", "sign-in", "退款", "दिन", "दान", "7"]), min_size=1
)
LISTS = [
    repr,
    ", ".join,
    "、".join,
    lambda labels: "\n".join(f"* {label.upper()}" for label in labels),
    lambda labels: "\n".join(f"{number}. “{label}”" for number, label in enumerate(labels, 1)),
    lambda labels: f"```\n{'،'.join(labels)}\n```",
]


@quick
@given(label_sets, label_sets, st.sampled_from(LISTS))
def test_a_list_scores_when_it_has_the_targets_labels(labels, others, spelled):
    assert score("label_set", spelled(labels[::-1]), ",".join(labels)) == 1
    assert score("label_set", spelled(others), ",".join(labels)) == (set(others) == set(labels))


PIECES = [
    *"019 .,/-^{}()[]$%*=:'\"\n½²√π万kex",
    "\\frac",
    "\\boxed{",
    "\\text{",
    " or ",
    "Answer:",
    "999",
    "\\",
]


@quick
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_text_makes_a_scorer_raise(answer):
    assert not any(score(scorer, answer, "7") for scorer in TEXT_SCORERS)
    assert canonical_answer(answer) != "7"
