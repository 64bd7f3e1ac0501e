"""Measures a task that is made from a large, generated repository: its size, `init`, and the cost of one item.

python -m scripts.benchmarks.repository [FILES] [COMMITS]
"""

import argparse
import random
import string
import subprocess
import time
from pathlib import Path

from tests.support.lab import events, temporary_lab
from tests.support.repository import checking, commit, make_repository, solution
from tests.support.terminal import typist

TEST = "python -m unittest {tests}"


def write_repository(folder, files, commits):
    """Each file has 2 kB of random words. Each commit adds a module and its test, and rewrites five other files."""
    dice = random.Random(0)
    words = ["".join(dice.choices(string.ascii_lowercase, k=dice.randint(2, 9))) for _ in range(5000)]
    names = [f"assets/{number % 200}/{number}.txt" for number in range(files)]

    def texts(chosen):
        return {name: " ".join(dice.choices(words, k=310)) for name in chosen}

    repo = make_repository(folder, jobs=0)
    commit(repo, "Add the assets", texts(names))
    for number in range(1, commits + 1):
        job = {f"calc/times{number}.py": solution(number), f"tests/test_{number}.py": checking(number)}
        commit(repo, f"Multiply by {number}", job | texts(dice.sample(names, 5)))
    return repo, sum((repo / name).stat().st_size for name in names)


def seconds_of(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def megabytes(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file()) / 1e6


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("files", type=int, nargs="?", default=20_000)
    parser.add_argument("commits", type=int, nargs="?", default=10)
    options = parser.parse_args()
    with temporary_lab() as lab:
        repo, size = write_repository(lab.folder / "repo", options.files, options.commits)
        print(f"One checkout: {size / 1e6:.1f} MB. One for each item: {options.commits * size / 1e6:.0f} MB.")
        clone = seconds_of(
            lambda: subprocess.run(["git", "clone", "-q", "--no-local", repo, "clone"], check=True)
        )
        print(f"git clone: {clone:.1f} s", flush=True)
        init = seconds_of(lambda: lab.cli("init", "task", "--repo", repo, "--test", TEST))
        print(f"init: {init:.1f} s, {init / options.commits / clone:.1f} clones for each commit", flush=True)
        one_item = ("splits.search=1", "splits.heldout=1")
        lab.cli("evaluate", "task", "--harness", typist(lab, "idle", "true"), "--out", "sweep", *one_item)
        [trace] = Path("sweep/traces").glob("*/*.jsonl")
        at = {event["event"]: event["at"] for event in events(trace) if event["item"] == "search-000"}
        opening, verifying = at["tool_result"] - at["start"], at["score"] - at["answer"]
        print(
            f"An item: {opening:.1f} s to its first command's end ({opening / clone:.1f} clones), "
            f"{verifying:.1f} s to verify"
        )
        print(f"The task: {megabytes('task'):.1f} MB. The sweep: {megabytes('sweep'):.1f} MB.")
