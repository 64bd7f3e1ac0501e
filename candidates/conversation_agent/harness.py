"""Talk with the user until they leave. Between two messages, the model may call tools as often as it needs.

Source: the tool-calling agent of tau-bench, Yao et al. 2024, arXiv 2406.12045.
"""

from blocks.agent import Agent
from blocks.conversation import converse
from blocks.guards import repeat_limit, step_limit

GUARDS = [step_limit(40), repeat_limit(3)]
METHOD = "A reply of yours that calls no tool is sent to the user, who sees nothing else."


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx
        self.system = f"{ctx.task.description}\n\n{METHOD}"

    def solve(self, problem):
        agent = Agent(self.ctx, self.system, self.ctx.tools, GUARDS)
        return converse(self.ctx, problem, agent.ask)
