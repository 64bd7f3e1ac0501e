"""Search for a better harness around a fixed language model, and prove that it is better.

from meta_harness import Task, optimize

def solve(ctx, problem):
    return ctx.model(f"Which team should take this? {problem}").text

task = Task(frame, description="Route the ticket.", input="text", target="team")
sweep = optimize(task, solve, budget={"usd": 5})
print(sweep.result.summary)
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from meta_harness.api.python_task import Task
    from meta_harness.api.running import evaluate, optimize, rescore, resume
    from meta_harness.api.sweep import Sweep
    from meta_harness.records.errors import InputError, MetaHarnessError
    from meta_harness.records.task import Grade
    from meta_harness.runtime.context import Context, Example
    from meta_harness.scorers.base import Scorer, ScorerOptions
    from meta_harness.scorers.registry import register_scorer
    from meta_harness.scorers.text import TextScorer
    from meta_harness.stats.metric import Metric
    from meta_harness.stats.registry import register_metric

__all__ = [
    "Context",
    "Example",
    "Grade",
    "InputError",
    "MetaHarnessError",
    "Metric",
    "Scorer",
    "ScorerOptions",
    "Sweep",
    "Task",
    "TextScorer",
    "evaluate",
    "optimize",
    "register_metric",
    "register_scorer",
    "rescore",
    "resume",
]

_HOMES = {
    "Context": "runtime.context",
    "Example": "runtime.context",
    "Grade": "records.task",
    "InputError": "records.errors",
    "MetaHarnessError": "records.errors",
    "Metric": "stats.metric",
    "Scorer": "scorers.base",
    "ScorerOptions": "scorers.base",
    "Sweep": "api.sweep",
    "Task": "api.python_task",
    "TextScorer": "scorers.text",
    "register_metric": "stats.registry",
    "register_scorer": "scorers.registry",
}


def __getattr__(name: str) -> object:
    """Imported on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api.running')}"), name)
