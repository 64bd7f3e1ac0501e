"""The outer loop: ask a proposer for harnesses, check and score them, and decide when to stop.

Start at `loop.py`, whose steps are in `steps.py`. `in_flight.py` runs several iterations at once, and
`stopping.py` says when to stop. `batch.py` scores proposals, after `screening.py` and with `racing.py`.
"""

__all__ = ["briefing", "first_harness", "iteration", "loop", "model_names", "screening", "steps", "trying"]
