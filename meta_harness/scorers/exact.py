"""The scorer `exact`: the answer must be the target's one label, or the same JSON object or array."""

import re

from meta_harness.blocks.answers import final_answer
from meta_harness.records.task import Grade, Item
from meta_harness.scorers.base import UnreadableTarget
from meta_harness.scorers.labels import LabelOptions, LabelScorer, unwrap
from meta_harness.scorers.rereading import states_target
from meta_harness.scorers.structures import canonical_json, inside_fence
from meta_harness.scorers.text import quote

_INDENTED_LINE = re.compile(r"^(?:  |\t)[ \t]*+\S", re.M)


class ExactScorer(LabelScorer):
    version = 2
    options_type = LabelOptions
    description = (
        "An answer scores 1 if it is the target and nothing more, and else 0. Case, spacing, surrounding quotes "
        "and a final full stop do not count. Objects are compared as JSON."
    )

    def compare(self, answer: str, target: str) -> Grade:
        given, wanted = self.canonical_form(answer), self.canonical_form(target)
        if not wanted:
            raise UnreadableTarget("the target holds no label")
        if given == wanted:
            is_json = canonical_json(wanted) is not None
            if is_json or _same_indentation(self._as_written(answer), self._as_written(target)):
                return Grade(score=1)
            return Grade(
                score=0, feedback="The answer has the target's text, but its lines are indented differently."
            )
        feedback = f"Expected {quote(self.options.body(target))}, got {quote(answer)}."
        if canonical_json(wanted):
            if canonical_json(self.options.body(answer)):
                feedback += " They differ as JSON."
            else:
                feedback += " The answer must be JSON, with nothing around it."
        elif wanted in given:
            feedback += " The answer must be the target alone, with nothing around it."
        elif self.spec.labels and given not in map(self.label_key, self.spec.labels):
            feedback += " That is not one of the known labels."
        return Grade(score=0, feedback=feedback)

    def canonical_form(self, answer: str) -> str:
        body = self.options.body(answer)
        return canonical_json(unwrap(body)) or self.label_key(body)

    def _as_written(self, text: str) -> str:
        return inside_fence(self.options.between_markers(text))

    def labels_in(self, target: str) -> list[str]:
        return [self.options.body(target)]

    def find_answer(self, reply: str, item: Item) -> str:
        """Where there is no list of labels to look for, a reply that ends by stating the target holds it."""
        if not self.spec.labels:
            passage = final_answer(reply)
            for target in item.right_answers:
                if states_target(passage, target):
                    return target
        return super().find_answer(reply, item)


def _same_indentation(answer: str, target: str) -> bool:
    """Whether the answer's lines nest as the target's do. A target with no indented line accepts any answer.

    Indentation changes the meaning of code and of YAML, but the width of an indent does not. Nor does the first
    line's indent, where the answer was stripped.
    """
    if "\n" not in target.strip() or not _INDENTED_LINE.search(target):
        return True
    return _levels(answer) in (_levels(target), _levels(target.strip()))


def _levels(text: str) -> list[int]:
    """Return how deep each line is, as 0, 1, 2 and so on. Blank lines are left out."""
    lines = [line for line in text.expandtabs().splitlines() if line.strip()]
    widths = [len(line) - len(line.lstrip()) for line in lines]
    level_of = {width: level for level, width in enumerate(sorted(set(widths)))}
    return [level_of[width] for width in widths]
