"""Show the model every train example that fits. The long-context baseline of Lee et al. 2026."""

from blocks.answers import read_answer
from blocks.prompts import as_list, direct_instructions

MOST_CHARACTERS = 30_000
CHARACTERS_PER_IMAGE = 4_000


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx
        self.examples = []
        self.characters = 0

    def learn(self, examples):
        for example in examples:
            self.characters += len(example.input) + len(example.target or "")
            self.characters += CHARACTERS_PER_IMAGE * len(example.images)
            if self.characters <= MOST_CHARACTERS:
                self.examples.append(example)

    def solve(self, problem):
        instructions, examples = direct_instructions(self.ctx.task), self.examples
        while True:
            try:
                reply = self.ctx.model(f"{instructions}\n\n{as_list(examples, problem)}")
                return read_answer(reply.text, self.ctx.task)
            except self.ctx.ModelError:
                if not examples:
                    raise
                examples = examples[: len(examples) * 3 // 4]  # The model's context is shorter than that.
