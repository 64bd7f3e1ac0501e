"""Times `init` and `check` on a generated file, beside pandas reading the same file. Replies are scripted.

python -m scripts.benchmarks.loading [ROWS] [--against CHECKOUT]

Each figure is the best of three new processes, imports included. With `--against`, another checkout of the project
takes turns with this one, and the two have to cut the same splits.
"""

import argparse
import os
import random
import shutil
import string
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import pandas

from tests.support.lab import temporary_lab

REPEATS = 3
READERS = {"csv": "read_csv('rows.csv')", "jsonl": "read_json('rows.jsonl', lines=True)"}
SPLITS = """
from meta_harness.records.base import digest
from meta_harness.tasks.loading import load_task
print(digest(dict(load_task('task').splits)))
"""


def write_rows(count):
    """Each row has an id, a text of 8 to 30 words, and one of 20 labels."""
    dice = random.Random(0)
    words = ["".join(dice.choices(string.ascii_lowercase, k=dice.randint(2, 9))) for _ in range(5000)]
    frame = pandas.DataFrame(
        {
            "id": n,
            "text": f"{' '.join(dice.choices(words, k=dice.randint(8, 30)))}.",
            "team": f"team {dice.randrange(20)}",
        }
        for n in range(count)
    )
    frame.to_csv("rows.csv", index=False)
    frame.to_json("rows.jsonl", orient="records", lines=True)


def run_python(checkout, *words):
    """Return the seconds that it took, and what it printed."""
    began = time.perf_counter()
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    done = subprocess.run([sys.executable, *words], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return time.perf_counter() - began, done.stdout


def measure(kind, checkouts):
    times, splits = defaultdict(list), set()
    commands = {"init": ["--data", f"rows.{kind}", "--input", "text", "--target", "team"], "check": []}
    for repeat in range(REPEATS):
        times["pandas"].append(run_python("", "-c", f"import pandas; pandas.{READERS[kind]}")[0])
        for name, checkout in checkouts.items():
            shutil.rmtree("task", ignore_errors=True)
            for command, flags in commands.items():
                times[name, command].append(
                    run_python(checkout, "-m", "meta_harness", command, "task", *flags)[0]
                )
            if not repeat and len(checkouts) > 1:
                splits.add(run_python(checkout, "-c", SPLITS)[1])
    assert len(splits) <= 1, "the checkouts cut different splits"
    best = {key: min(seconds) for key, seconds in times.items()}
    print(f"{kind}: pandas {best['pandas']:.2f} s")
    for command in commands:
        line = f"  {command} {best['this', command]:.2f} s, {best['this', command] / best['pandas']:.1f} times pandas"
        if other := best.get(("other", command)):
            line += f"; the other checkout {other:.2f} s, {other / best['this', command]:.1f} times as long"
        print(line, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("rows", type=int, nargs="?", default=100_000)
    parser.add_argument("--against", type=lambda path: Path(path).resolve())
    parser.add_argument("--format", choices=READERS, action="append")
    options = parser.parse_args()
    checkouts = {"this": Path(__file__).resolve().parents[2]} | (
        {"other": options.against} if options.against else {}
    )
    with temporary_lab():
        write_rows(options.rows)
        for kind in options.format or READERS:
            measure(kind, checkouts)
