"""A few-shot prompt with its choices declared as options, for `proposer=knobs` to search."""

from typing import Literal

from blocks.answers import read_answer
from blocks.prompts import as_list, as_turns, direct_instructions
from blocks.retrieval import Index

EXAMPLES: Literal["first", "near_words", "near_characters"] = "first"
LAYOUT: Literal["list", "turns"] = "turns"
SHOTS: Literal[1, 2, 4, 8] = 4
INSTRUCTIONS: Literal[True, False] = True


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx
        self.examples = []

    def learn(self, examples):
        self.examples += examples
        if EXAMPLES != "first":
            self.index = Index(
                [example.input for example in self.examples], by=EXAMPLES.removeprefix("near_")
            )

    def shots(self, problem):
        if EXAMPLES == "first" or not self.examples:
            return self.examples[:SHOTS]
        # The most similar example goes last, next to the problem.
        return [self.examples[position] for position in reversed(self.index.nearest(problem, SHOTS))]

    def solve(self, problem):
        lay_out = as_turns if LAYOUT == "turns" else as_list
        system = direct_instructions(self.ctx.task) if INSTRUCTIONS else None
        reply = self.ctx.model(lay_out(self.shots(problem), problem), system=system)
        return read_answer(reply.text, self.ctx.task)
