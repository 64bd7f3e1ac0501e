"""A producer revises its work until a reviewer, who sees only the result, passes it.

Source: the producer and reviewer pattern of revfactory/harness.
"""

from blocks.answers import read_answer
from blocks.prompts import END_WITH_ANSWER
from blocks.teams import member, reviewed


class Harness:
    def __init__(self, ctx):
        self.task = ctx.task
        producer = member(ctx, f"Solve the problem, and show your evidence. {END_WITH_ANSWER}")
        reviewer = member(
            ctx, "Look for faults in the work. See for yourself where you can, and change nothing."
        )
        self.team = reviewed(producer, reviewer)

    def solve(self, problem):
        return read_answer(self.team(problem), self.task)
