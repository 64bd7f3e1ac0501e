"""Ask the cheap model first, and the main model only when in doubt. It needs a further model named `cheap`.

The cheap model answers twice, from different examples. If the two answers differ, or are not labels, that is doubt.
"""

from typing import Literal

from blocks.answers import read_answer
from blocks.prompts import as_turns, direct_instructions
from blocks.retrieval import Examples

SHOTS: Literal[2, 4, 8] = 4
CHEAP_ANSWERS: Literal[1, 2, 3] = 2


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx
        self.examples = Examples()

    def learn(self, examples):
        self.examples.add(examples)

    def solve(self, problem):
        nearest = self.examples.nearest(problem, SHOTS * CHEAP_ANSWERS)
        shares = [nearest[first::CHEAP_ANSWERS] for first in range(CHEAP_ANSWERS)]
        answers = {self.ask(problem, examples, model="cheap") for examples in shares}
        is_sure = len(answers) == 1 and all(map(self.is_usable, answers))
        self.ctx.log("cascade", cheap=sorted(answers), escalated=not is_sure)
        return answers.pop() if is_sure else self.ask(problem, nearest[:SHOTS])

    def ask(self, problem, examples, model=None):
        task = self.ctx.task
        reply = self.ctx.model(
            as_turns(examples[::-1], problem), system=direct_instructions(task), model=model
        )
        return read_answer(reply.text, task)

    def is_usable(self, answer):
        task = self.ctx.task
        if task.labels and not task.several_labels:
            return answer in task.labels
        return bool(answer)
