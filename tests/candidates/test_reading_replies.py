"""The starting harnesses ask for a form, and read replies as real models write them. All replies are model-written."""

import json
from pathlib import Path

import pytest

from meta_harness.records.task import Item, TaskSpec
from meta_harness.runtime.context import Example, TaskInfo
from meta_harness.scorers.registry import scorer_for
from meta_harness.tasks.bundled import bundled_root
from tests.blocks.scripted import Scripted, text_of
from tests.support.scoring import text_grade

CASES = [json.loads(line) for line in Path(__file__).with_name("replies.jsonl").read_text().splitlines()]
WITHOUT_A_REPLY_TO_READ = {"linear_svm", "terminal_agent", "claude_code", "codex", "conversation_agent"}
HARNESSES = {file.parent.name for file in bundled_root("candidates").glob("*/harness.py")}


def replying(reply, spec):
    ctx = Scripted(lambda request: reply)
    ctx.task = TaskInfo(**scorer_for(spec).task_info())
    return ctx


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["reply"][:30])
def test_zero_shot_gives_the_answer_that_the_reply_holds(load, case):
    labels = case.get("labels", [])
    spec = TaskSpec(name="task", description="Do it.", labels=labels, scorer=case.get("scorer", "exact"))

    answer = load("zero_shot", replying(case["reply"], spec)).solve("A problem.")

    if case["right"] is None:
        scores = [text_grade(answer, Item(id="0", input="", target=label), spec).score for label in labels]
        assert scores == [0] * len(labels)
    else:
        assert answer == case["right"]


@pytest.mark.parametrize("name", sorted(HARNESSES - WITHOUT_A_REPLY_TO_READ))
def test_every_starting_harness_asks_for_a_form_and_reads_it(load, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("passages.jsonl").write_text('{"text": "A passage."}\n')
    spec = TaskSpec(name="task", description="Do it.", labels=("billing", "tech"))
    ctx = replying(
        "<think>Answer: billing</think>It is no bill.\n\n## Answer\n**Tech** (the app crashed)", spec
    )
    examples = [Example("app crashes", "tech")] if name == "tunable" else []

    assert load(name, ctx, examples).solve("A problem.") == "tech"
    assert any("`Answer:`" in text_of(request) for request in ctx.requests)
