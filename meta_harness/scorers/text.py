"""The scorers that only compare text, which is safe to do in the host."""

from meta_harness.records.task import Grade, TaskSpec
from meta_harness.scorers.base import Attempt, ScorerFault
from meta_harness.scorers.text_scorers import BUILT_IN, UnreadableTarget


class TextScorer:
    def __init__(self, spec: TaskSpec) -> None:
        self._spec = spec

    async def load(self) -> None:
        """There is nothing to load."""

    async def grade(self, attempt: Attempt) -> Grade:
        try:
            return BUILT_IN[self._spec.scorer](attempt.answer, attempt.item, self._spec)
        except UnreadableTarget as why:
            raise ScorerFault(str(why)) from None

    async def close(self) -> None:
        """Nor anything to close."""
