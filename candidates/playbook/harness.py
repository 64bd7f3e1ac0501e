"""Turn mistakes on train rows into a playbook of lessons. It grows line by line and is never rewritten.

Source: Agentic Context Engineering, Zhang et al. 2025, arXiv 2510.04618.
"""

from dataclasses import replace
from functools import partial

from blocks.answers import read_answer
from blocks.prompts import as_turns, direct_instructions, instructions, sections
from blocks.retrieval import Examples

SHOTS = 4
BATCH = 8
MOST_STUDIED = 96
MOST_LESSONS = 40
REFLECT = (
    "Write up to three general lessons that would have prevented these mistakes and are not yet in the "
    "playbook. Put each on a line that starts with `Lesson:`."
)


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx
        self.examples = Examples()
        self.lessons = []

    def learn(self, examples):
        studied = examples[:MOST_STUDIED]
        for start in range(0, len(studied), BATCH):
            batch = studied[start : start + BATCH]
            attempts = self.ctx.parallel(partial(self.attempted, example) for example in batch)
            if mistakes := [attempt for attempt in attempts if attempt.score < 1]:
                self.reflect(mistakes)
            self.examples.add(batch)
        self.examples.add(examples[MOST_STUDIED:])

    def attempted(self, example):
        """Online, a row comes with our answer and its score. Offline, we have to try it ourselves."""
        if example.score is not None:
            return example
        answer = self.solve(example.input)
        return replace(example, answer=answer, score=float(example.target in (answer, None)))

    def reflect(self, mistakes):
        cases = [f"{m.input}\nYou said: {m.answer}\nCorrect: {m.target}\n{m.feedback}" for m in mistakes]
        system = self.with_playbook(instructions(self.ctx.task))
        reply = self.ctx.model(sections(mistakes=cases, your_reply=REFLECT), system=system)
        lessons = [line.partition("Lesson:")[2].strip(" *`") for line in reply.text.splitlines()]
        self.lessons = list(dict.fromkeys(self.lessons + list(filter(None, lessons))))[-MOST_LESSONS:]
        self.ctx.log("playbook", lessons=self.lessons)

    def with_playbook(self, system):
        return f"{system}\n\n{sections(playbook=self.lessons)}".strip()

    def solve(self, problem):
        shots = self.examples.nearest(problem, SHOTS)[::-1]
        system = self.with_playbook(direct_instructions(self.ctx.task))
        reply = self.ctx.model(as_turns(shots, problem), system=system)
        return read_answer(reply.text, self.ctx.task)
