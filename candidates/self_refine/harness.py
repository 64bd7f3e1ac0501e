"""Answer, criticise the answer and revise it, all in one conversation, until the criticism finds no fault.

Source: Self-Refine, Madaan et al. 2023, arXiv 2303.17651.
"""

from blocks.agent import Agent
from blocks.answers import read_answer, rejects
from blocks.prompts import END_WITH_ANSWER, END_WITH_VERDICT, instructions

ROUNDS = 2
CRITICISE = f"Go through your solution step by step, and name any fault precisely. {END_WITH_VERDICT}"
REVISE = f"Write the solution again with those faults mended. {END_WITH_ANSWER}"


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx

    def solve(self, problem):
        author = Agent(self.ctx, instructions(self.ctx.task))
        reply = author.ask(f"{problem}\n\nReason step by step. {END_WITH_ANSWER}")
        answer = read_answer(reply, self.ctx.task)
        for _ in range(ROUNDS):
            if not rejects(author.ask(CRITICISE)):
                break
            answer = read_answer(author.ask(REVISE), self.ctx.task, default=answer)
        return answer
