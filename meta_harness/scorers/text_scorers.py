"""The built-in scorers. An answer has to commit: naming every label, or several numbers, earns nothing."""

import json
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from functools import partial

from meta_harness.blocks.thinking import without_thinking
from meta_harness.records.base import Record
from meta_harness.records.task import Grade, Item, TaskSpec
from meta_harness.scorers.answers import Label, LabelSet, Number
from meta_harness.scorers.math_answers import MathOptions, ballot
from meta_harness.scorers.numbers.single import NotOneNumber
from meta_harness.scorers.rubric import Rubric
from meta_harness.scorers.structures import canonical_json

MOST_LIST_CHARACTERS = 100_000

READINGS: Mapping[str, type[Label | Number]] = {"exact": Label, "label_set": LabelSet, "number": Number}
OPTIONS: Mapping[str, type[Record]] = {**READINGS, "math": MathOptions, "judge": Rubric}


class UnreadableTarget(ValueError):
    """Loading refuses such a target, but a sweep of an earlier version may hold one."""


def _best_grade(
    scorer: Callable[[str, str, TaskSpec], Grade], answer: str, item: Item, spec: TaskSpec
) -> Grade:
    """The grade against whichever of the item's right answers suits the answer best."""
    grades = (scorer(answer, target, spec) for target in item.right_answers or ("",))
    return max(grades, key=lambda grade: grade.score)


def exact(answer: str, target: str, spec: TaskSpec) -> Grade:
    reading = Label.model_validate(spec.scorer_options)
    given, wanted = reading.whole_key(answer), reading.whole_key(target)
    if not wanted:
        raise UnreadableTarget("the target holds no label")
    if given == wanted:
        return Grade(score=1)
    feedback = f"Expected {_quote(reading.body(target))}, got {_quote(answer)}."
    if canonical_json(wanted):
        is_json = canonical_json(reading.body(answer))
        feedback += (
            " They differ as JSON." if is_json else " The answer must be JSON, with nothing around it."
        )
    elif wanted in given:
        feedback += " The answer must be the target alone, with nothing around it."
    elif spec.labels and given not in map(reading.key, spec.labels):
        feedback += " That is not one of the known labels."
    return Grade(score=0, feedback=feedback)


def label_set(answer: str, target: str, spec: TaskSpec) -> Grade:
    """Partial credit is right minus wrong labels, not F1, which pays for guessing widely."""
    reading = LabelSet.model_validate(spec.scorer_options)
    if len(reading.body(answer)) > max(MOST_LIST_CHARACTERS, 2 * len(target)):
        return Grade(score=0, feedback=f"The answer is over {MOST_LIST_CHARACTERS:,} characters.")
    known = set(map(reading.key, spec.labels))
    wanted = frozenset(map(reading.key, reading.parts(target, known)))
    given = reading.answer_keys(answer, known | wanted)
    if given == wanted:
        return Grade(score=1, metrics={"precision": 1, "recall": 1})
    right, wrong, missing = given & wanted, given - wanted, wanted - given
    names_all = bool(wrong and spec.labels) and given.issuperset(known)
    earned = max(0, len(right) - len(wrong)) if reading.partial_credit and not names_all else 0
    faults = (("Missing", missing), ("Not in the target", wrong))
    return Grade(
        score=earned / max(1, len(wanted)),
        feedback=" ".join(f"{fault}: {_some(labels)}." for fault, labels in faults if labels),
        metrics={"precision": len(right) / max(1, len(given)), "recall": len(right) / max(1, len(wanted))},
    )


def number(answer: str, target: str, spec: TaskSpec) -> Grade:
    reading = Number.model_validate(spec.scorer_options)
    wanted = reading.target(target)
    if wanted is None:
        raise UnreadableTarget("the target is not a number")
    feedback = f"Expected {reading.body(target)}, got {_quote(answer)}."
    try:
        given = reading.answer(answer)
    except NotOneNumber as why:
        return Grade(score=0, feedback=f"{feedback} {why}")
    # By way of text, since the float 0.3 is a little less than three tenths.
    relative = Fraction(str(reading.relative_tolerance)) * abs(wanted.value)
    slack = max(Fraction(str(reading.tolerance)), relative)
    if any(abs(value - wanted.value) <= slack for value in given.in_terms_of(wanted)):
        return Grade(score=1)
    return Grade(score=0, feedback=feedback)


BUILT_IN: Mapping[str, Callable[[str, Item, TaskSpec], Grade]] = {
    "exact": partial(_best_grade, exact),
    "label_set": partial(_best_grade, label_set),
    "number": partial(_best_grade, number),
}


def reading_of(spec: TaskSpec) -> Label | Number | None:
    """None for a user's scorer, since only it knows what its answers mean."""
    kind = READINGS.get(spec.scorer)
    return kind.model_validate(spec.scorer_options) if kind else None


def canonical(answer: str, spec: TaskSpec) -> str | None:
    """The form under which two answers are the same vote; None if this scorer's cannot be voted on."""
    answer = without_thinking(answer)
    match reading_of(spec):
        case LabelSet() as reading:
            keys = reading.answer_keys(answer, set(map(reading.key, spec.labels)))
            return json.dumps(sorted(keys), ensure_ascii=False)
        case Label() as reading:
            return reading.whole_key(answer)
        case Number() as reading:
            try:
                return str(reading.answer(answer).value)
            except NotOneNumber:
                return " ".join(answer.split())
        case _:
            return ballot(answer) if spec.scorer == "math" else None


def _quote(text: str) -> str:
    return repr(text if len(text) <= 200 else f"{text[:200]}...")


def _some(labels: Iterable[str]) -> str:
    ordered = sorted(labels)
    more = f" and {len(ordered) - 10} more" if len(ordered) > 10 else ""
    return ", ".join(map(_quote, ordered[:10])) + more
