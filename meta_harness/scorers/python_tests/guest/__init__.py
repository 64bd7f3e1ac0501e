"""Runs in the sandboxes of `python_tests`, with the standard library alone.

`tests_side.py` runs the tests, and `answer_side.py` the answer. `pipe.py` carries calls and values between them.
"""
