"""How the size of a trace, and the time to replay it, grow with the turns of one item.

Run from the repository's root: python -m scripts.benchmarks.long_items. Linear growth gives ratios of 4.
The time is that of the whole `reproduce` command, without its imports.
"""

import time
from pathlib import Path

from tests.support.lab import Lab, temporary_lab
from tests.support.long_items import HISTORIES, long_item

TURNS = (100, 400)


def measure(lab: Lab, task: Path, history: str, turns: int) -> tuple[float, float]:
    """Return the trace's megabytes, and the seconds that `reproduce` takes."""
    harness = lab.harness(f"{history}-{turns}", long_item(history, turns))
    sweep = lab.evaluate(task, harness, f"limits.item_calls={turns}", "budget.usd=null")
    lab.provider.seen.clear()
    lab.provider.answered.clear()
    megabytes = sum(path.stat().st_size for path in sweep.path.glob("traces/*/*.jsonl")) / 1e6
    began = time.perf_counter()
    lab.cli("reproduce", sweep.path)
    return megabytes, time.perf_counter() - began


def main() -> None:
    with temporary_lab() as lab:
        task = lab.task(search=1, heldout=0)
        lab.provider.script = lambda seen: "Go on."
        measure(lab, task, next(iter(HISTORIES)), 1)  # This pays for the imports.
        print(f"{'turns':24}" + f"{TURNS[0]:8}{TURNS[1]:8}   ratio" * 2)
        for history in HISTORIES:
            (small, quick), (large, slow) = (measure(lab, task, history, turns) for turns in TURNS)
            sizes = f"{small:5.2f} MB{large:5.2f} MB{large / small:8.1f}"
            print(f"{history:24}{sizes}{quick:6.2f} s{slow:6.2f} s{slow / quick:8.1f}")


if __name__ == "__main__":
    main()
