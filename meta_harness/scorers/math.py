"""The scorer `math`. math-verify can hang, and evaluates parts of its input, so it runs in the sandbox."""

from importlib.resources import files
from pathlib import Path

from meta_harness.records.task import Grade, TaskSpec
from meta_harness.scorers.base import Attempt, ScorerFault
from meta_harness.scorers.math_answers import MathOptions, final_answer
from meta_harness.scorers.math_values import Expression, Value, compare_plainly, latex_pairs
from meta_harness.scorers.numbers import rounding
from meta_harness.scorers.sandboxed import SandboxedScorer, explain
from meta_harness.workers.executor import Executor, Fault

CHECK = "math_check.py"


class MathScorer:
    def __init__(self, spec: TaskSpec, executor: Executor) -> None:
        self._seconds = MathOptions.model_validate(spec.scorer_options).seconds
        code = {
            CHECK: (files(__package__) / CHECK).read_bytes(),
            "rounding.py": Path(rounding.__file__).read_bytes(),
        }
        self._sandboxed = SandboxedScorer(executor, code, f"{CHECK}:score")

    async def load(self) -> None:
        await self._sandboxed.load()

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
                remark = f"It could not be checked in {self._seconds:g} s; give it in a simpler form."
                feedback = f"{expected}, got {_shown(given)!r}. {remark}"
        return Grade(score=0, feedback=feedback)

    async def _equal(self, given: Value, wanted: Value) -> bool:
        if (is_equal := compare_plainly(given, wanted)) is not None:
            return is_equal
        assert isinstance(given, Expression) and isinstance(wanted, Expression)
        for answer, target in latex_pairs(given, wanted):
            # The check times itself. An item's limit is set with the harness in mind, and may be shorter.
            grade = await self._sandboxed.call(answer, {"target": target, "seconds": self._seconds}, "learn")
            if grade.score:
                return True
        return False

    async def _require_usable(self, wanted: Value) -> None:
        """An answer is only to blame for a check that works without it."""
        try:
            await self._equal(Expression("0"), wanted)
        except Fault as fault:
            raise ScorerFault(f"math-verify cannot check the target: {explain(fault)}") from None

    async def close(self) -> None:
        await self._sandboxed.close()


def _shown(value: Value) -> str:
    text = value.latex if isinstance(value, Expression) and not value.amount else value.key
    return text[:200]
