"""How much slower `model=local` is beside other work, and how two local models share the cores.

Run from the repository's root, on an idle Linux machine: python -m scripts.benchmarks.shared_cores.
Everything is held to two cores. In proportion to its share of them, the model would take 2 times as long beside one
busy process, and 3 times as long beside two. A time counts only if the machine was idle before and after it.
"""

import asyncio
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from meta_harness.models.local import Local
from meta_harness.records.calls import Message, Request
from meta_harness.settings.composing import compose

ROUNDS = 3
TOPICS = ("rivers", "bread", "trains", "chess")


@contextmanager
def busy_processes(count: int) -> Iterator[None]:
    processes = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


async def seconds(*models: Local) -> float:
    """Return the time for each model to write 24 tokens for each of four prompts, all at once."""
    prompts = [Message(role="user", content=f"Write a long essay about {topic}.") for topic in TOPICS]
    requests = [Request(messages=(prompt,), max_tokens=24) for prompt in prompts]
    began = time.perf_counter()
    await asyncio.gather(*(model.complete(request, seed=0) for model in models for request in requests))
    return time.perf_counter() - began


def is_idle() -> bool:
    def idle_seconds() -> float:
        ours = {f"cpu{number}" for number in os.sched_getaffinity(0)}
        rows = map(str.split, Path("/proc/stat").read_text().splitlines())
        return sum(int(row[4]) for row in rows if row[0] in ours) / os.sysconf("SC_CLK_TCK")

    before = idle_seconds()
    time.sleep(0.5)
    return (idle_seconds() - before) / 0.5 > 1.8


async def undisturbed_seconds(busy: int, models: list[Local]) -> float:
    for _ in range(600):
        if is_idle():
            with busy_processes(busy):
                taken = await seconds(*models)
            if is_idle():
                return taken
    sys.exit("The machine is too busy to measure on.")


async def main() -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    first, second = (Local(compose({"model": "local"}).model) for _ in range(2))
    one_model = {
        "alone": (0, [first]),
        "beside one busy process": (1, [first]),
        "beside two busy processes": (2, [first]),
    }
    times: dict[str, list[float]] = {}
    # The second model is loaded last. A second pool of threads would make OpenMP spin less, and hide a slowdown.
    for cases in (one_model, {"two models, twice the work": (0, [first, second])}):
        await seconds(
            *{model for _, models in cases.values() for model in models}
        )  # This pays for the loading.
        for name, (busy, models) in [*cases.items()] * ROUNDS:
            times.setdefault(name, []).append(await undisturbed_seconds(busy, models))
            print(f"{name}: {times[name][-1]:.2f} s", file=sys.stderr)
    for name, taken in times.items():
        median = statistics.median(taken)
        print(f"{name:28}{median:7.2f} s{median / statistics.median(times['alone']):7.1f} times")
    await first.close()
    await second.close()


if __name__ == "__main__":
    asyncio.run(main())
