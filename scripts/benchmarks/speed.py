"""Whole-process time to score 2,048 one-call items, as a ratio to a bare SDK loop in the same run.

Run from the repository's root: python -m scripts.benchmarks.speed. Inspect AI needs the `evaluator` extra.
"""

import argparse
import importlib.util
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.lab import harness_source
from tests.support.provider import Provider

ITEMS, LATENCY, CONCURRENCY, MODEL = 2048, 0.5, 64, "claude-haiku-5-5"

BARE = f"""
import asyncio, json, anthropic
async def main():
    client, slots = anthropic.AsyncAnthropic(), asyncio.Semaphore({CONCURRENCY})
    async def ask(row):
        async with slots:
            turn = {{"role": "user", "content": row["input"]}}
            await client.messages.create(model="{MODEL}", max_tokens=4096, messages=[turn])
    await asyncio.gather(*(ask(json.loads(line)) for line in open("task/search.jsonl")))
asyncio.run(main())
"""
INSPECT = f"""
import inspect_ai, inspect_ai.dataset, inspect_ai.scorer
task = inspect_ai.Task(inspect_ai.dataset.json_dataset("task/search.jsonl"), scorer=inspect_ai.scorer.exact())
[log] = inspect_ai.eval(task, "anthropic/{MODEL}", model_args={{"streaming": False}}, max_tokens=4096,
                        max_connections={CONCURRENCY}, display="none")
assert log.status == "success", log.error
"""
RETRIEVE = """
shots = "".join(self.examples[n].input + "\\n" for n in self.index.nearest(problem, 4))
return self.ctx.model(shots + problem).text
"""
INDEX = "self.examples, self.index = examples, Index([e.input for e in examples])"
SKLEARN_INDEX = """
from sklearn.feature_extraction.text import TfidfVectorizer

class Index:
    def __init__(self, texts):
        self.vectorizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
        self.by_term = self.vectorizer.fit_transform(texts).T.tocsr()

    def nearest(self, query, count):
        return (-(self.vectorizer.transform([query]) @ self.by_term).toarray()[0]).argsort()[:count]
"""


def write_inputs(folder: Path) -> None:
    dice = random.Random(0)
    definition = "description: Say ok.\ndata: {train: train.jsonl, search: search.jsonl}\n"
    definition += "input: input\ntarget: target\n"
    files = {
        "task/task.yaml": definition,
        "relay/harness.py": harness_source(),
        "retrieval/harness.py": harness_source(
            RETRIEVE, learn=INDEX, top="from blocks.retrieval import Index"
        ),
        "scikit-learn/harness.py": harness_source(RETRIEVE, learn=INDEX, top=SKLEARN_INDEX),
    }
    for split, size in (("train", 1000), ("search", ITEMS)):
        texts = (" ".join(f"word{dice.randrange(3000)}" for _ in range(30)) for _ in range(size))
        files[f"task/{split}.jsonl"] = "".join(json.dumps({"input": t, "target": "ok"}) + "\n" for t in texts)
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def seconds(arguments: list[str], folder: Path) -> float:
    with Provider(latency=LATENCY) as provider:
        env = {"PATH": os.environ["PATH"], "HOME": str(folder), "ANTHROPIC_API_KEY": "unused"}
        env["PYTHONPATH"] = str(Path(__file__).parents[2])
        began = time.perf_counter()
        subprocess.run(
            [sys.executable, *arguments],
            cwd=folder,
            env=env | {"ANTHROPIC_BASE_URL": provider.url},
            check=True,
            capture_output=True,
        )
        elapsed = time.perf_counter() - began
    if len(provider.answered) != ITEMS or provider.most_at_once > CONCURRENCY:
        sys.exit(f"{len(provider.answered)} calls, up to {provider.most_at_once} at once: not the same work.")
    return elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--without-inspect", action="store_true")
    options = parser.parse_args()
    ours = ["-m", "meta_harness", "evaluate", "task", f"model.concurrency={CONCURRENCY}", "--harness"]
    contenders = {"bare SDK loop": ["-c", BARE]}
    contenders |= {harness: [*ours, harness] for harness in ("relay", "retrieval", "scikit-learn")}
    if not options.without_inspect and importlib.util.find_spec("inspect_ai"):
        contenders["Inspect AI"] = ["-c", INSPECT]
    with tempfile.TemporaryDirectory() as name:
        write_inputs(Path(name))
        rounds = [
            {c: seconds(words, Path(name)) for c, words in contenders.items()} for _ in range(options.rounds)
        ]
    medians = {contender: statistics.median(r[contender] for r in rounds) for contender in contenders}
    print(f"{'floor':16}{ITEMS / CONCURRENCY * LATENCY:6.1f} s")
    for contender, median in medians.items():
        each = " ".join(f"{r[contender]:.1f}" for r in rounds)
        print(f"{contender:16}{median:6.1f} s  {median / medians['bare SDK loop']:.2f} x  ({each})")


if __name__ == "__main__":
    main()
