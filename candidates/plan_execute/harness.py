"""Write a plan, carry it out one step at a time, and plan again, once, if a step cannot be done.

Source: Plan-and-Solve, Wang et al. 2023, arXiv 2305.04091, here with tools.
"""

import re

from blocks.agent import Agent
from blocks.answers import listed, read_answer
from blocks.prompts import END_WITH_ANSWER, instructions, sections

MOST_STEPS = 5
PLAN = f"Plan the work, but do not do it. Reply with a numbered list of at most {MOST_STEPS} steps."
EXECUTE = (
    "Do only the step that you are given, and report what you found. "
    "If it cannot be done, start a line with `Blocked:` and say why."
)
BLOCKED = re.compile(r"^\W*blocked\W*:", re.I | re.M)


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx

    def solve(self, problem):
        task, tools = instructions(self.ctx.task), self.ctx.tools
        planner = Agent(self.ctx, f"{task}\n\n{PLAN}")
        executor = Agent(self.ctx, f"{task}\n\n{EXECUTE}\n\n{sections(problem=problem)}", tools)

        catalogue = [f"{tool.name}: {tool.description}" for tool in tools.values()]
        reports, blocked = self.execute(executor, planner.ask(sections(problem=problem, tools=catalogue)))
        if blocked:
            replan = sections(
                reports=reports, your_reply="The last step failed. Plan the remaining work anew."
            )
            self.execute(executor, planner.ask(replan))
        return read_answer(executor.ask(f"Now answer the problem. {END_WITH_ANSWER}"), self.ctx.task)

    def execute(self, executor, plan):
        """The report on each step that was tried, and whether the last one was blocked."""
        steps, reports = listed(plan)[:MOST_STEPS], []
        self.ctx.log("plan", steps=steps)
        for step in steps:
            reports.append(executor.ask(sections(plan=steps, step_to_do_now=step)))
            if BLOCKED.search(reports[-1]) or executor.stopped:
                return reports, True
        return reports, False
