"""Find the passage that shares the rarest words with the question, and ask the model to answer from it."""

import json

from blocks.answers import read_answer
from blocks.bm25 import BM25
from blocks.prompts import ANSWER_FORM

PASSAGES = 1
INSTRUCTIONS = f"Answer the question with a short phrase from the text. {ANSWER_FORM}"


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx
        with open("passages.jsonl", encoding="utf-8") as file:
            self.passages = [json.loads(line)["text"] for line in file]
        self.index = BM25(self.passages)

    def solve(self, problem):
        found = [self.passages[position] for position in self.index.nearest(problem, PASSAGES)]
        self.ctx.log("retrieved", passages=found)
        context = "\n\n".join(found)
        prompt = f"{INSTRUCTIONS}\n\n{context}\n\nQuestion: {problem}"
        return read_answer(self.ctx.model(prompt).text, self.ctx.task)
