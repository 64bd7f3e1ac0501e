from meta_harness.runtime.context import Example
from tests.blocks.scripted import Scripted, in_turn, last, text_of

SOLVED = [Example(r"Evaluate \binom{5}{2}", "Choose two: 10"), Example("Area of a circle", "Use pi")]


def test_bm25_retrieval_shows_worked_solutions_from_the_corpus(load):
    ctx = Scripted(in_turn(r"So it is $\boxed{15}$."), corpus=tuple(SOLVED))
    harness = load("bm25_retrieval", ctx, [Example(r"Compute \binom{6}{1}", "a train row")])
    assert harness.solve(r"Compute \binom{6}{2}") == "15"
    assert "Choose two: 10" in last(ctx.requests[0])
    assert "Use pi" not in last(ctx.requests[0]) and "a train row" not in last(ctx.requests[0])


def test_bm25_retrieval_uses_every_batch_of_train_rows_without_a_corpus(load):
    harness = load("bm25_retrieval", ctx := Scripted(in_turn("Answer: 1")), SOLVED[:1])
    harness.learn([SOLVED[1], Example("A circle with no target", None)])
    harness.solve("Evaluate this circle")
    assert "Choose two" in last(ctx.requests[0]) and "Use pi" in last(ctx.requests[0])


def test_majority_vote_counts_answers_and_not_reasoning_or_silence(load):
    ctx = Scripted(in_turn("", "", "Answer: 3", "One way.\nAnswer: 4", r"Another: \boxed{4}"))
    assert load("majority_vote", ctx).solve("2 + 2") == "4"
    assert [request.temperature for request in ctx.requests] == [0.7] * 5


def test_self_refine_revises_in_one_conversation_until_it_passes(load):
    ctx = Scripted(in_turn("Answer: 5", "Carry slipped.\nVerdict: fail", "Answer: 4", "Verdict: pass"))
    assert load("self_refine", ctx).solve("2 + 2") == "4"
    assert "Answer: 5" in text_of(ctx.requests[2]) and "Carry slipped" in text_of(ctx.requests[2])


def test_self_refine_keeps_its_answer_when_revisions_give_none(load):
    ctx = Scripted(in_turn("Answer: 5", "Verdict: fail", "Hmm.", "Verdict: fail", ""))
    assert load("self_refine", ctx).solve("2 + 2") == "5"


def test_reflexion_starts_afresh_with_only_its_lessons(load):
    failures = ["Answer: 5", "Verdict: fail", "Count slowly.", "Answer: 6", "Verdict: fail", "Use fingers."]
    ctx = Scripted(in_turn(*failures, "Answer: 4"))
    assert load("reflexion", ctx).solve("2 + 2") == "4"
    assert "1. Count slowly.\n2. Use fingers." in last(ctx.requests[-1])
    assert "Answer: 5" not in text_of(ctx.requests[-1]) and "Answer: 6" not in text_of(ctx.requests[-1])


def test_reflexion_stops_once_its_check_passes(load):
    assert load("reflexion", Scripted(in_turn("Answer: 4", "Verdict: pass"))).solve("2 + 2") == "4"
