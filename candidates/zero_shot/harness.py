"""Ask the model, with the task's description and labels but no examples."""

from blocks.answers import read_answer
from blocks.prompts import direct_instructions


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx

    def solve(self, problem):
        reply = self.ctx.model(f"{direct_instructions(self.ctx.task)}\n\nInput: {problem}\nAnswer:")
        return read_answer(reply.text, self.ctx.task)
