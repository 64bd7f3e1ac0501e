"""Tries a task's scorer on its own targets, and on empty answers."""

from statistics import fmean

from meta_harness.environments.registry import environment_class
from meta_harness.records.errors import InputError
from meta_harness.records.plain import counted
from meta_harness.records.task import Grade, Item, Task
from meta_harness.scorers.base import ScorerFault
from meta_harness.scorers.grading import Grader
from meta_harness.scorers.registry import scorer_class

EMPTY_ANSWERS = 5
"""How many items of each split are tried with an empty answer."""
OPT_OUT = "If targets are not meant to score full marks, set `check_targets: false` in task.yaml."


async def try_scorer(task: Task, grader: Grader) -> str:
    """Raises InputError if the scorer fails, or if a target is not a right answer to its own item."""
    await grader.load()
    if report := await grader.scorer.self_check():
        return report
    items = _items(task, grader.scorer.check_sample)
    empty = [await _grade(task, grader, "", item) for item in _items(task, EMPTY_ANSWERS)]
    own = [
        (item, answer, await _grade(task, grader, answer, item))
        for item in items
        for answer in _answers_to_try(task, item)
    ]
    short = [(item, answer, grade) for item, answer, grade in own if not _is_full_marks(task, grade)]
    # With tools, a scorer may grade what the harness did, and no answer can stand in for that.
    if short and task.check_targets and not environment_class(task):
        item, answer, grade = short[0]
        raise InputError(
            f"{task.spec.name}: {len(short)} of {len(own)} targets do not score full marks as answers to their own "
            f"items. {item.source}: {answer[:200]!r} scores {grade.score:.3g}. {grade.feedback[-300:]}".strip()
            + f"\nCorrect the target or the scorer. {OPT_OUT}"
        )
    targets = f"the targets score {fmean(grade.score for *_, grade in own):.3g} and " if own else ""
    blank = fmean(grade.score for grade in empty)
    return f"{task.spec.name}: on {counted(len(items), 'item')}, {targets}empty answers score {blank:.3g}."


def _items(task: Task, most_of_each_split: int | None) -> list[Item]:
    return [item for items in task.splits.values() for item in items[:most_of_each_split]]


def _answers_to_try(task: Task, item: Item) -> tuple[str, ...]:
    """A user's scorer is asked about the target alone, since it need not look at `accepted`."""
    return item.right_answers[:1] if scorer_class(task.spec.scorer).runs_task_code else item.right_answers


async def _grade(task: Task, grader: Grader, answer: str, item: Item) -> Grade:
    try:
        return await grader.grade(answer, item, [])
    except ScorerFault as fault:
        raise InputError(
            f"The scorer {task.spec.scorer} of task {task.spec.name} failed: {fault} ({item.source})"
        ) from None


def _is_full_marks(task: Task, grade: Grade) -> bool:
    """A task that sets `worst` has a scale of its own, on which a target only has to beat a failure."""
    spec = task.spec
    if spec.worst is None:
        return round(grade.score, 6) >= 1
    return spec.direction.is_better(grade.score, spec.worst)
