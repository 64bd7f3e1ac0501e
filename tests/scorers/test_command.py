import pytest

from meta_harness.records.errors import InputError, Outage
from tests.support.lab import all_text
from tests.support.terminal import outcomes

VERIFY = """
    import json, os, sys
    print("SECRET")
    sys.exit(open(os.environ["ANSWER"]).read() != json.load(open(os.environ["ITEM"]))["target"])
"""
TOOLS = """
    def save(text: str):
        open("saved.txt", "w").write(text)
"""


def commanded(lab, options, more="", items=3, **files):
    extra = f"scorer: command\nscorer_options: {options}\n{more}"
    return lab.task(
        train=0, search=items, heldout=0, extra=extra, files={f"{n}.py": t for n, t in files.items()}
    )


def scores(lab, task, harnesses, *overrides):
    lab.evaluate(task, harnesses, *overrides, out=lab.folder / "sweep")
    return {name: sorted(e["score"] for e in found) for name, found in outcomes(lab.folder / "sweep").items()}


@pytest.mark.parametrize("sandbox", ["auto", "landlock"])
def test_the_exit_status_is_the_score_and_the_command_stays_hidden(lab, sandbox):
    task = commanded(lab, "{command: python $TASK/verify.py}", verify=VERIFY)
    assert scores(lab, task, [lab.harness("relay")], f"sandbox={sandbox}") == {"relay": [0, 0, 1]}
    public = all_text(lab.folder / "sweep/tasks") + all_text(lab.folder / "sweep/traces")
    assert "SECRET" not in public and "verify.py" not in public
    assert lab.json("reproduce", "sweep", f"sandbox={sandbox}")["reproduced"]


def test_a_reward_file_gives_partial_credit_and_output_can_be_feedback(lab):
    task = commanded(lab, "{command: echo half; echo 0.5 > $REWARD, reward: file, show_output: true}")
    assert scores(lab, task, [lab.harness("relay")]) == {"relay": [0.5] * 3}
    assert outcomes(lab.folder / "sweep")["relay"][0]["feedback"] == "half"


@pytest.mark.parametrize(
    "options", ["{command: no-such-program}", "{command: echo inf > $REWARD, reward: file}"]
)
def test_a_broken_command_leaves_items_unscored(lab, options):
    with pytest.raises(Outage, match="3 items are unscored through the scorer's fault"):
        scores(lab, commanded(lab, options), [lab.harness("relay")])


def test_an_answer_that_breaks_a_working_command_gets_the_worst_score(lab):
    task = commanded(lab, "{command: grep -q boom $ANSWER || echo 1 > $REWARD, reward: file}")
    assert scores(lab, task, [lab.harness("boom", "return 'boom'")]) == {"boom": [0] * 3}


def test_the_command_sees_the_files_that_tools_left(lab):
    task = commanded(lab, "{command: grep -q good saved.txt}", "tools: tools.py", items=1, tools=TOOLS)
    harnesses = [
        lab.harness(word, f"return self.ctx.tools['save'](text={word!r})") for word in ("good", "bad")
    ]
    assert scores(lab, task, harnesses) == {"good": [1], "bad": [0]}
    assert "all 2 answers and scores are as recorded" in lab.cli("reproduce", "sweep").stdout
    trace = next((lab.folder / "sweep/traces").glob("*-bad/*.jsonl"))
    trace.write_text(trace.read_text().replace('"score": 0.0', '"score": 1.0'))
    assert "the score was 1.0, and is now 0.0" in lab.cli("reproduce", "sweep", status=1).stderr


def test_the_command_is_required(lab):
    with pytest.raises(InputError, match="`command:` is missing"):
        lab.evaluate(commanded(lab, "{seconds: 5}"), ["zero_shot"])
