"""Think, call a tool, read what comes back, and repeat until the answer is known.

Source: ReAct, Yao et al. 2022, arXiv 2210.03629.
"""

from blocks.agent import Agent
from blocks.answers import read_answer
from blocks.guards import repeat_limit, step_limit, token_limit
from blocks.prompts import END_WITH_ANSWER, instructions

GUARDS = [step_limit(20), token_limit(500_000), repeat_limit(3)]
METHOD = "Before each tool call, say in a sentence what you know and what you need next. Look; do not guess."


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx
        self.system = f"{instructions(ctx.task)}\n\n{METHOD} {END_WITH_ANSWER}"

    def solve(self, problem):
        reply = Agent(self.ctx, self.system, self.ctx.tools, GUARDS).ask(problem)
        return read_answer(reply, self.ctx.task)
