"""Draft an answer from the nearest examples, then test it against examples that support it and that do not.

Source: the draft verification of Lee et al. 2026, arXiv 2603.28052.
"""

from blocks.answers import read_answer, rejects
from blocks.prompts import END_WITH_VERDICT, as_turns, direct_instructions, instructions, sections
from blocks.retrieval import Examples

SHOTS = 4
VERIFY = (
    f"Check the draft against the examples. {END_WITH_VERDICT} "
    "After a fail, add a line with `Answer:` and the right answer alone."
)


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx
        self.examples = Examples()

    def learn(self, examples):
        self.examples.add(examples)

    def solve(self, problem):
        task, ranked = self.ctx.task, self.examples.nearest(problem)
        reply = self.ctx.model(as_turns(ranked[:SHOTS][::-1], problem), system=direct_instructions(task))
        draft = read_answer(reply.text, task)

        evidence = sections(
            examples_that_agree=shown(example for example in ranked if example.target == draft),
            examples_that_differ=shown(example for example in ranked if example.target != draft),
            input=problem,
            draft=draft,
            your_reply=VERIFY,
        )
        review = self.ctx.model(evidence, system=instructions(task)).text
        self.ctx.log("verified", draft=draft, rejected=rejects(review))
        if not rejects(review):
            return draft
        return read_answer(review, task, default=draft)


def shown(examples):
    return [f"{example.input} -> {example.target}" for example in list(examples)[:SHOTS]]
