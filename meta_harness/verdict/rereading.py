"""Reads a recorded reply again, to see whether it held the right answer. Nothing here calls a model."""

import re

from meta_harness.blocks.answers import final_answer, pick_label, pick_number, read_answer
from meta_harness.records.task import Item, TaskSpec
from meta_harness.runtime.context import TaskInfo
from meta_harness.scorers.text_scorers import BUILT_IN, UnreadableTarget, canonical

READING_VERSION = 1
"""Raise it when this file or `blocks.answers` comes to read a reply otherwise, so stored results still reproduce."""
MOST_NUMBERS = 3
"""A closing sentence with more numbers than this does not single one out."""
_NUMBER = re.compile(r"-?[$€£]?\d+(?:[.,/]\d+)*%?")
_PROSE = re.compile(r"(?<![\\{\w])[a-zA-Z]{2,} ")
_UNDECIDED = re.compile(r"\b(?:or|not|maybe|perhaps|between|than|either)\b|n't|\d,? (?:and )?-?\d", re.I)
_STATED_BEFORE = r"(?:^|\b(?:is|are|was|were|be|in|on|at|by|the|called|named) |: )[*\"'`]*"
_STATED_AFTER = r"[*\"'`]*(?:[.!]|$| (?:is|are|was|were|because)\b|, (?:which|who|because|as)\b)"


def can_reread(spec: TaskSpec) -> bool:
    """Other scorers would have to run code or call a judge."""
    return spec.sign == 1 and (spec.scorer in BUILT_IN or spec.scorer == "math")


def careful_reading(reply: str, spec: TaskSpec) -> str:
    """What the starting harnesses would answer."""
    return read_answer(reply, TaskInfo(**spec.for_harness))  # type: ignore[arg-type]


def score_held(reply: str, item: Item, spec: TaskSpec) -> float:
    """The score of the answer that the reply holds.

    It looks a little further than the starting harnesses do, since it knows the target. A reply that hedges,
    lists candidates or settles on a wrong answer holds no right one.
    """
    answer = careful_reading(reply, spec)
    if spec.scorer == "number" or (spec.scorer == "math" and _PROSE.search(answer)):
        answer = _closing_number(pick_number(answer))
    elif spec.scorer == "exact" and not spec.labels:
        passage = final_answer(reply)
        answer = next((right for right in item.right_answers if _states(passage, right)), answer)
    try:
        return _score(answer, item, spec) if answer else 0.0
    except UnreadableTarget:
        return 0.0


def _closing_number(passage: str) -> str:
    """From "So the 3 boxes hold 36 eggs.", "36 eggs.". Empty if the passage ends on no one number."""
    if len(_NUMBER.findall(passage)) < 2 or not _PROSE.search(passage):
        return passage
    last_sentence = re.split(r"\n|[.!] +", passage.strip())[-1]
    numbers = _NUMBER.findall(last_sentence)
    is_entry = re.match(r"\s*[-*•] ", last_sentence)
    if not 1 < len(numbers) <= MOST_NUMBERS or is_entry or _UNDECIDED.search(last_sentence):
        return ""
    return last_sentence[last_sentence.rindex(numbers[-1]) :]


def _states(passage: str, target: str) -> bool:
    """Whether the passage ends on the target as its point, as in "The river is the Danube."."""
    last_sentence = re.split(r"(?<=[a-z]{3}[.!])\s+", passage.strip())[-1]
    if "\n" in last_sentence or pick_label(last_sentence, [target]) != target:
        return False
    return re.search(_STATED_BEFORE + re.escape(target) + _STATED_AFTER, last_sentence, re.I) is not None


def _score(answer: str, item: Item, spec: TaskSpec) -> float:
    if spec.scorer in BUILT_IN:
        return BUILT_IN[spec.scorer](answer, item, spec).score
    # The scorer `math` needs a sandbox. The same number, or the same expression but for layout, is right by it.
    targets = [canonical(target, spec) for target in item.right_answers]
    return float(canonical(answer, spec) in targets)
