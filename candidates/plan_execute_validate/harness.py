"""A planner, an executor and a validator, each with its own memory. Work ends when a checklist is met.

Source: after Plan-and-Solve, Wang et al. 2023, arXiv 2305.04091, with a separate role that checks the work.
"""

import re

from blocks.agent import Agent
from blocks.answers import listed, read_answer
from blocks.guards import repeat_limit, step_limit
from blocks.prompts import END_WITH_ANSWER, instructions, sections

ATTEMPTS = 3
PLANNER = "You plan work for others, and do none of it yourself. Reply with a short numbered list."
EXECUTOR = f"You carry out plans, and report what you did and found. {END_WITH_ANSWER}"
VALIDATOR = (
    "You check work against a checklist. See for yourself where you can, and change nothing. "
    "Reply with one line for each entry, such as `1. pass` or `2. fail: the reason`."
)


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx

    def solve(self, problem):
        planner = self.agent(PLANNER, tools=(), steps=0)
        executor = self.agent(EXECUTOR, self.ctx.tools, steps=20)
        validator = self.agent(VALIDATOR, self.ctx.tools, steps=10)

        # The checklist comes before the work, so that it cannot bend to fit the result.
        question = "What must be true, and can be checked, once this is done?"
        checklist = listed(planner.ask(sections(problem=problem, your_reply=question)))
        retries, answer = [], None
        for attempt in range(1, ATTEMPTS + 1):
            plan = planner.ask(sections(failed_attempts=retries, your_reply="Plan the work that remains."))
            report = executor.ask(sections(problem=problem, checklist=checklist, plan=plan))
            answer = read_answer(report, self.ctx.task, default=answer)
            review = validator.ask(sections(problem=problem, checklist=checklist, report=report))
            unmet = unconfirmed(checklist, review)
            self.ctx.log("attempt", number=attempt, answer=answer, unmet=unmet)
            if not unmet:
                break
            retries.append(f"Answered {answer!r}. Not met: {'; '.join(unmet)}. The validator said:\n{review}")
        return answer

    def agent(self, role, tools, steps):
        system = f"{instructions(self.ctx.task)}\n\n{role}"
        return Agent(self.ctx, system, tools, [step_limit(steps), repeat_limit(3)])


def unconfirmed(checklist, review):
    """An entry that the validator passed over is not met."""
    passed = re.findall(r"^\W*(\d+)\W+pass", review, re.I | re.M)
    return [entry for number, entry in enumerate(checklist, 1) if str(number) not in passed]
