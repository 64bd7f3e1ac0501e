"""Search for a better harness around a fixed language model, and prove that it is better.

from meta_harness import optimize

sweep = optimize("tickets", model="local", proposer="knobs", iterations=3)
print(sweep.result.summary)
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from meta_harness.api.running import evaluate, optimize, rescore, resume
    from meta_harness.api.sweep import Sweep
    from meta_harness.records.errors import InputError, MetaHarnessError
    from meta_harness.records.task import Grade
    from meta_harness.scorers.base import Scorer, ScorerOptions
    from meta_harness.scorers.registry import register_scorer
    from meta_harness.scorers.text import TextScorer
    from meta_harness.stats.metric import Metric
    from meta_harness.stats.registry import register_metric

__all__ = [
    "Grade",
    "InputError",
    "MetaHarnessError",
    "Metric",
    "Scorer",
    "ScorerOptions",
    "Sweep",
    "TextScorer",
    "evaluate",
    "optimize",
    "register_metric",
    "register_scorer",
    "rescore",
    "resume",
]

_HOMES = {
    "Grade": "records.task",
    "InputError": "records.errors",
    "MetaHarnessError": "records.errors",
    "Metric": "stats.metric",
    "Scorer": "scorers.base",
    "ScorerOptions": "scorers.base",
    "Sweep": "api.sweep",
    "TextScorer": "scorers.text",
    "register_metric": "stats.registry",
    "register_scorer": "scorers.registry",
}


def __getattr__(name: str) -> object:
    """Imported on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api.running')}"), name)
