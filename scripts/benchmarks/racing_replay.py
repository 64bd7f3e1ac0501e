"""How many items racing saves on real per-item results, and how much held-out score that costs.

    python scripts/benchmarks/racing_replay.py FOLDER [--splits 100] [--method NAME]...

Each CSV file in FOLDER has a header, and then a row for each system in the order of proposal: its name, and its
score on each item. For each random split, half the items are searched, and the other half judge the pick. The loss
is the judged score of the pick without racing minus that of the method's pick. All systems count as equally costly,
and later ones do not react to a stop, so a replay cannot show losses that compound.
"""

import argparse
import csv
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from meta_harness.stats.racing import Run
from scripts.benchmarks.racing import METHODS, Racing

REPLAYED = {**METHODS, "hard-shuffled": Racing()}
"""The last is the hard rule without its order, which shows what the order adds."""


class Replay(NamedTuple):
    saving: float
    """How many times fewer items were started."""
    loss: float
    loss_error: float


def read_results(path: Path) -> NDArray[np.float64]:
    with path.open(newline="") as file:
        _, *rows = csv.reader(file)
    return np.array([row[1:] for row in rows], dtype=np.float64)


def search(scores: NDArray[np.float64], method: Racing, rng: np.random.Generator) -> tuple[int, int]:
    """Race the systems one after another. Return the pick, and how many items were started."""
    items = scores.shape[1]
    history = [Run(scores[0], np.ones(items))]
    pick = 0
    for number in range(1, len(scores)):
        complete = Run(scores[number], np.ones(items))
        history.append(method(complete, rng.permutation(items).tolist(), {"pick": history[pick]}, history))
        if history[-1] is complete and scores[number].sum() > scores[pick].sum():
            pick = number
    return pick, sum(int(np.count_nonzero(~np.isnan(run.scores))) for run in history)


def replay(results: NDArray[np.float64], method: Racing, splits: int) -> Replay:
    losses, shares = [], []
    for seed in range(splits):
        rng = np.random.default_rng(seed)
        searched, judging = np.array_split(rng.permutation(results.shape[1]), 2)
        scores, judged = results[:, searched], results[:, judging].mean(axis=1)
        pick, started = search(scores, method, rng)
        losses.append(100 * (judged[scores.sum(axis=1).argmax()] - judged[pick]))
        shares.append(started / scores.size)
    return Replay(1 / fmean(shares), fmean(losses), float(np.std(losses) / np.sqrt(splits)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--splits", type=int, default=100)
    parser.add_argument("--files", default="*.csv", help="a pattern for the names of the files")
    parser.add_argument("--method", action="append", choices=REPLAYED)
    arguments = parser.parse_args()
    if not (files := sorted(arguments.folder.glob(arguments.files))):
        parser.error(f"{arguments.folder} has no file that matches {arguments.files}.")
    print("| File | Method | Times fewer items | Held-out points lost |")
    print("| --- " * 4 + "|")
    for name in arguments.method or REPLAYED:
        replays = []
        for path in files:
            replays.append(one := replay(read_results(path), REPLAYED[name], arguments.splits))
            print(
                f"| {path.stem} | {name} | {one.saving:.2f} | {one.loss:.2f} ± {one.loss_error:.2f} |",
                flush=True,
            )
        saving, loss = geometric_mean(r.saving for r in replays), fmean(r.loss for r in replays)
        print(f"| Geometric mean of savings, mean loss | {name} | {saving:.2f} | {loss:.2f} |")


if __name__ == "__main__":
    main()
