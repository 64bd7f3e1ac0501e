import csv
import re
import threading
from collections import Counter

import pytest

from meta_harness import Sweep
from meta_harness.archive.reader import Archive
from meta_harness.archive.view import visible
from meta_harness.tasks.loading import load_task
from tests.support.lab import drafting, harness_source, with_proposer
from tests.support.provider import Say

LINE = re.compile(r"T(?P<time>\S+) (?P<level>\w+) user=(?P<user>\w+) request=(?P<id>\w+) ms=(?P<ms>\d+)")
SMALL = ("splits.train=0", "splits.search=2", "splits.select=1", "splits.heldout=1")


def worked_out(question, files):
    """The answer from the files' text alone."""
    lines = [
        {**found.groupdict(), "service": name.partition(".")[0]}
        for name, content in files.items()
        for found in LINE.finditer(content.decode())
    ]
    errors = sorted((line for line in lines if line["level"] == "ERROR"), key=lambda line: line["time"])

    def most(values):
        (first, count), (_, runner_up) = Counter(values).most_common(2)
        assert count > runner_up
        return first

    if "Which hour" in question:
        return most(line["time"][:2] for line in errors)
    if "Which service" in question:
        return most(line["service"] for line in errors if line["time"] >= "12")
    if "warnings" in question:
        service = most(line["service"] for line in errors)
        return str(sum((line["service"], line["level"]) == (service, "WARN") for line in lines))
    if "first error" in question:
        return str(sum(line["user"] == errors[0]["user"] for line in errors))
    user = most(line["user"] for line in errors)
    return max((line for line in lines if line["user"] == user), key=lambda line: int(line["ms"]))["id"]


def searcher(seen):
    if seen.body.get("tools") and not seen.turn:
        return Say(calls=[("search_logs", {"pattern": " ERROR user"})])
    return "1. Search for errors.\nAnswer: 03"


@pytest.mark.slow
def test_every_answer_follows_from_its_item_s_files_and_the_seed_fixes_both():
    task = load_task("logs")
    assert [len(items) for items in task.splits.values()] == [10, 40, 0, 70]
    assert (task.notes, task.spec.labels) == ((), ())
    for item in (item for items in task.splits.values() for item in items):
        assert worked_out(item.input, task.item_files[item.id]) == item.target
    assert load_task("logs").grading_hash == task.grading_hash


def test_one_command_compares_the_starting_harnesses_over_three_trials(lab):
    lab.provider.script = searcher
    harnesses = ("--harness", "react", "--harness", "plan_execute")
    table = lab.cli("evaluate", "logs", *harnesses, "trials=3", "splits.search=1", "--out", "s").stdout
    assert {"success", "tokens/item", "steps/item", "interventions/item"} <= set(table.split())
    rows = list(csv.DictReader(lab.cli("list", "s", "--items", "--format", "csv").stdout.splitlines()))
    assert [(row["candidate"], row["trial"], row["steps"], row["interventions"]) for row in rows] == [
        (candidate, trial, "1", "0") for candidate in ("0000-react", "0001-plan_execute") for trial in "012"
    ]
    assert all(int(row["tokens"]) and row["success"] in ("True", "False") for row in rows)


def test_a_search_survives_a_kill_and_reproduces_elsewhere(lab):
    draft = harness_source("return self.ctx.tools['list_logs']().partition('.')[0]")
    script, midway = with_proposer(drafting(lambda iteration: {"lister": draft}), searcher), threading.Event()

    def watched(seen):
        if "matches in all" in seen.last:
            midway.set()
        return script(seen)

    lab.provider.script = watched
    process = lab.fork("run", "logs", *SMALL, "iterations=1", "proposals=1", "controls=false", "--out", "s")
    assert midway.wait(120)
    process.kill()
    lab.cli("resume", "s")

    moved = (lab.folder / "s").rename("moved")
    assert Sweep(moved).candidates.status.tolist() == ["scored"] * 3
    assert lab.json("reproduce", moved)["reproduced"]
    assert any("`ctx.tools` maps names" in seen.system for seen in lab.provider.seen)
    shown = [path.name for folder in visible(Archive(moved)) for path in (moved / folder).rglob("*")]
    assert "task.json" in shown and not any(".log" in name for name in shown)
