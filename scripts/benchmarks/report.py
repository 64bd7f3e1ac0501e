"""How soon a large sweep is on screen: 60 candidates of 250 items (target: 2 s), and ten times as many.

A first visit to `view` is to take at most twice as long as a later one.

Run from the repository's root: python -m scripts.benchmarks.report. It needs Chromium.
"""

import argparse
import random
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser

from meta_harness.archive.score_table import ScoreTable, with_totals
from meta_harness.archive.trace import TraceWriter
from meta_harness.archive.writer import Writer, create_sweep
from meta_harness.records import events
from meta_harness.records.calls import Message, Reply, Request, Spend
from meta_harness.records.candidate import Candidate, Proposal
from meta_harness.records.manifest import FrozenTask, Manifest
from meta_harness.records.settings import ModelSettings, ProposerSettings, Settings
from meta_harness.records.stage import Stage
from meta_harness.records.task import SPLITS, Item, Task, TaskSpec
from meta_harness.report.page.bundle import write_report
from meta_harness.report.tables import ReportTable
from tests.report.chromium import appears, chromium, drawn, serving

SOURCE = (Path(__file__).parents[2] / "candidates/tunable/harness.py").read_bytes()
LABELS, SHOTS, REPEATS = [f"team-{n}" for n in range(12)], 16, 3
LATER_VIEWS = {"item?n=7": ".passage", "items": "#item-table", "labels": "#suspects", "timeline": "#lanes"}


def make_sweep(root: Path, candidates: int, items: int) -> None:
    """Each prompt has 16 examples of its own choosing, about 2 kB, as a retrieving harness's would."""
    chance = random.Random(0)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 8))) for _ in range(2000)]
    texts = [" ".join(chance.choices(words, k=20)) for _ in range(items + 200)]
    rows = tuple(
        Item(id=f"search-{n:03}", input=texts[n], target=chance.choice(LABELS)) for n in range(items)
    )
    task = Task(TaskSpec(name="large", description="-"), dict.fromkeys(SPLITS, ()) | {"search": rows})
    sizes = {split: len(task.splits[split]) for split in SPLITS}
    manifest = Manifest(
        id="0",
        created="2026-01-01",
        command="run",
        settings=Settings(
            model=ModelSettings(kind="none", name="none"), proposer=ProposerSettings(kind="agent")
        ),
        tasks=(FrozenTask(name="large", hash=task.grading_hash, direction="maximize", sizes=sizes),),
        blocks="",
        model="",
        versions={},
    )
    create_sweep(root, manifest, [task], [_proposal(n, ()) for n in range(3)], blocks={})
    archive = Writer(root)
    for first in range(3, candidates, 3):
        parents = [(str(chance.randrange(max(first - 9, 0), first)),) for _ in range(3)]
        archive.add_batch([_proposal(first + n, parents[n]) for n in range(3)], None)
    for candidate in archive.candidates():
        _score(archive, candidate, 0.3 + 0.4 * candidate.number / candidates, texts[items:], chance)
    archive.close()


def _proposal(number: int, parents: tuple[str, ...]) -> Proposal:
    return Proposal(f"idea-{number}", {"harness.py": SOURCE + b"IDEA = %d\n" % number}, "An idea.", parents)


def _score(
    archive: Writer, candidate: Candidate, skill: float, train: list[str], chance: random.Random
) -> None:
    trace, rows = TraceWriter(archive.trace(candidate, "large")), archive.tasks[0].splits["search"]
    cost = Spend(calls=1, tokens=chance.randint(300, 900), usd=0.001)
    for number, item in enumerate(rows):
        answer = str(item.target if chance.gauss(skill, 0.15) > number / len(rows) else chance.choice(LABELS))
        prompt = Message(role="user", content="\n".join([*chance.sample(train, SHOTS), item.input]))
        call, score = f"{candidate.id}-{number}", float(answer == item.target)
        for event in (
            events.Start(item=item.id, input=item.input),
            events.Asked(item=item.id, call=call, request=Request(messages=(prompt,))),
            events.Sent(item=item.id, call=call, role="harness", reserved=cost),
            events.Replied(item=item.id, call=call, reply=Reply(text=answer), cost=cost),
            events.Answered(item=item.id, answer=answer),
            events.Scored(item=item.id, score=score, answer=answer, target=item.target, used=cost),
        ):
            trace.write(event)
    trace.close()
    sheet = ScoreTable.read(archive, candidate, Stage.on("search", 1))
    archive.save(with_totals(archive, candidate.model_copy(update={"status": "scored"}), sheet))


def _open(browser: Browser, address: str) -> list[float]:
    """Seconds until the verdict and table show, until all is drawn, and then for each later view."""
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        page = context.new_page()
        began = time.perf_counter()
        page.goto(address, wait_until="commit")
        appears(page, "#table")
        first = time.perf_counter()
        drawn(page)
        whole = time.perf_counter()
        times = [first - began, whole - began]
        for view, selector in LATER_VIEWS.items():
            asked = time.perf_counter()
            page.goto(f"{address}#/0/{view}")
            appears(page, selector)
            times.append(time.perf_counter() - asked)
        return times


def measure(browser: Browser, root: Path) -> list[list[object]]:
    began = time.perf_counter()
    written = write_report(root)
    print(f"{root.name}: {written.bytes / 1e6:.1f} MB in {time.perf_counter() - began:.1f} s. {written.note}")
    runs = {"report": [_open(browser, Path(written.path).as_uri()) for _ in range(REPEATS)]}
    runs |= {"view, first visit": [], "view, again": []}
    for _ in range(REPEATS):
        with serving(root) as viewer:  # A new server knows nothing about the sweep.
            runs["view, first visit"].append(_open(browser, viewer.url))
            runs["view, again"].append(_open(browser, viewer.url))
    medians = {how: list(map(statistics.median, zip(*times, strict=True))) for how, times in runs.items()}
    ratio = medians["view, first visit"][1] / medians["view, again"][1]
    print(f"{root.name}: a first visit takes {ratio:.2f} times as long as a later one (target: at most 2).")
    return [[root.name, how, *times] for how, times in medians.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=["60x250", "600x250"], metavar="CANDIDATESxITEMS")
    columns = ["sweep", "", "verdict and table", "all drawn", "an item", "items", "labels", "timeline"]
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        for size in parser.parse_args().sizes:
            make_sweep(root := Path(folder, size), *map(int, size.split("x")))
            print(ReportTable(columns, measure(browser, root)).render(), flush=True)


if __name__ == "__main__":
    main()
