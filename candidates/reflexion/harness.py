"""After an attempt fails a check, write down the lesson, and start afresh with the lessons alone.

Source: Reflexion, Shinn et al. 2023, arXiv 2303.11366.
"""

from blocks.agent import Agent
from blocks.answers import read_answer, rejects
from blocks.guards import repeat_limit, step_limit
from blocks.prompts import END_WITH_ANSWER, END_WITH_VERDICT, instructions, sections

ATTEMPTS = 3
GUARDS = [step_limit(8), repeat_limit(3)]
ACT = f"Reason step by step, and say what evidence you rely on. {END_WITH_ANSWER}"
CHECK = f"Check someone else's attempt, by another route if you can. Change nothing. {END_WITH_VERDICT}"
REFLECT = "In two or three sentences: what went wrong, and what should the next attempt do differently?"


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx

    def solve(self, problem):
        lessons, answer = [], None
        for retries_left in reversed(range(ATTEMPTS)):
            actor = self.agent(ACT)
            attempt = actor.ask(sections(problem=problem, lessons_from_failed_attempts=lessons))
            answer = read_answer(attempt, self.ctx.task, default=answer)
            if not retries_left:
                break
            # A harness never sees its score, so the model's own check has to stand in for it.
            review = self.agent(CHECK).ask(sections(problem=problem, attempt=attempt))
            if not rejects(review):
                break
            lessons.append(actor.ask(sections(review=review, your_reply=REFLECT)))
            self.ctx.log("reflection", answer=answer, lesson=lessons[-1])
        return answer

    def agent(self, role):
        return Agent(self.ctx, f"{instructions(self.ctx.task)}\n\n{role}", self.ctx.tools, GUARDS)
