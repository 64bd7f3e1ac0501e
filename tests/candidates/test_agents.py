import subprocess

import pytest

from meta_harness.blocks.tools import tool
from tests.blocks.scripted import Scripted, in_turn, last, text_of, use


@tool
def count(hour: int) -> int:
    """Count the errors in one hour."""
    return hour * 11


def test_react_acts_on_what_it_observes(load):
    ctx = Scripted(lambda r: use("count", hour=3) if len(r.messages) == 1 else f"Answer: {last(r)}", [count])
    assert load("react", ctx).solve("How many at three?") == "33"


def test_plan_execute_takes_the_steps_in_order(load):
    ctx = Scripted(in_turn("1. Count\n2. Compare", use("count", hour=3), "33", "most", "Answer: 3"), [count])
    assert load("plan_execute", ctx).solve("Which hour?") == "3"
    planning, first, _, second, _ = ctx.requests
    assert not planning.tools and "count: Count the errors" in last(planning)
    assert last(first).endswith("now\nCount") and last(second).endswith("now\nCompare")


def test_plan_execute_replans_once_and_no_more(load):
    ctx = Scripted(in_turn("1. A\n2. B", "Blocked: no file", "1. C\n2. D", "**Blocked:** again", "Answer: 0"))
    assert load("plan_execute", ctx).solve("Which hour?") == "0"
    assert "Blocked: no file" in last(ctx.requests[2])
    assert ctx.logged("plan") == [{"steps": ["A", "B"]}, {"steps": ["C", "D"]}]


def test_the_validator_sends_work_back_until_the_whole_checklist_is_met(load):
    first = ["1. Skim", "private musing\nAnswer: 2", use("count", hour=2), "1. pass"]
    second = ["1. Read all", "Answer: 3", "1. pass\n2. **Pass**"]
    ctx = Scripted(in_turn("1. An hour\n2. Every file read", *first, *second), [count])
    assert load("plan_execute_validate", ctx).solve("Which hour?") == "3"
    assert [attempt["unmet"] for attempt in ctx.logged("attempt")] == [["Every file read"], []]
    planner, executor, validator = map(text_of, ctx.requests[-3:])
    assert "Not met: Every file read" in planner and "private musing" not in planner
    assert "private musing" in executor and "\n22\n" not in executor
    assert "\n22\n" in validator and "Skim" not in validator


def test_retries_end_even_if_the_validator_is_never_content(load):
    ctx = Scripted(lambda request: "1. fail\nAnswer: 9")
    assert load("plan_execute_validate", ctx).solve("Which hour?") == "9"
    assert len(ctx.logged("attempt")) == 3


def test_terminal_agent_sees_its_environment_before_its_first_turn(load, tmp_path):
    def shell(command: str) -> str:
        return subprocess.run(["sh", "-c", command], cwd=tmp_path, capture_output=True, text=True).stdout

    (tmp_path / "notes.txt").touch()
    script = in_turn(
        use("shell", command="less notes.txt"), use("shell", command="mv notes.txt less"), "Done."
    )
    ctx = Scripted(script, [tool(shell)])
    load("terminal_agent", ctx).solve("Rename the notes.")
    assert "./notes.txt" in last(ctx.requests[0]) and "\nsed\n" in last(ctx.requests[0])
    assert "waits for a keyboard" in last(ctx.requests[1])
    assert (tmp_path / "less").exists()


def test_terminal_agent_says_that_it_needs_a_shell(load):
    with pytest.raises(ValueError, match="`shell` tool"):
        load("terminal_agent", Scripted(in_turn()))


def test_skill_agent_sees_a_skill_only_after_loading_it(load):
    ctx = Scripted(
        in_turn(use("load_skill", name="../harness"), use("load_skill", name="counting"), "Answer: 3")
    )
    assert load("skill_agent", ctx).solve("How many?") == "3"
    assert "- counting: Counting, ranking" in ctx.requests[0].tools[0].description
    assert "look for ties" not in ctx.requests[0].model_dump_json()
    assert "The skills are: counting, debugging" in last(ctx.requests[1])
    assert "look for ties" in last(ctx.requests[2])
