import json

from tests.support.lab import all_text
from tests.support.provider import Refuse

PICKY = {"scorer.py": "def score(answer, item):\n    return answer == item.target != 'blue'\n"}


def check(lab, *words, status=0):
    return {finding["check"]: finding for finding in lab.json("check", *words, status=status)}


def test_check_shows_one_item_from_prompt_to_score(lab):
    lab.provider.script = lambda seen: "<think>Blue?</think>red"
    task = lab.task(search=1, extra=f"harnesses: {lab.harness('relay')}")
    heading, *shown = check(lab, task)["model"]["detail"].splitlines()
    assert heading.endswith(" in 1 call.")
    assert shown == [
        "Prompt: What colour is object 6000?",
        "Reply:  <think>Blue?</think>red",
        "Answer: <think>Blue?</think>red",
        "Target: red",
        "Score:  1",
    ]
    assert [seen.body["model"] for seen in lab.provider.seen] == ["claude-haiku-5-5", "claude-opus-5-6"]


def test_check_tries_the_proposer_with_a_tool_and_each_further_model(lab):
    found = check(lab, lab.task(), "models.large=openai", "models.large.name=gpt-6.2-sol")
    assert "claude-opus-5-6 called a tool and answered 'red'" in found["proposer"]["detail"]
    assert "gpt-6.2-sol answered 'red'" in found["models"]["detail"]


def test_check_fails_a_proposer_that_needs_tools_which_its_server_refuses(lab):
    lab.provider.script = lambda seen: Refuse(400, "tools are off") if seen.body.get("tools") else "red"
    task = lab.task()
    assert "tools are off" in check(lab, task, status=1)["proposer"]["detail"]
    assert check(lab, task, "proposer=reflect")["proposer"]["ok"]


def test_check_fails_on_a_target_that_is_not_right_and_on_a_harness_that_crashes(lab):
    extra = f"scorer: scorer.py:score\nharnesses: {lab.harness('broken', '1 / 0')}"
    found = check(lab, lab.task(extra=extra, files=PICKY), status=2)
    assert not found["scorer"]["ok"] and "'blue' scores 0" in found["scorer"]["detail"]
    assert not found["model"]["ok"] and "ZeroDivisionError" in found["model"]["detail"]


def test_a_task_may_say_that_its_targets_are_not_answers(lab):
    extra = f"scorer: scorer.py:score\ncheck_targets: false\nharnesses: {lab.harness('fixed', 'return 7')}"
    found = check(lab, lab.task(extra=extra, files=PICKY))
    assert "made no call" in found["model"]["detail"]
    assert [seen.body["model"] for seen in lab.provider.seen].count("claude-haiku-5-5") == 1


def test_a_dict_is_an_answer_and_accepted_answers_of_hidden_rows_stay_private(lab):
    rows = [{"text": f"q{n}", "colour": ['{"a": 1, "b": 2}', f"secret-{n}"]} for n in range(3)]
    task = lab.task(train=0, search=1, heldout=1, files={"heldout.jsonl": json.dumps(rows[1:])})
    (task / "search.jsonl").write_text(json.dumps(rows[:1]))
    sweep = lab.evaluate(task, [lab.harness("fields", "return {'b': 2, 'a': 1.0}")])
    assert list(sweep.candidates.score) == [1]
    public = (path for path in sweep.path.iterdir() if path.is_dir() and path.name != "private")
    assert "secret-1" not in "".join(map(all_text, public)) + (sweep.path / "sweep.json").read_text()
    assert "secret-1" in all_text(sweep.path / "private")
