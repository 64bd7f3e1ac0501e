"""An analyst, a solver and an editor work in turn, each on what the one before wrote.

Source: the pipeline pattern of revfactory/harness.
"""

from blocks.answers import read_answer
from blocks.prompts import END_WITH_ANSWER
from blocks.teams import member, pipeline


class Harness:
    def __init__(self, ctx):
        self.task = ctx.task
        self.team = pipeline(
            member(ctx, "Set out what is asked, the facts that bear on it and any traps. Do not solve it."),
            member(ctx, "Solve the problem from the analysis, and show your evidence."),
            member(ctx, f"Check the solution, and put it in the form that is asked for. {END_WITH_ANSWER}"),
        )

    def solve(self, problem):
        return read_answer(self.team(problem), self.task)
