"""Pure functions over scores: metrics, intervals, the Pareto frontier, racing and the rules on `select`.

Start at `metric.Metric`. `mean` is the built-in metric, and `registry` finds a metric by its name.
`goal.Goal` says what a sweep is after, and so which candidate is best.
"""

__all__ = ["agreement", "frontier", "goal", "metric", "paired", "racing", "registry", "saving", "selection"]
