"""The metrics that read answers as the task's scorer does, or that run the task's own code.

`stats.registry` finds them by name, as it does a plug-in. Start at `labels` for F1 and MCC, at `correlation` for
Spearman and Pearson, and at `function` for `file.py:function`. Their interval is in `stats.pooled`.
"""

__all__ = ["function", "permission", "reading"]
