"""What a proposer would otherwise spend its first turns on working out, as text of bounded length.

`failures.py` groups one candidate's failures, `ideas.py` says what was tried and what came of it, `items.py` reads
the table of items, and `source.py` and `blocks.py` quote code. `values.py` puts them together.
Only `feedback=traces` lets any of them speak of single items.
"""
