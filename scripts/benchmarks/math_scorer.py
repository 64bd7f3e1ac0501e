"""Scores every reference solution of GSM8K and MATH-500 against its own answer, and against another row's.

python scripts/benchmarks/math_scorer.py GSM8K_FOLDER MATH500_FOLDER
"""

import asyncio
import json
import random
import sys
import time
from pathlib import Path

from meta_harness.api import wiring
from meta_harness.records.settings import Limits
from meta_harness.records.task import Item, Task, TaskSpec
from meta_harness.scorers.grading import Grader
from meta_harness.scorers.math_answers import canonical_answer
from meta_harness.workers.executor import SandboxConfig
from meta_harness.workers.local import LocalExecutor


def rows(file):
    return [json.loads(line) for line in file.read_bytes().splitlines()]


async def measure(grader, name, solutions, answers):
    room = asyncio.Semaphore(4)

    async def score(solution, answer):
        async with room:
            return (await grader.grade(solution, Item(id="", input="", target=answer), [])).score

    shuffled = random.Random(0).sample(answers, len(answers))
    began = time.monotonic()
    own = await asyncio.gather(*map(score, solutions, answers))
    other = await asyncio.gather(*map(score, solutions, shuffled))
    each = (time.monotonic() - began) / (2 * len(own))
    print(
        f"{name}: {sum(own):.0f} of {len(own)} score 1; shuffled, {sum(other):.0f}; {each * 1000:.0f} ms each"
    )
    for number, (right, lucky) in enumerate(zip(own, other, strict=True)):
        if not right:
            print(f"  row {number + 1} fails: {answers[number]!r}")
        if lucky and canonical_answer(answers[number]) != canonical_answer(shuffled[number]):
            print(f"  row {number + 1}: {answers[number]!r} passes for {shuffled[number]!r}")


async def main(gsm8k, math500):
    with wiring.scratch_folder("benchmark") as scratch:
        site = SandboxConfig(wiring.working_sandbox("auto"), scratch, (), Limits(), {})
        task = Task(TaskSpec(name="math", description="", scorer="math"), {})
        grader = Grader(task, LocalExecutor(site), None, site, None)
        await grader.load()
        problems = rows(math500 / "test.jsonl")
        await measure(grader, "MATH-500", [r["solution"] for r in problems], [r["answer"] for r in problems])
        for part in ("test", "train"):
            solutions = [row["answer"] for row in rows(gsm8k / f"{part}.jsonl")]
            await measure(grader, f"GSM8K {part}", solutions, [s.split()[-1] for s in solutions])
        await grader.close()


if __name__ == "__main__":
    asyncio.run(main(*map(Path, sys.argv[1:3])))
