"""An agent that sees only the titles of the Markdown files in skills/, and loads those that it needs.

Source: Anthropic's Agent Skills.
"""

from pathlib import Path

from blocks.agent import Agent
from blocks.answers import read_answer
from blocks.prompts import END_WITH_ANSWER, instructions
from blocks.skills import skill_tool


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx
        self.system = (
            f"{instructions(ctx.task)}\n\nIf a skill fits the work, load it first. {END_WITH_ANSWER}"
        )
        self.tools = [*ctx.tools.values(), skill_tool(Path(__file__).parent / "skills")]

    def solve(self, problem):
        return read_answer(Agent(self.ctx, self.system, self.tools).ask(problem), self.ctx.task)
