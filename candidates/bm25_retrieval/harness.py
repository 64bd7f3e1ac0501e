"""Show solved problems that share rare words with this one: from the corpus, or else from the train rows.

Source: BM25 retrieval for math, as in Lee et al. 2026, arXiv 2603.28052.
"""

from blocks.answers import read_answer
from blocks.bm25 import BM25
from blocks.prompts import END_WITH_ANSWER, instructions, sections

SHOTS = 3
SOLUTION_CHARACTERS = 3_000
METHOD = "Reason step by step. Borrow a method from the solved problems where one fits."


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx
        self.index_all(ctx.corpus)

    def learn(self, examples):
        if not self.ctx.corpus:
            self.index_all([*self.solved, *(example for example in examples if example.target)])

    def index_all(self, solved):
        self.solved = solved
        self.index = BM25(example.input for example in solved)

    def solve(self, problem):
        similar = [self.solved[position] for position in self.index.nearest(problem, SHOTS)]
        shots = [f"{example.input}\nSolution: {example.target[:SOLUTION_CHARACTERS]}" for example in similar]
        self.ctx.log("retrieved", passages=shots)
        system = f"{instructions(self.ctx.task)}\n\n{METHOD} {END_WITH_ANSWER}"
        reply = self.ctx.model(sections(solved_problems=shots, problem=problem), system=system)
        return read_answer(reply.text, self.ctx.task)
