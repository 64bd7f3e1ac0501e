"""`proposer=reflect`: one model call for each proposal, with no tools.

`proposer.py` chooses the candidate to improve and makes the call, and `edits.py` reads the reply.
"""
