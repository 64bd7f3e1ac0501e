"""Pure functions over scores: metrics, intervals, the Pareto frontier, racing and the rules on `select`.

Start at `metric.Metric`. `mean` is the built-in metric, and `registry` finds a metric by its name.
"""

__all__ = ["agreement", "frontier", "metric", "paired", "racing", "registry", "selection"]
