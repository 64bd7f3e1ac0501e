from meta_harness.blocks.tools import tool
from meta_harness.runtime.context import Example
from tests.blocks.scripted import Scripted, in_turn, last, use

PLAIN = {
    "history": "no_examples",
    "prompt": "direct",
    "tools": "no_tools",
    "plan": "no_plan",
    "context": "roomy",
    "act": "once",
    "judge": "trust",
    "decide": "stop",
}


@tool
def dump() -> str:
    """Print a lot."""
    return "x" * 5000


def test_fixed_stages_cost_no_call_to_choose(load):
    ctx = Scripted(in_turn("Answer: 4"), [dump])
    assert load("staged", ctx, [Example("1 + 2", "3")], SETTINGS=PLAIN).solve("2 + 2") == "4"
    assert last(ctx.requests[0]) == "## Problem\n2 + 2" and not ctx.requests[0].tools


def test_the_model_chooses_the_open_stages_for_each_item(load):
    easy = ["no idea", "Answer: 4"]
    choice = "plan: outline\n**judge**: `review`\nprompt: unheard_of\nact: vote"
    hard = [choice, "1. Carry", "Answer: 90", "Too low.\nVerdict: fail", "Answer: 100", "Verdict: fail"]
    harness = load("staged", ctx := Scripted(in_turn(*easy, *hard)), [Example("1 + 2", "3")])
    assert [harness.solve("2 + 2"), harness.solve("55 + 45")] == ["4", "100"]
    chosen = [(s["prompt"], s["plan"], s["act"], s["judge"]) for s in ctx.logged("stages")]
    assert chosen == [("direct", "no_plan", "once", "trust"), ("direct", "outline", "once", "review")]
    assert all(part in last(ctx.requests[-2]) for part in ("1 + 2 -> 3", "1. Carry", "Too low."))


def test_the_act_stage_can_be_swapped_for_a_vote(load):
    ctx = Scripted(in_turn("Answer: 5", "Answer: 4", "Answer: 4"))
    assert load("staged", ctx, SETTINGS=PLAIN | {"act": "vote"}).solve("2 + 2") == "4"


def test_a_tight_context_clips_tool_results(load):
    ctx = Scripted(in_turn(use("dump"), "Answer: 4"), [dump])
    load("staged", ctx, SETTINGS=PLAIN | {"tools": "all_tools", "context": "tight"}).solve("2 + 2")
    assert "Middle cut" in last(ctx.requests[1])
