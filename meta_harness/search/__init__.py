"""The outer loop: ask a proposer for harnesses, check and score them, and decide when to stop.

Start at `loop.py`, whose steps are in `steps.py`. `batch.py` scores one iteration's proposals, after
`screening.py` and with `racing.py`.
"""

__all__ = ["briefing", "first_harness", "iteration", "loop", "screening", "steps", "trying"]
