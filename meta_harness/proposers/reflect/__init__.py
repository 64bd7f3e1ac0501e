"""`proposer=reflect`: one model call for each proposal, with no tools.

`proposer.py` makes the call, `parents.py` chooses the candidate to improve, and `edits.py` reads the reply.
"""
