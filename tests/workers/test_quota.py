"""Every loop here is bounded, so a limit that fails to hold costs a few processes and megabytes."""

import textwrap

import pytest

from meta_harness import MetaHarnessError
from tests.support.terminal import outcomes, terminal_task, typist

LIMITS = ("limits.processes=5", "limits.disk_mb=2")
TOP = """
import os, subprocess, tempfile, time

def crowd():
    subprocess.run("for n in $(seq 12); do (sleep 20 &); done; sleep 20", shell=True)

def fill(folder: str = "."):
    for n in range(6):
        with open(f"{folder}/{n}", "wb") as file:
            file.write(b"x" * 500_000)
"""
EXCESSES = {
    "crowd()": "processes",
    "fill()": "disk",
    "fill(); time.sleep(20)": "disk",
    "os.mkdir('locked', 0o300); fill('locked')": "disk",
    "for n in range(600): open(str(n), 'w').close()": "disk",
    "file = tempfile.TemporaryFile(); file.write(b'x' * 3_000_000); time.sleep(20)": "disk",
}
SETTING = {"processes": "limits.processes=5", "disk": "limits.disk_mb=2"}


def test_an_item_over_a_limit_fails_and_the_others_do_not_count_together(lab, sandbox):
    cases = "".join(f"if '{6000 + n}' in problem:\n    {code}\n" for n, code in enumerate(EXCESSES))
    modest = "open('mine', 'wb').write(b'x' * 900_000); subprocess.run('sleep .4 | cat', shell=True)"
    harness = lab.harness("greedy", f"{cases}{modest}\nreturn 'red'", top=TOP)

    sweep = lab.evaluate(lab.task(search=len(EXCESSES) + 5), harness, *LIMITS, f"sandbox={sandbox}")

    items = sweep.items.sort_values("input")
    assert items.failure.dropna().tolist() == list(EXCESSES.values())
    for feedback, kind in zip(items.feedback, EXCESSES.values(), strict=False):
        assert SETTING[kind] in feedback


@pytest.mark.parametrize(("excess", "kind"), [("crowd()", "processes"), ("fill()", "disk")])
def test_learning_is_held_to_the_limits(lab, excess, kind):
    with pytest.raises(MetaHarnessError, match=f"could not load and learn.*{SETTING[kind]}"):
        lab.evaluate(lab.task(search=1), lab.harness("greedy", learn=excess, top=TOP), *LIMITS)


def test_tools_over_a_limit_fail_their_item_and_that_is_reproduced(lab):
    tools = textwrap.dedent(TOP) + "\ndef idle():\n    return 'red'\n"
    task = lab.task(search=3, train=0, heldout=0, extra="tools: tools.py", files={"tools.py": tools})
    solve = "return self.ctx.tools[['crowd', 'fill', 'idle'][int(problem[-2])]]()"

    sweep = lab.evaluate(task, lab.harness("user", solve), *LIMITS)

    crowd, fill, idle = sweep.items.sort_values("input").feedback
    assert SETTING["processes"] in crowd and SETTING["disk"] in fill and "limits" not in idle
    assert lab.json("reproduce", sweep.path)["reproduced"]


@pytest.mark.usefixtures("bubblewrap")
def test_terminal_commands_and_what_the_verifier_runs_are_held_to_the_limits(lab):
    crowd = "for n in $(seq 12); do sleep 20 & done; wait"
    test = '[ "$(bash job.sh)" = right ]; echo $((! $?)) > /logs/verifier/reward.txt'
    files = {"tests/test.sh": test, "solution/solve.sh": None}
    task = terminal_task(lab, {"job": files | {"environment/here": ""}, "other": files})
    harnesses = [
        typist(lab, "modest", "echo 'echo right' > job.sh"),
        typist(lab, "crowd", f"[ -e here ] && {{ {crowd}; }}"),
        typist(
            lab, "fill", *(f"[ -e here ] && head -c 1500000 /dev/zero > {name}" for name in ("/tmp/a", "b"))
        ),
        typist(lab, "later", f"echo '{crowd}; echo right' > job.sh"),
    ]

    sweep = lab.evaluate(task, harnesses, *LIMITS)

    scores = {
        name: max(found, key=lambda score: "limits" in score.get("feedback", ""))
        for name, found in outcomes(sweep.path).items()
    }
    assert [score["score"] for score in scores.values()] == [1, 0, 0, 0]
    for name, kind in {"crowd": "processes", "fill": "disk", "later": "processes"}.items():
        assert SETTING[kind] in scores[name]["feedback"]
    assert lab.json("reproduce", sweep.path)["reproduced"]
