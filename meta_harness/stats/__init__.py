"""Pure functions over scores: metrics, intervals, the Pareto frontier, racing and the rules on `select`.

Start at `metric.Metric`. `mean` is the default metric, `pooled` is the base of F1 and its like, and `registry` finds
a metric by its name.
`goal.Goal` says what a sweep is after, and so which candidate is best.
"""

__all__ = [
    "agreement",
    "frontier",
    "goal",
    "mean",
    "metric",
    "metric_racing",
    "paired",
    "pooled",
    "racing",
    "registry",
    "saving",
    "selection",
    "slices",
]
