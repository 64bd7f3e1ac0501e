"""Reads a recorded reply again, to see whether it held the right answer. Nothing here calls a model."""

import re

from meta_harness.blocks.answers import pick_label, pick_number, read_answer
from meta_harness.records.task import Item, TaskSpec
from meta_harness.runtime.context import TaskInfo
from meta_harness.scorers.base import ScorerFault
from meta_harness.scorers.registry import scorer_class, scorer_for

READING_VERSION = 1
"""Raise it when this file, a scorer or `blocks.answers` reads a reply differently, so stored results reproduce."""
MOST_NUMBERS = 3
"""A closing sentence with more numbers than this does not single one out."""
_NUMBER = re.compile(r"-?[$€£]?\d+(?:[.,/]\d+)*%?")
_PROSE = re.compile(r"(?<![\\{\w])[a-zA-Z]{2,} ")
_HEDGE = re.compile(r"\b(?:or|not|maybe|perhaps|either)\b|n't", re.I)
_UNDECIDED = re.compile(rf"{_HEDGE.pattern}|\b(?:between|than)\b|\d,? (?:and )?-?\d", re.I)
_STATED_BEFORE = r"(?:^|\b(?:is|are|was|were|be|in|on|at|by|the|called|named) |: )[*\"'`]*"
_STATED_AFTER = r"[*\"'`]*(?:[.!]|$| (?:is|are|was|were|because)\b|, (?:which|who|because|as)\b)"


def can_reread(spec: TaskSpec) -> bool:
    """Whether the scorer can grade a raw reply without running code or calling a judge."""
    return spec.direction == "maximize" and scorer_class(spec.scorer).can_reread


def careful_reading(reply: str, spec: TaskSpec) -> str:
    """Return what the starting harnesses would answer, given this reply."""
    return read_answer(reply, TaskInfo(**scorer_for(spec).task_info()))


def score_held(reply: str, item: Item, spec: TaskSpec) -> float:
    """Return the score of the answer that the reply holds.

    A scorer may look a little further than the starting harnesses do, since it knows the target. A reply that
    hedges, lists candidates or settles on a wrong answer holds no right one.
    """
    try:
        return scorer_for(spec).score_reply(reply, item)
    except ScorerFault:
        return 0.0


def has_prose(text: str) -> bool:
    return _PROSE.search(text) is not None


def closing_number(answer: str) -> str:
    """Cut "So the 3 boxes hold 36 eggs." to "36 eggs.". The result is empty if it ends on no single number."""
    passage = pick_number(answer)
    if len(_NUMBER.findall(passage)) < 2 or not has_prose(passage):
        return passage
    last_sentence = re.split(r"\n|[.!] +", passage.strip())[-1]
    numbers = _NUMBER.findall(last_sentence)
    is_entry = re.match(r"\s*[-*•] ", last_sentence)
    if not 1 < len(numbers) <= MOST_NUMBERS or is_entry or _UNDECIDED.search(last_sentence):
        return ""
    return last_sentence[last_sentence.rindex(numbers[-1]) :]


def is_plain_sentence(text: str) -> bool:
    """Whether a text is at most one sentence, which neither denies anything nor offers a choice."""
    return not re.search(r"\n|[a-z]{3}[.!?]\s", text.strip()) and not _HEDGE.search(text)


def states_target(passage: str, target: str) -> bool:
    """Whether the passage ends on the target as its point, as in "The river is the Danube."."""
    last_sentence = re.split(r"(?<=[a-z]{3}[.!])\s+", passage.strip())[-1]
    if "\n" in last_sentence or pick_label(last_sentence, [target]) != target:
        return False
    return re.search(_STATED_BEFORE + re.escape(target) + _STATED_AFTER, last_sentence, re.I) is not None
