"""A supervisor hands out jobs that run at once, reads the reports, and hands out more or answers.

Source: the supervisor pattern of revfactory/harness.
"""

from blocks.answers import read_answer
from blocks.teams import member, supervised


class Harness:
    def __init__(self, ctx):
        self.task = ctx.task
        members = {
            "researcher": member(ctx, "Find the facts that your job asks for, and report them exactly."),
            "solver": member(ctx, "Do your job and no more, and report the result with its evidence."),
            "checker": member(ctx, "Test the claim in your job by another route. Change nothing."),
        }
        self.team = supervised(ctx, members)

    def solve(self, problem):
        return read_answer(self.team(problem), self.task)
