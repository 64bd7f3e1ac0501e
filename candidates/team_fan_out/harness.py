"""Three members take different approaches at once, and a fourth weighs their reports.

Source: the fan-out and fan-in pattern of revfactory/harness.
"""

from blocks.answers import read_answer
from blocks.prompts import END_WITH_ANSWER
from blocks.teams import fan_out, member


class Harness:
    def __init__(self, ctx):
        self.task = ctx.task
        solvers = [
            member(ctx, "Solve the problem by the most direct route."),
            member(ctx, "Break the problem into parts, and solve each in turn."),
            member(ctx, "List the plausible answers, and rule them out until one is left."),
        ]
        merger = member(ctx, f"Where the reports disagree, follow the best evidence. {END_WITH_ANSWER}")
        self.team = fan_out(ctx, solvers, merger)

    def solve(self, problem):
        return read_answer(self.team(problem), self.task)
