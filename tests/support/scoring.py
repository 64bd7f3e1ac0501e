"""Grades an answer by one of the scorers that only compare text."""

from meta_harness.scorers.registry import scorer_for

TEXT_SCORERS = ("exact", "label_set", "number")


def text_grade(answer, item, spec):
    return scorer_for(spec).best_grade(answer, item)
