"""The metrics that `metric:` in task.yaml can name."""

from importlib import metadata

from meta_harness.records.errors import InputError, suggestion
from meta_harness.records.task import TaskSpec
from meta_harness.stats.mean import Mean
from meta_harness.stats.metric import Metric

ENTRY_POINT_GROUP = "meta_harness.metrics"

METRICS: dict[str, type[Metric]] = {
    "mean": Mean,
}


def register_metric(name: str, cls: type[Metric]) -> None:
    """Make `metric: name` available in this process. An installed package uses an entry point instead."""
    if not (isinstance(cls, type) and issubclass(cls, Metric)):
        raise InputError(f"The metric {name!r} must be a subclass of meta_harness.Metric, not {cls!r}.")
    if name in METRICS and METRICS[name].__module__.startswith(f"{__package__}."):
        raise InputError(f"The metric {name!r} is built in. Register yours under another name.")
    METRICS[name] = cls


def metric_for(spec: TaskSpec) -> Metric:
    if spec.metric not in METRICS:
        _load_plugin(spec)
    return METRICS[spec.metric](spec.direction)


def _load_plugin(spec: TaskSpec) -> None:
    plugins = metadata.entry_points(group=ENTRY_POINT_GROUP)
    if spec.metric not in plugins.names:
        raise InputError(
            f"Task {spec.name} names the metric {spec.metric!r}, which is not installed. "
            f"{suggestion(spec.metric, {*METRICS, *plugins.names})}"
        )
    plugin = plugins[spec.metric]
    try:
        cls = plugin.load()
    except Exception as error:
        raise InputError(
            f"The metric {spec.metric!r} cannot be loaded from {plugin.value}: {error!r}. Mend or reinstall it."
        ) from error
    register_metric(spec.metric, cls)
