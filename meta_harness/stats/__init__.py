"""Pure functions over scores: metrics, intervals, the Pareto frontier and racing.

Start at `metric.Metric`. `mean` is the built-in metric, and `registry` finds a metric by its name.
"""

__all__ = ["agreement", "frontier", "metric", "paired", "racing", "registry"]
