"""Show the model the same few train examples before every problem."""

from blocks.answers import read_answer
from blocks.prompts import as_list, direct_instructions

SHOTS = 4


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx
        self.examples = []

    def learn(self, examples):
        self.examples = (self.examples + examples)[:SHOTS]

    def solve(self, problem):
        reply = self.ctx.model(f"{direct_instructions(self.ctx.task)}\n\n{as_list(self.examples, problem)}")
        return read_answer(reply.text, self.ctx.task)
