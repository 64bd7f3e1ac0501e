"""The model routes each problem to one of several experts, and only that one works on it.

Source: the expert pool pattern of revfactory/harness.
"""

from blocks.answers import read_answer
from blocks.prompts import END_WITH_ANSWER
from blocks.teams import expert_pool, member


class Harness:
    def __init__(self, ctx):
        self.task = ctx.task
        methods = {
            "generalist": "Solve the problem by the most direct route.",
            "mathematician": "Name the quantities, work exactly, and check the result by substitution.",
            "investigator": "Gather evidence first, and claim nothing that you have not seen.",
            "programmer": "Read before you change anything, and test what you change.",
        }
        experts = {name: member(ctx, f"{method} {END_WITH_ANSWER}") for name, method in methods.items()}
        self.team = expert_pool(ctx, experts)

    def solve(self, problem):
        return read_answer(self.team(problem), self.task)
