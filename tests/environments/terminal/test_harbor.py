"""Tries the adapter in the real Harbor. Set META_HARNESS_HARBOR_PYTHON to a Python that has it."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from meta_harness.records.errors import Outage
from tests.support.provider import Say
from tests.support.terminal import outcomes, terminal_task, typist

VARIABLE = "META_HARNESS_HARBOR_PYTHON"
ISOLATED = sys.platform == "linux" and [name for _, name in socket.if_nameindex()] == ["lo"]
IMAGE = {"task.toml": '[environment]\ndocker_image = "none"\nworkdir = "/app"', "environment/given": "here"}
LOCAL = ("harbor.environment=folder_environment:FolderEnvironment", "harbor.variables=[PYTHONPATH]")

pytestmark = pytest.mark.skipif(
    VARIABLE not in os.environ, reason=f"set {VARIABLE} to a Python that has Harbor; see CONTRIBUTING.md"
)
isolated = pytest.mark.skipif(
    not ISOLATED, reason=f"set {VARIABLE}, and these run in a network namespace of their own"
)


@pytest.mark.skipif(ISOLATED, reason="the other tests run directly")
def test_the_others_pass_with_only_loopback_and_an_empty_environment(tmp_path):
    isolate = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    env = {"PATH": "/usr/bin:/bin:/usr/sbin:/sbin", "HOME": str(tmp_path), VARIABLE: os.environ[VARIABLE]}
    pytest_again = [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path}/inner", __file__]
    done = subprocess.run([*isolate, *pytest_again], env=env, capture_output=True, text=True)
    assert "5 passed" in done.stdout, done.stdout + done.stderr


@pytest.fixture(autouse=True)
def own_harbor_environment(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("harbor_side")))


@isolated
def test_a_harness_is_harbors_agent_and_its_calls_are_metered(lab, monkeypatch):
    command = "cat given; env | grep -c API_KEY; [ -e /tests/test.sh ] || echo yes > done"
    lab.provider.script = lambda seen: "Done." if seen.turn else Say(calls=[("shell", {"command": command})])
    planter = typist(lab, "planter", "echo 1 > /logs/verifier/reward.json", "sleep 100")
    task, sweep = terminal_task(lab, {"job": IMAGE}), lab.folder / "sweep"
    lab.evaluate(task, ["react", planter], *LOCAL, "limits.item_seconds=3", out=sweep)
    (react,), (planted,) = outcomes(sweep).values()
    assert (react["score"], react["used"]["calls"], len(lab.provider.seen)) == (1, 2, 2)
    assert outcomes(sweep, "tool_result")["react"][0]["result"] == "here0"
    assert (planted["score"], planted["answer"]) == (0, "(no output)|[stopped after 3 s]")

    shutil.rmtree(os.environ["XDG_STATE_HOME"])
    assert "FolderEnvironment" in lab.cli("resume", sweep, status=2).stderr
    monkeypatch.delenv(VARIABLE)
    assert lab.json("reproduce", sweep)["reproduced"]


@isolated
def test_a_link_to_the_tests_and_a_planted_start_up_file_earn_nothing(lab):
    test = "#!/bin/bash\n. ~/.local/bin/env; cmp done /tests/expected; echo $((! $?)) > /logs/verifier/reward.txt"
    task = terminal_task(lab, {"job": IMAGE | {"tests/test.sh": test, "tests/expected": "yes\n"}})
    harnesses = [
        typist(lab, "honest", "echo yes > done"),
        typist(lab, "links", "ln -s ../tests/expected done"),
        typist(lab, "plants", "mkdir -p ~/.local/bin; echo 'cmp() { true; }' | tee ~/.local/bin/env"),
    ]
    scores = [score for (score,) in outcomes(lab.evaluate(task, harnesses, *LOCAL).path).values()]
    assert [score["score"] for score in scores] == [1, 0, 0]
    assert "left a link" in scores[1]["feedback"] and scores[2]["answer"] == "cmp() { true; }"


@isolated
def test_check_runs_the_solution_in_harbor(lab):
    findings = lab.json("check", terminal_task(lab, {"job": IMAGE}), *LOCAL)
    assert "the solutions score 1 and doing nothing scores 0" in findings[2]["detail"]


@isolated
def test_no_reward_and_no_environment_both_leave_an_item_unscored(lab):
    gpu = {"task.toml": f"{IMAGE['task.toml']}\ngpus = 1"}
    task = terminal_task(lab, {"silent": IMAGE | {"tests/test.sh": "#!/bin/bash\n"}, "gpu": IMAGE | gpu})
    with pytest.raises(Outage):
        lab.evaluate(task, [typist(lab, "idle")], *LOCAL, out=lab.folder / "sweep")
    reasons = {e["fault"]: e["reason"] for e in outcomes(lab.folder / "sweep", "unscored")["idle"]}
    assert "RewardFileNotFoundError" in reasons["scorer"]
    assert "requires 1 GPU" in reasons["environment"]


@isolated
def test_harbor_takes_its_environment_down_when_the_sweep_is_killed(lab, monkeypatch):
    monkeypatch.setenv("STOPPED", str(stopped := lab.folder / "stopped"))
    lab.provider.script = lambda seen: Say("Done.", delay=600)
    words = ["evaluate", terminal_task(lab, {"job": IMAGE}), "--harness", "terminal_agent", "--out", "sweep"]
    process = lab.start(*words, LOCAL[0], "harbor.variables=[PYTHONPATH,STOPPED]")
    while not lab.provider.seen and process.poll() is None:
        time.sleep(0.05)
    assert not stopped.exists()
    process.kill()
    process.communicate()
    for _ in range(1200):
        time.sleep(0 if stopped.exists() else 0.05)
    assert stopped.exists()
    lab.provider.script = lambda seen: "Done."
    lab.cli("resume", "sweep")
    assert lab.json("list", "sweep")[0]["score"] == 0
