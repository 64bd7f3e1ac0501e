"""A supervisor of supervisors: each lead splits its job among a team of its own.

Source: the hierarchical delegation pattern of revfactory/harness.
"""

from blocks.answers import read_answer
from blocks.teams import member, supervised


class Harness:
    def __init__(self, ctx):
        self.task = ctx.task
        research = {
            "finder": member(ctx, "Find the facts that your job asks for, and report them exactly.", steps=4),
            "analyst": member(ctx, "Say what follows from the facts, and what is still unknown.", steps=4),
        }
        solution = {
            "solver": member(ctx, "Do your job and no more, and report the result.", steps=4),
            "checker": member(ctx, "Test the claim in your job by another route. Change nothing.", steps=4),
        }
        # Calls multiply with each level, so a lead gets one round and a member few steps.
        leads = {
            "research_lead": supervised(ctx, research, rounds=1),
            "solution_lead": supervised(ctx, solution, rounds=1),
        }
        self.team = supervised(ctx, leads)

    def solve(self, problem):
        return read_answer(self.team(problem), self.task)
