"""Writes a sweep's files directly, for tests that need no harness to run."""

from contextlib import closing

from meta_harness.archive.score_table import ScoreTable, with_totals
from meta_harness.archive.trace import TraceWriter
from meta_harness.archive.writer import Writer, create_sweep
from meta_harness.records.candidate import Proposal
from meta_harness.records.events import Scored, Unscored
from meta_harness.records.manifest import FrozenTask, Manifest
from meta_harness.records.settings import ModelSettings, ProposerSettings, Settings
from meta_harness.records.task import SPLITS, Item, Task, TaskSpec

UNSCORED = "unscored"


def task(name="task", *, direction="maximize", worst=None, **sizes):
    sizes = {"train": 1, "search": 2, "select": 0, "heldout": 2} | sizes
    splits = {
        split: tuple(
            Item(id=f"{split}-{n:03}", input=f"{split} {n}", target="a") for n in range(sizes[split])
        )
        for split in SPLITS
    }
    return Task(
        TaskSpec(name=name, description="", scorer="s.py:score", direction=direction, worst=worst), splits
    )


def proposal(name):
    return Proposal(name, {"harness.py": f"name = {name!r}".encode()})


def open_sweep(folder, tasks, inherited=None, temperature=1, **settings):
    """Return a context with the writer of a new sweep, whose one starting harness is `base`."""
    frozen = [
        FrozenTask(
            name=task.spec.name,
            hash=task.grading_hash,
            direction=task.spec.direction,
            sizes={split: len(items) for split, items in task.splits.items()},
        )
        for task in tasks
    ]
    model = ModelSettings(kind="local", name="m", temperature=temperature)
    proposer = ProposerSettings(kind="knobs")
    manifest = Manifest(
        id="ab",
        created="2026-01-01T00:00:00+00:00",
        command="run",
        settings=Settings(model=model, proposer=proposer, **settings),
        tasks=frozen,
        blocks="",
        model="",
        versions={},
    )
    create_sweep(folder, manifest, tasks, [proposal("base")], blocks={"a.py": b""}, inherited=inherited)
    return closing(Writer(folder))


def write_scores(sweep, name, split, scores, task="task", trial=0, **fields):
    """Each score is a number, UNSCORED for a scorer's fault, or None for an item that never ran.

    `fields` has further fields of the scores, each as a list with a value for every item.
    """
    with closing(TraceWriter(sweep.trace(sweep.find(name), task, split))) as trace:
        for number, score in enumerate(scores):
            item = f"{split}-{number:03}"
            if score == UNSCORED:
                trace.write(Unscored(item=item, fault="scorer", reason="it broke"))
            elif score is not None:
                own = {field: values[number] for field, values in fields.items()}
                trace.write(Scored(item=item, trial=trial, score=score, answer=str(score), target="a", **own))


def add_scored(sweep, name, scores, **figures):
    """Give a candidate these search scores on each task. Any name but `base` is a new proposal."""
    if name != "base":
        sweep.add_batch([proposal(name)], None)
    for frozen in sweep.manifest.tasks:
        own = scores[frozen.name] if isinstance(scores, dict) else scores
        write_scores(sweep, name, "search", own, frozen.name)
    candidate = sweep.find(name).model_copy(update={"status": "scored"})
    table = ScoreTable.on(sweep, candidate, "search")
    sweep.save(with_totals(sweep, candidate, table).model_copy(update=figures))
