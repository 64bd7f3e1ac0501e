"""What a proposer would otherwise spend its first turns on working out, as text of bounded length.

`failures.py` groups one candidate's failures, `ideas.py` says what was tried and what came of it, `source.py`
quotes code, and `samples.py` quotes the task's data. `search/briefing.py` puts them together.
Only `feedback=traces` lets any of them speak of single items.
"""
