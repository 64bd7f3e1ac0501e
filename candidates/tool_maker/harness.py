"""An agent that writes and tests its own Python tools, for work that is safer computed than reasoned.

Source: Large Language Models as Tool Makers, Cai et al. 2023, arXiv 2305.17126.
"""

from blocks.agent import Agent
from blocks.answers import read_answer
from blocks.prompts import END_WITH_ANSWER, instructions
from blocks.workshop import Workshop

METHOD = (
    "For counting, parsing or long arithmetic, write a tool and run it. "
    "Test it on small cases whose answers you are sure of."
)


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx
        self.system = f"{instructions(ctx.task)}\n\n{METHOD} {END_WITH_ANSWER}"

    def solve(self, problem):
        tools = [*self.ctx.tools.values(), *Workshop().tools]
        return read_answer(Agent(self.ctx, self.system, tools).ask(problem), self.ctx.task)
