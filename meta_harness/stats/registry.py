"""The metrics that `metric:` in task.yaml can name."""

import re
from importlib import metadata
from pkgutil import resolve_name

from meta_harness.records.errors import InputError, suggestion
from meta_harness.records.task import Task, TaskSpec
from meta_harness.stats.metric import Metric

ENTRY_POINT_GROUP = "meta_harness.metrics"

BUILT_IN = {
    "mean": "meta_harness.stats.mean:Mean",
    "pass_all": "meta_harness.stats.pass_all:PassAll",
    "macro_f1": "meta_harness.metrics.labels:MacroF1",
    "f1": "meta_harness.metrics.labels:F1",
    "mcc": "meta_harness.metrics.labels:Mcc",
    "pearson": "meta_harness.metrics.correlation:Pearson",
    "spearman": "meta_harness.metrics.correlation:Spearman",
}
"""A metric's module is imported only when a task names it."""
TASK_FUNCTION = "meta_harness.metrics.function:FunctionMetric"
"""The metric for every name of the form `file.py:function`."""
_plug_ins: dict[str, type[Metric]] = {}
"""The plug-ins that have been registered."""


def register_metric(name: str, cls: type[Metric]) -> None:
    """Make `metric: name` available in this process. An installed package uses an entry point instead."""
    if not (isinstance(cls, type) and issubclass(cls, Metric)):
        raise InputError(f"The metric {name!r} must be a subclass of meta_harness.Metric, not {cls!r}.")
    if name in BUILT_IN:
        raise InputError(f"The metric {name!r} is built in. Register yours under another name.")
    _plug_ins[name] = cls


def is_task_function(name: str) -> bool:
    return bool(re.fullmatch(r".+\.py:\w+", name))


def metric_for(spec: TaskSpec) -> Metric:
    """Return the task's metric. It knows its direction at once, and can score after `prepare`."""
    location = TASK_FUNCTION if is_task_function(spec.metric) else BUILT_IN.get(spec.metric)
    if not location and spec.metric not in _plug_ins:
        _load_plugin(spec)
    metric: Metric = (resolve_name(location) if location else _plug_ins[spec.metric])(spec.direction)
    metric.direction = spec.metric_direction or metric.direction
    return metric


def with_checked_metric(task: Task, where: str) -> Task:
    """Check that the task's rows and keys suit its metric, and return it as a sweep stores it."""
    spec = task.spec
    if spec.positive is not None and spec.metric != "f1":
        raise InputError(f"{where}: `positive:` is only for `metric: f1`. Remove it, or add that line.")
    if spec.metric_direction and not is_task_function(spec.metric):
        raise InputError(f"{where}: `metric_direction:` is only for a metric of your own. Remove it.")
    return metric_for(spec).checked_task(task, where)


def _load_plugin(spec: TaskSpec) -> None:
    plugins = metadata.entry_points(group=ENTRY_POINT_GROUP)
    if spec.metric not in plugins.names:
        function = f"{spec.metric}:metric" if spec.metric.endswith(".py") else "metric.py:metric"
        raise InputError(
            f"Task {spec.name} names the metric {spec.metric!r}, which is not installed. "
            f"{suggestion(spec.metric, {*BUILT_IN, *_plug_ins, *plugins.names, function})}"
        )
    plugin = plugins[spec.metric]
    try:
        cls = plugin.load()
    except Exception as error:
        raise InputError(
            f"The metric {spec.metric!r} cannot be loaded from {plugin.value}: {error!r}. Mend or reinstall it."
        ) from error
    register_metric(spec.metric, cls)
