"""The scorer `choice`: the answer must name the right one of an item's lettered options."""

import re
from string import ascii_uppercase as LETTERS

from meta_harness.blocks.answers import pick_label
from meta_harness.records.task import Grade, Item
from meta_harness.scorers.labels import LabelOptions, LabelScorer, unwrap
from meta_harness.scorers.text import quote
from meta_harness.scorers.typography import plain

MOST_ANSWER_CHARACTERS = 5000

_LETTER = re.compile(r"(?:(?:option|choice) )?[(\[]?([a-z])[)\]]?[.:]?", re.I)
_LETTER_AND_TEXT = re.compile(
    r"(?:(?:option|choice) )?[(\[]?([a-z])(?:[)\].:]+| [-–—]| (?=\())\s*(\S.*)", re.I | re.S
)


def letter_in(text: str) -> str | None:
    """Return the capital letter that a text such as `(c)` or `Option C` consists of."""
    found = _LETTER.fullmatch(text)
    return found[1].upper() if found else None


class ChoiceScorer(LabelScorer):
    options_type = LabelOptions
    description = (
        "Each input ends with lettered options. An answer scores 1 if it names the right one, by its letter or "
        "its text, and else 0. Naming several scores 0."
    )
    answer_kind = "choice"
    answer_lists = ()

    def best_grade(self, answer: str, item: Item) -> Grade:
        letter = self.chosen(answer, item.choices)
        if letter in item.right_answers:
            return Grade(score=1)
        remark = f"That is option {letter}." if letter else "That does not name exactly one of the options."
        return Grade(score=0, feedback=f"Expected {item.target}, got {quote(answer)}. {remark}")

    def compare(self, answer: str, target: str) -> Grade:
        """Without an item's options, only a letter can be right."""
        return Grade(score=float(self.canonical_form(answer) == self.label_key(target)))

    def chosen(self, answer: str, options: tuple[str, ...]) -> str | None:
        """Return the letter of the one option that the answer names. A letter counts before an option's text."""
        body = unwrap(plain(self.options.body(answer)))
        letters = list(LETTERS[: len(options)])
        if (letter := letter_in(body)) in letters:
            return letter
        if letter := self._by_text(body, options):
            return letter
        if len(body) > MOST_ANSWER_CHARACTERS:
            return None
        if (both := _LETTER_AND_TEXT.fullmatch(body)) and (letter := both[1].upper()) in letters:
            for text in (both[2], both[2].strip("()")):
                if self._by_text(text, (options[LETTERS.index(letter)],)):
                    return letter
                if self._by_text(text, options):
                    return None
        if (letter := pick_label(body, letters)) in letters and not any(
            letter in text.split() for text in options
        ):
            return letter
        named = pick_label(body, [*letters, *(text for text in options if text not in letters)])
        return named if named in letters else self._by_text(named, options)

    def _by_text(self, text: str, options: tuple[str, ...]) -> str | None:
        if text in options:
            return LETTERS[options.index(text)]
        key = self.label_key(text)
        alike = [option for option in options if self.label_key(option) == key]
        return LETTERS[options.index(alike[0])] if len(set(alike)) == 1 else None

    def canonical_form(self, answer: str) -> str:
        body = unwrap(plain(self.options.body(answer)))
        both = _LETTER_AND_TEXT.fullmatch(body)
        return self.label_key(letter_in(body) or (both[1] if both else body))
