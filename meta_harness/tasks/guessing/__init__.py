"""What `meta-harness init` works out from the data: the scorer, the metric and the rows that belong together.

Each guess is some keys of task.yaml, with a sentence that says why. Where the data is ambiguous, it asks for a flag.
Start at `guess.py` for that type, and then read `scorer.py`.
"""
