"""Time and memory of bm25_retrieval on a corpus of generated problems, with scripted replies.

python -m scripts.benchmarks.corpus [PROBLEMS]
"""

import itertools
import json
import random
import resource
import statistics
import string
import sys
import time

from meta_harness import evaluate
from meta_harness.tasks.bundled import locate
from meta_harness.tasks.loading import load_task
from tests.support.lab import events, temporary_lab

ITEMS, PLANTED = 1000, 100
PROBE = """
import resource, time

class Harness(Harness):
    def __init__(self, ctx):
        began = time.process_time()
        super().__init__(ctx)
        ctx.log("built", seconds=time.process_time() - began, kb=resource.getrusage(0).ru_maxrss)

    def solve(self, problem):
        answer = super().solve(problem)
        self.ctx.log("solved", seconds=time.process_time())
        return answer
"""


def problems(dice):
    """45 words and a solution of 55, drawn from 30,000 with the frequencies that words have in real text."""
    words = ["".join(dice.choices(string.ascii_lowercase, k=dice.randint(2, 8))) for _ in range(30_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    while True:
        text = dice.choices(words, cum_weights=weights, k=100)
        yield {
            "problem": " ".join(text[:45]),
            "solution": f"{' '.join(text[45:])}\n#### {dice.randrange(999)}",
        }


def write(path, rows):
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def main(size):
    with temporary_lab() as lab:
        lab.provider.script = lambda seen: "Answer: 1"
        folder, source = lab.folder / "large", problems(random.Random(0))
        folder.mkdir()
        own = list(itertools.islice(source, ITEMS))
        edited = [{**row, "problem": "Changed " + row["problem"].partition(" ")[2]} for row in own[:PLANTED]]
        write(folder / "data.jsonl", own)
        write(folder / "corpus.jsonl", itertools.chain(itertools.islice(source, size), edited))
        (folder / "task.yaml").write_text(
            "description: Solve.\ndata: data.jsonl\ninput: problem\ntarget: solution\nscorer: math\n"
            "corpus: corpus.jsonl\nsizes: {train: 0, search: 100, select: 0, heldout: 900}\n"
        )
        harness = lab.harness("bm25")
        (harness / "harness.py").write_text(
            (locate("candidates", "bm25_retrieval") / "harness.py").read_text() + PROBE
        )
        began = time.process_time()
        task = load_task(folder)
        megabytes = task.resources[0].path.stat().st_size >> 20
        print(f"Cleaning: {time.process_time() - began:.0f} s for {megabytes} MB. {task.notes[-1]}")
        evaluate(folder, [harness], out="sweep")
        logs = events(lab.folder / "sweep/traces/0000-bm25/large.jsonl", "log")
        built, solved = ([e["data"] for e in logs if e["name"] == name] for name in ("built", "solved"))
        print(
            f"Index: built {len(built)} time(s), in {built[0]['seconds']:.0f} s; peak {built[0]['kb'] >> 10} MB"
        )
        print(f"Items: {len(solved)}, median {statistics.median(s['seconds'] for s in solved) * 1000:.0f} ms")
        print(
            f"Host: peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB. Times are processor time."
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500_000)
