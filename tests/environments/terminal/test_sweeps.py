import json
import shutil
import time

from meta_harness.tasks.bundled import bundled_root
from tests.support.lab import all_text, drafting, harness_source, with_proposer
from tests.support.provider import Say
from tests.support.terminal import outcomes, terminal_task, typist

JOBS = sorted((bundled_root("tasks") / "terminal/items").iterdir())


def knows_the_solutions(seen):
    """It looks at the clock first, whose output is never the same twice, and then types the solution."""
    (job,) = (job for job in JOBS if (job / "instruction.md").read_text()[:40] in seen.prompt)
    commands = ["date +%N", (job / "solution/solve.sh").read_text()]
    return Say(calls=[("shell", {"command": commands[seen.turn]})]) if seen.turn < 2 else "Done."


def test_check_shows_that_each_bundled_solution_scores_1_and_doing_nothing_0(lab, system_python):
    details = {finding["check"]: finding["detail"] for finding in lab.json("check", "terminal")}
    assert details["scorer"] == "terminal: on 10 items, the solutions score 1 and doing nothing scores 0."


def test_a_sweep_on_the_bundled_tasks_runs_resumes_and_reproduces(lab, system_python):
    proposer = drafting(lambda iteration: {"idle": harness_source("return 'nothing'")})
    lab.provider.script = with_proposer(proposer, knows_the_solutions)
    sizes = ("splits.train=1", "splits.search=2", "splits.heldout=1")
    small = (*sizes, "iterations=1", "proposals=1", "controls=false", "winner.finalists=1")
    process = lab.fork("run", "terminal", "--out", "sweep", *small)
    while len(lab.provider.seen) < 7 and process.is_running:
        time.sleep(0.005)
    assert process.kill().returncode == -9
    lab.cli("resume", "sweep")
    scores = {row["name"]: row["score"] for row in lab.json("list", "sweep")}
    assert scores == {"react": 1, "terminal_agent": 1, "idle": 0}
    briefs = [seen.system + seen.prompt for seen in lab.provider.seen if "opus" in seen.body["model"]]
    assert "shell(command=" in briefs[0]
    assert "reward.txt" not in "".join(
        briefs + [all_text(lab.folder / "sweep" / f) for f in ("tasks", "traces")]
    )

    shutil.move("sweep", "moved")
    lab.provider.seen.clear()
    assert lab.json("reproduce", "moved")["reproduced"]
    assert not lab.provider.seen


def test_reproduce_runs_the_commands_and_the_tests_again(lab):
    sweep = lab.folder / "sweep"
    lab.evaluate(terminal_task(lab, {"job": {}}), [typist(lab, "wrong", "echo no > done")], out=sweep)
    assert outcomes(sweep)["wrong"][0]["score"] == 0
    (trace,) = sweep.glob("traces/*/*.jsonl")
    *lines, last = trace.read_text().splitlines()
    trace.write_text("\n".join([*lines, json.dumps(json.loads(last) | {"score": 1.0}), ""]))
    assert "the score was 1.0, and is now 0.0" in lab.json("reproduce", "sweep", status=1)["difference"]
