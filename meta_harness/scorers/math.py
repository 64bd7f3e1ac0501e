"""The scorer `math`. math-verify can hang, and evaluates parts of its input, so it runs in the sandbox."""

from importlib.resources import files
from pathlib import Path

from pydantic import PositiveFloat

from meta_harness.blocks.thinking import without_thinking
from meta_harness.records.task import Grade, Item
from meta_harness.scorers.base import (
    Attempt,
    Scorer,
    ScorerContext,
    ScorerFault,
    ScorerOptions,
    UnreadableTarget,
)
from meta_harness.scorers.function import SandboxedFunction, explain
from meta_harness.scorers.math_answers import canonical_answer, final_answer
from meta_harness.scorers.math_values import Expression, Value, compare_plainly, latex_pairs
from meta_harness.scorers.numbers import rounding
from meta_harness.scorers.rereading import careful_reading, closing_number, has_prose
from meta_harness.workers.executor import Fault

CHECK = "math_check.py"


class MathOptions(ScorerOptions):
    seconds: PositiveFloat = 5
    """Processor time for checking one answer."""


class MathScorer(Scorer):
    version = 2
    options_type = MathOptions
    options: MathOptions
    description = (
        "The scorer compares the answer's last `\\boxed{}`, or else its final expression, "
        "with the target by value."
    )
    can_reread = True
    answer_kind = "math"
    short_answers = True
    targets_are_labels = False
    answer_lists = ("texts", "numbers")  # In a text, numbers in brackets may be an interval.
    check_sample = 250

    _check: SandboxedFunction | None = None

    async def load(self, context: ScorerContext) -> None:
        code = {
            CHECK: (files(__package__) / CHECK).read_bytes(),
            "rounding.py": Path(rounding.__file__).read_bytes(),
        }
        self._check = SandboxedFunction(context.executor, code, f"{CHECK}:score")
        await self._check.load()

    async def grade(self, attempt: Attempt) -> Grade:
        targets = [value for target in attempt.item.right_answers if (value := final_answer(target))]
        if not targets:
            raise ScorerFault("the target holds no final answer that can be read")
        expected = f"Expected {_shown(targets[0])}"
        given = final_answer(attempt.answer)
        if given is None:
            remark = "It commits to no single answer that can be read; put the answer in \\boxed{}."
            return Grade(score=0, feedback=f"{expected}, got {attempt.answer[-200:]!r}. {remark}")
        feedback = f"{expected}, got {_shown(given)!r}."
        for wanted in targets:
            try:
                if await self._equal(given, wanted):
                    return Grade(score=1)
            except Fault:
                await self._require_usable(wanted)
                remark = f"It could not be checked in {self.options.seconds:g} s; give it in a simpler form."
                feedback = f"{expected}, got {_shown(given)!r}. {remark}"
        return Grade(score=0, feedback=feedback)

    async def _equal(self, given: Value, wanted: Value) -> bool:
        if (is_equal := compare_plainly(given, wanted)) is not None:
            return is_equal
        assert isinstance(given, Expression) and isinstance(wanted, Expression)
        assert self._check, "the scorer is loaded before it grades"
        for answer, target in latex_pairs(given, wanted):
            # The check times itself. An item's limit is set with the harness in mind, and may be shorter.
            grade = await self._check.call(
                answer, {"target": target, "seconds": self.options.seconds}, "learn"
            )
            if grade.score:
                return True
        return False

    async def _require_usable(self, wanted: Value) -> None:
        """Raise ScorerFault if the target cannot be checked even against 0. The answer is then not to blame."""
        try:
            await self._equal(Expression("0"), wanted)
        except Fault as fault:
            raise ScorerFault(f"math-verify cannot check the target: {explain(fault)}") from None

    async def close(self) -> None:
        if self._check:
            await self._check.close()

    def check_target(self, target: str) -> None:
        if final_answer(target) is None:
            raise UnreadableTarget(
                f"the target {target[-60:]!r} has no final answer that can be read. "
                "Put it in \\boxed{}, or after `####` on the last line."
            )

    def canonical_form(self, answer: str) -> str:
        return canonical_answer(answer)

    def score_reply(self, reply: str, item: Item) -> float:
        """Without the sandbox, only the same number or the same expression in another layout counts as right."""
        answer = careful_reading(reply, self.spec)
        if has_prose(answer):
            answer = closing_number(answer)
        targets = [canonical_answer(without_thinking(target)) for target in item.right_answers]
        return 1.0 if answer and canonical_answer(without_thinking(answer)) in targets else 0.0


def _shown(value: Value) -> str:
    text = value.latex if isinstance(value, Expression) and not value.amount else value.key
    return text[:200]
