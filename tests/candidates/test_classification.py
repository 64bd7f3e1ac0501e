from dataclasses import replace

import pytest

from meta_harness.runtime.context import Example
from tests.blocks.scripted import Scripted, in_turn, last

LABELS = ("billing", "delivery", "tech")
TRAIN = [
    Example("router drops wifi", "tech"),
    Example("parcel is late", "delivery"),
    Example("charged twice for camera", "billing"),
    Example("camera will not start", "tech"),
    Example("refund my invoice", "billing"),
    Example("courier lost box", "delivery"),
    Example("app crashes", "tech"),
    Example("card declined", "billing"),
]
PROBLEM = "charged twice this month"


def shots(request):
    contents = [message.content for message in request.messages[:-1]]
    return list(zip(contents[::2], contents[1::2], strict=True))


def test_nearest_examples_puts_the_closest_next_to_the_problem(load):
    ctx = Scripted(in_turn("That is Billing."), labels=LABELS)
    assert load("nearest_examples", ctx, TRAIN).solve(PROBLEM) == "billing"
    assert len(shots(ctx.requests[0])) == 4
    assert shots(ctx.requests[0])[-1] == ("charged twice for camera", "billing")


def test_label_primer_covers_the_labels_and_ends_on_a_contrastive_pair(load):
    ctx = Scripted(in_turn("billing"), labels=LABELS)
    load("label_primer", ctx, TRAIN, PAIRS=1).solve(PROBLEM)
    *primer, rival, closest = shots(ctx.requests[0])
    assert "billing, delivery, tech" in ctx.requests[0].system
    assert sorted(label for _, label in primer) == list(LABELS)
    assert (rival, closest) == (("camera will not start", "tech"), ("charged twice for camera", "billing"))


@pytest.mark.parametrize(
    ("review", "answer"),
    [
        ("Verdict: fail\nAnswer: billing", "billing"),
        ("Verdict: pass", "tech"),
        ("Verdict: fail", "tech"),
        ("Answer: delivery delivery", "tech"),
    ],
)
def test_draft_verify_keeps_the_draft_unless_it_is_clearly_corrected(load, review, answer):
    ctx = Scripted(in_turn("tech", review), labels=LABELS)
    assert load("draft_verify", ctx, TRAIN).solve(PROBLEM) == answer
    agreeing, differing = last(ctx.requests[1]).split("## Examples that differ")
    assert "-> tech" in agreeing and "-> billing" not in agreeing
    assert "1. charged twice for camera -> billing" in differing and "-> tech" not in differing


def test_playbook_adds_lessons_from_online_mistakes_only(load):
    ctx = Scripted(
        in_turn("Lesson: Money is billing.", "Lesson: Money is billing.\nLesson: Boxes move.", "tech")
    )
    harness = load("playbook", ctx)
    harness.learn([replace(TRAIN[0], answer="tech", score=1), replace(TRAIN[2], answer="tech", score=0)])
    harness.learn([replace(TRAIN[3], answer="tech", score=1)])
    harness.learn([replace(TRAIN[1], answer="tech", score=0)])
    harness.solve(PROBLEM)
    assert "charged twice" in last(ctx.requests[0]) and "router" not in last(ctx.requests[0])
    assert ctx.requests[2].system.endswith("1. Money is billing.\n2. Boxes move.")


def test_playbook_finds_its_own_mistakes_offline_without_seeing_their_targets(load):
    ctx = Scripted(lambda request: "Lesson: Think." if "## Mistakes" in last(request) else "tech")
    harness = load("playbook", ctx, TRAIN, BATCH=4)
    assert harness.lessons == ["Think."]
    assert not any(last(request) in dict(shots(request)) for request in ctx.requests)
    assert len(harness.examples.nearest(PROBLEM)) == len(TRAIN)


def test_linear_svm_classifies_without_the_model(load):
    ctx = Scripted(lambda request: "unused", labels=LABELS)
    harness = load("linear_svm", ctx, TRAIN)
    assert [harness.solve(example.input) for example in TRAIN] == [example.target for example in TRAIN]
    assert load("linear_svm", ctx, TRAIN[:1]).solve(PROBLEM) == TRAIN[0].target
    assert not ctx.requests


@pytest.mark.parametrize("name", ["nearest_examples", "label_primer", "draft_verify", "playbook"])
def test_a_classifier_answers_before_it_has_learned(load, name):
    assert load(name, Scripted(lambda request: "tech", labels=LABELS)).solve(PROBLEM) == "tech"
