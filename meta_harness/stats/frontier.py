"""The Pareto frontier of score and tokens. It imports nothing heavy, so listing a sweep stays quick."""

import math
from collections.abc import Mapping


def frontier(points: Mapping[str, tuple[float, float]]) -> list[str]:
    """Given each id's score and tokens, return the ids that no other matches on both, best score first.

    Each is cheaper than all before it. Of exact ties only the first id stays.
    """
    kept: list[str] = []
    cheapest = math.inf
    for name, (_, tokens) in sorted(points.items(), key=lambda point: (-point[1][0], point[1][1])):
        if tokens < cheapest:
            kept.append(name)
            cheapest = tokens
    return kept
