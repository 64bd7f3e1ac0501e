"""Runs one harness on one task's items, grades the answers, and records all that happens.

Start at `evaluation.py`. `run.py` does that for one candidate over all of a sweep's tasks, and `session.py`
holds the parts of a sweep that is open for writing. `plan.py` estimates what a sweep will cost, from `guesses.py`
until there are real figures.
"""

__all__ = ["evaluation", "evaluator", "guesses", "harness_runner", "plan", "run", "session", "user_costs"]
