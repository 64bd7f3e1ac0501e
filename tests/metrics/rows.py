"""Tasks and graded items in memory, for trying a metric without a sweep."""

from meta_harness.records.events import Scored
from meta_harness.records.task import SPLITS, Item, Task, TaskSpec
from meta_harness.stats.metric import GradedItem
from meta_harness.stats.registry import metric_for, with_checked_metric


def task_of(targets, metric, *, group_size=0, code=None, **spec):
    items = tuple(
        Item(id=f"search-{n}", input="", target=str(target), group=str(n // group_size) if group_size else "")
        for n, target in enumerate(targets)
    )
    splits = dict.fromkeys(SPLITS, ()) | {"search": items}
    return Task(TaskSpec(name="task", description="", metric=metric, **spec), splits, code or {})


def prepared(task, trials=1):
    task = with_checked_metric(task, "task.yaml")
    metric = metric_for(task.spec)
    metric.prepare([task], trials)
    return metric


def graded(task, *trials):
    """Each argument after the task has one trial's answers. None is a failure."""

    def scored(item, answer):
        if answer is None:
            return Scored(answer=None, target=item.target, score=0, failure="exception")
        return Scored(answer=str(answer), target=item.target, score=str(answer) == item.target)

    return [
        GradedItem("task", item, tuple(scored(item, answer) for answer in answers))
        for item, *answers in zip(task.splits["search"], *trials, strict=True)
    ]


def score_of(metric, targets, answers, **spec):
    task = task_of(targets, metric, **spec)
    return prepared(task).score(graded(task, answers))
