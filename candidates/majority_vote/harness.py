"""Sample several lines of reasoning at once, and return the answer that most of them reach.

Source: self-consistency, Wang et al. 2022, arXiv 2203.11171.
"""

from blocks.answers import majority, read_answer
from blocks.prompts import END_WITH_ANSWER, instructions

SAMPLES = 5
TEMPERATURE = 0.7


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx
        self.system = f"{instructions(ctx.task)}\n\nReason step by step. {END_WITH_ANSWER}"

    def solve(self, problem):
        def sample():
            reply = self.ctx.model(problem, system=self.system, temperature=TEMPERATURE).text
            return read_answer(reply, self.ctx.task)

        votes = self.ctx.parallel([sample] * SAMPLES)
        self.ctx.log("votes", votes=votes)
        return majority(votes)
