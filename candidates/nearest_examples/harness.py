"""Show the train examples most like the problem, as turns that the model has already answered.

Source: Liu et al. 2021, arXiv 2101.06804.
"""

from blocks.answers import read_answer
from blocks.prompts import as_turns, direct_instructions
from blocks.retrieval import Examples

SHOTS = 4


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx
        self.examples = Examples()

    def learn(self, examples):
        self.examples.add(examples)

    def solve(self, problem):
        # The most similar example goes last, next to the problem.
        shots = self.examples.nearest(problem, SHOTS)[::-1]
        reply = self.ctx.model(as_turns(shots, problem), system=direct_instructions(self.ctx.task))
        return read_answer(reply.text, self.ctx.task)
