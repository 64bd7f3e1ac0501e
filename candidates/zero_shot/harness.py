"""Ask the model, with the task's description and labels but no examples."""

from blocks.answers import read_answer
from blocks.prompts import chat_turns, direct_instructions


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx

    def solve(self, problem):
        instructions = direct_instructions(self.ctx.task)
        if turns := chat_turns(problem):
            reply = self.ctx.model(turns, system=instructions)
        else:
            reply = self.ctx.model(f"{instructions}\n\nInput: {problem}\nAnswer:")
        return read_answer(reply.text, self.ctx.task)
