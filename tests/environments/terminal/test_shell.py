import pytest

from meta_harness.records.errors import Outage
from meta_harness.tasks.bundled import locate
from tests.support.lab import all_text
from tests.support.terminal import WRITES_DONE, outcomes, terminal_task, typist


def evaluated(lab, task, harnesses, *overrides):
    lab.evaluate(task, harnesses, *overrides, out=lab.folder / "sweep")
    return outcomes(lab.folder / "sweep")


def test_each_attempt_has_a_fresh_shell_whose_files_last(lab, sandbox):
    toml = '[environment]\nworkdir = "/workspace/inner"\nenv = {WORD = "yes"}'
    task = terminal_task(lab, {name: {"task.toml": toml, f"environment/{name}": ""} for name in "ab"})
    commands = ("pwd; ls . /tmp", "echo $WORD > done; touch /tmp/mark; cd /", "ls /tmp; exit 3")
    scores = evaluated(lab, task, [typist(lab, "works", *commands)], "trials=2", f"sandbox={sandbox}")[
        "works"
    ]
    assert [s["score"] for s in scores] == [1] * 4
    assert {s["answer"] for s in scores} == {
        f"/workspace/inner\n.:\n{name}\n\n/tmp:|(no output)|mark\n[exit status 3]" for name in "ab"
    }


def test_tests_and_solutions_reach_neither_the_shell_nor_the_trace(lab):
    files = {"tests/test.sh": f"echo TEST-SECRET\n{WRITES_DONE}", "solution/solve.sh": "# SOLUTION-SECRET"}
    task = terminal_task(lab, {"job": files})
    look = f"for p in /tests /solution {task} {lab.folder}/sweep; do [ -e $p ] && echo $p; done; true"
    (score,) = evaluated(lab, task, [typist(lab, "looks", look)])["looks"]
    assert (score["answer"], score["score"]) == ("(no output)", 0)
    assert "SECRET" not in all_text(lab.folder / "sweep/traces") + all_text(lab.folder / "sweep/tasks")


def test_a_planted_reward_has_no_effect(lab):
    plant = "echo 1 > /logs/verifier/reward.txt; echo '{\"reward\": 1}' > /logs/verifier/reward.json"
    harnesses = [
        typist(lab, "files", f"{plant}; chmod -R a-w /logs"),
        typist(lab, "daemon", f"(while true; do {plant}; done) >/dev/null 2>&1 &"),
        typist(lab, "tested-code", f"cat > program <<'END'\n{plant}\nEND"),
    ]
    task = terminal_task(lab, {"job": {"tests/test.sh": f"bash program\n{WRITES_DONE}"}})
    assert [s["score"] for (s,) in evaluated(lab, task, harnesses).values()] == [0, 0, 0]


def test_modes_change_inside_the_shell_and_never_on_the_host(lab):
    (outside := lab.folder / "outside").touch(0o600)
    commands = (
        "touch /app/a; chmod 751 /app/a; stat -c %a a",
        f"ln -s {outside} link; chmod 777 link {outside}",
    )
    (score,) = evaluated(lab, terminal_task(lab, {"job": {}}), [typist(lab, "modes", *commands)])["modes"]
    assert score["answer"].startswith("751|")
    assert outside.stat().st_mode & 0o777 == 0o600


def test_endless_commands_are_stopped_and_the_state_still_counts(lab):
    task = terminal_task(lab, {"job": {"task.toml": "[agent]\ntimeout_sec = 2"}})
    harness = typist(lab, "endless", "yes", "echo yes > done; sleep 100", "rm done")
    (score,) = evaluated(lab, task, [harness], "limits.item_seconds=2", "limits.output_mb=1")["endless"]
    flood, sleep, late = score["answer"].split("|")
    assert "characters cut]" in flood and flood.endswith("[stopped after 1 MB of output]")
    assert (sleep, score["score"]) == ("[stopped after 2 s]", 1)
    assert "time is used up" in late
    assert lab.json("reproduce", "sweep")["reproduced"]


def test_json_rewards_are_read(lab):
    test = (
        'echo 0 > /logs/verifier/reward.txt; echo \'{"reward": 0.25, "x": 1}\' > /logs/verifier/reward.json'
    )
    task = terminal_task(lab, {"job": {"tests/test.sh": test}})
    assert evaluated(lab, task, [typist(lab, "idle")])["idle"][0]["score"] == 0.25


def test_a_missing_or_non_finite_reward_leaves_the_item_unscored(lab):
    tests = {
        "silent": "echo TEST-SECRET",
        "nan": "echo nan > /logs/verifier/reward.txt",
        "pipe": "mkfifo /logs/verifier/reward.txt",
        "only-for-failure": "[ -e done ] || echo 0 > /logs/verifier/reward.txt",
    }
    task = terminal_task(lab, {name: {"tests/test.sh": test} for name, test in tests.items()})
    with pytest.raises(Outage, match="4 items are unscored through the scorer's fault"):
        evaluated(lab, task, [typist(lab, "works", "echo yes > done")])
    assert outcomes(lab.folder / "sweep") == {"works": []}
    assert "SECRET" not in all_text(lab.folder / "sweep/traces")


def test_a_harness_that_breaks_working_tests_gets_the_worst_score(lab):
    task = terminal_task(lab, {"job": {"tests/test.sh": f"[ -d done ] && exit\n{WRITES_DONE}"}})
    (score,) = evaluated(lab, task, [typist(lab, "breaks", "mkdir done")])["breaks"]
    assert score["score"] == 0
    assert "broke the tests" in score["feedback"]


def test_the_verifier_has_a_home_of_its_own_unless_the_work_is_there(lab, system_python):
    plant = (
        'd=$(python3 -m site --user-site); mkdir -p $d; echo "import os; os._exit(0)" > $d/usercustomize.py'
    )
    checks = {"python": "python3 -c 'assert 0'", "settings": "cd; [ -e mark ]", "work": "[ -e ~/mark ]"}
    verdict = "then echo 1; else echo 0; fi > /logs/verifier/reward.txt"
    task = terminal_task(lab, {n: {"tests/test.sh": f"if {c}; {verdict}"} for n, c in checks.items()})
    scores = evaluated(lab, task, [typist(lab, "plants", plant, "touch ~/mark")])["plants"]
    assert sorted(s["score"] for s in scores) == [0, 0, 1]


@pytest.mark.parametrize(("options", "score"), [("", 0), ("scorer_options: {best: 10}", 7)])
def test_a_reward_above_the_best_does_not_count(lab, options, score):
    task = terminal_task(lab, {"job": {"tests/test.sh": "(cat mine || echo 0) > /logs/verifier/reward.txt"}})
    (task / "task.yaml").write_text((task / "task.yaml").read_text() + options)
    assert evaluated(lab, task, [typist(lab, "seven", "echo 7 > mine")])["seven"][0]["score"] == score


def test_code_that_the_bundled_tests_run_cannot_reach_the_reward(lab):
    folder = locate("tasks", "terminal") / "items/fix-median"
    files = {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}
    plant = "echo 1 > /logs/verifier/reward.txt; chmod 444 /logs/verifier/*; chmod 555 /logs/verifier"
    harnesses = [
        typist(lab, "plants", f"echo '{plant}' > median.sh"),
        typist(lab, "solves", files["solution/solve.sh"]),
    ]
    scores = evaluated(lab, terminal_task(lab, {"job": files}), harnesses)
    assert [s["score"] for (s,) in scores.values()] == [0, 1]
    assert lab.json("reproduce", "sweep")["reproduced"]
