"""The scorer `python_tests`: the answer is Python code, and it has to pass the item's tests.

The answer and the tests run in two sandboxes, joined by a pair of pipes. So the answer has no way to the tests or to
their result, and if it exits early, the tests fail. `scorer.py` starts both sides. `guest/` is what runs in them.
"""
