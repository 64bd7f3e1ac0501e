"""The scorer `token_f1`: the F1 of the words that answer and target share, as SQuAD defines it."""

import re
import string
from collections import Counter

from meta_harness.records.task import Grade, Item
from meta_harness.scorers.rereading import is_plain_sentence
from meta_harness.scorers.text import MarkerOptions, TextScorer, quote
from meta_harness.scorers.typography import composed

_WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")


def squad_words(text: str) -> list[str]:
    """SQuAD drops only ASCII punctuation and English articles. So does this, so that scores can be compared."""
    return _ARTICLE.sub(" ", composed(text).lower().translate(_WITHOUT_PUNCTUATION)).split()


class TokenF1Scorer(TextScorer):
    options_type = MarkerOptions
    options: MarkerOptions
    description = (
        "An answer scores the F1 of the words that it shares with the nearest right answer, so missing words and "
        "further words both cost. Case, punctuation and the articles a, an and the do not count."
    )
    targets_are_labels = False
    answer_lists = ("texts", "numbers", "numerals")
    no_answer = "unanswerable"

    def compare(self, answer: str, target: str) -> Grade:
        given, wanted = squad_words(self.options.body(answer)), squad_words(self.options.body(target))
        if given == wanted or (target == self.no_answer and not given):
            return Grade(score=1, metrics={"exact_match": 1})
        shared = 0 if target == self.no_answer else (Counter(given) & Counter(wanted)).total()
        return Grade(
            score=2 * shared / (len(given) + len(wanted)),
            feedback=f"Expected {quote(target)}, got {quote(answer)}. "
            f"It has {shared} of the target's {len(wanted)} word(s), and {len(given) - shared} other(s).",
            metrics={"exact_match": 0},
        )

    def find_answer(self, reply: str, item: Item) -> str:
        """A reply that answers in a whole sentence holds the target if that sentence has its words in order."""
        answer = super().find_answer(reply, item)
        if is_plain_sentence(answer):
            for target in item.right_answers:
                if f" {self.canonical_form(target)} " in f" {self.canonical_form(answer)} ":
                    return target
        return answer

    def canonical_form(self, answer: str) -> str:
        return " ".join(squad_words(self.options.body(answer)))
