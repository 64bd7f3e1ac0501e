"""The base of scorers that only compare an answer with a target as text, which is safe to do in the host."""

from abc import abstractmethod
from typing import ClassVar

from meta_harness.records.base import Texts
from meta_harness.records.task import Grade, Item
from meta_harness.scorers.base import Attempt, ListKind, Scorer, ScorerFault, ScorerOptions
from meta_harness.scorers.rereading import careful_reading
from meta_harness.scorers.typography import same_length_plain

MOST_QUOTED_CHARACTERS = 200
MOST_LISTED = 10


class TextScorer(Scorer):
    """A subclass has to write only `compare`."""

    short_answers = True
    can_reread = True
    answer_lists: ClassVar[tuple[ListKind, ...]] = ("texts",)
    check_sample = None

    @abstractmethod
    def compare(self, answer: str, target: str) -> Grade:
        """Grade an answer against one right answer."""

    def best_grade(self, answer: str, item: Item) -> Grade:
        """Grade an answer against whichever of the item's right answers suits it best."""
        try:
            grades = [self.compare(answer, target) for target in item.right_answers or ("",)]
        except ScorerFault:
            raise
        except Exception as error:
            raise ScorerFault(f"{type(error).__name__}: {error}") from error
        return max(grades, key=lambda grade: grade.score)

    async def grade(self, attempt: Attempt) -> Grade:
        return self.best_grade(attempt.answer, attempt.item)

    def score_reply(self, reply: str, item: Item) -> float:
        answer = self.find_answer(reply, item)
        return self.best_grade(answer, item).score if answer else 0.0

    def find_answer(self, reply: str, item: Item) -> str:
        """Return the answer that a model's raw reply holds. It is empty if the reply commits to none."""
        return careful_reading(reply, self.spec)


class MarkerOptions(ScorerOptions):
    """Options for markers around an answer or a target, such as `Answer:`."""

    prefix: Texts = ()
    suffix: Texts = ()

    def body(self, text: str) -> str:
        return self.between_markers(text).strip()

    def between_markers(self, text: str) -> str:
        """Return what stands between the markers. It starts at the first prefix, so a second try counts too."""
        for prefix in self.prefix:
            if (start := same_length_plain(text).find(same_length_plain(prefix))) >= 0:
                text = text[start + len(prefix) :]
        for suffix in self.suffix:
            text = text.rstrip().removesuffix(suffix)
        return text


def quote(text: str) -> str:
    """Quote an answer or a target for feedback, cut short if it is long."""
    return repr(text if len(text) <= MOST_QUOTED_CHARACTERS else f"{text[:MOST_QUOTED_CHARACTERS]}...")
