"""Picks the winner, measures it on the held-out items, runs the controls, and replays a sweep.

Start at `conclusion.conclude`. `finalists` chooses the winner, `result` works out the figures from the
traces, and `replay` checks them again for `reproduce`.
"""

__all__ = [
    "compare",
    "conclusion",
    "finalists",
    "gate",
    "regrading",
    "replay",
    "reserve",
    "scoring_cost",
    "slicing",
]
