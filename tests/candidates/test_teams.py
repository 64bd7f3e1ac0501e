import pytest

from meta_harness.blocks.teams import fan_out, pipeline, reviewed
from tests.blocks.scripted import Scripted, in_turn, last


def test_a_pipeline_hands_each_member_the_work_of_the_one_before(load):
    ctx = Scripted(in_turn("the analysis", "the solution", "Answer: 4"))
    assert load("team_pipeline", ctx).solve("2 + 2") == "4"
    _, solver, editor = map(last, ctx.requests)
    assert "the analysis" in solver
    assert "2 + 2" in editor and "the solution" in editor and "the analysis" not in editor


def test_fan_out_merges_independent_reports_in_a_fixed_order(load):
    ctx = Scripted(lambda request: "Answer: 4" if "## Reports" in last(request) else request.system[-12:])
    assert load("team_fan_out", ctx).solve("2 + 2") == "4"
    *solvers, merger = map(last, ctx.requests)
    assert solvers == ["2 + 2"] * 3
    assert merger.endswith("1. irect route.\n2. ach in turn.\n3. one is left.")


@pytest.mark.parametrize(
    ("routing", "role"), [("The mathematician.", "work exactly"), ("Eh?", "direct route")]
)
def test_an_expert_pool_runs_only_the_chosen_expert(load, routing, role):
    ctx = Scripted(in_turn(routing, "Answer: 4"))
    assert load("team_expert_pool", ctx).solve("2 + 2") == "4"
    assert role in ctx.requests[1].system


def test_a_producer_revises_until_the_reviewer_passes_it(load):
    ctx = Scripted(in_turn("Answer: 5", "Too high.\nVerdict: fail", "Answer: 4", "Verdict: pass"))
    assert load("team_producer_reviewer", ctx).solve("2 + 2") == "4"
    assert "Too high." in last(ctx.requests[2])


def test_a_supervisor_hands_out_jobs_by_what_the_reports_say(load):
    ctx = Scripted(
        in_turn("@solver: add\n@nobody: rest", "four", "- @checker: is it four?", "yes", "Answer: 4")
    )
    assert load("team_supervisor", ctx).solve("2 + 2") == "4"
    _, solver, reports, checker, closing = map(last, ctx.requests)
    assert solver.endswith("add") and checker.endswith("is it four?")
    assert "solver reports: four" in reports and "no member named nobody" in reports
    assert "Answer now" in closing


def test_a_hierarchy_passes_jobs_down_and_only_conclusions_up(load):
    ctx = Scripted(in_turn("@research_lead: look", "@finder: dig", "raw detail", "Answer: gist", "Answer: 4"))
    assert load("team_hierarchy", ctx).solve("2 + 2") == "4"
    assert "2 + 2" in last(ctx.requests[2]) and last(ctx.requests[2]).endswith("dig")
    assert "gist" in last(ctx.requests[-1]) and "raw detail" not in last(ctx.requests[-1])


def test_a_team_can_be_a_member_of_another():
    ctx = Scripted(in_turn())
    panel = fan_out(ctx, [lambda _: "left", pipeline(lambda _: "right", str.upper)], merger=str)
    work = reviewed(panel, lambda _: "Verdict: pass")("go")
    assert "1. left" in work and "RIGHT" in work
