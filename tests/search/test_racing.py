import random

import pytest

from meta_harness.archive.item_orders import read_order
from meta_harness.archive.reader import Archive
from meta_harness.archive.score_table import ScoreTable
from meta_harness.archive.view import Restricted
from tests.support.lab import asking, drafting, harness_source, knows_when_told, with_proposer
from tests.support.provider import Say

DRAFTS = {"dearer": asking("with many more words than before"), "cheaper": "return 'green'"}


def race(lab, task, start, drafts, model=knows_when_told, **settings):
    sources = {name: harness_source(solve) for name, solve in drafts.items()}
    lab.provider.script = with_proposer(drafting(lambda n: sources), model)
    settings = {"race": True} | settings
    return lab.optimize(
        task, start, "stop.perfect=false", iterations=1, controls=False, winner={"finalists": 1}, **settings
    )


def test_a_loser_is_stopped_unranked_and_a_cheaper_weak_one_runs_on(lab):
    task, start = lab.task(search=96, heldout=0), lab.harness("careful", asking("carefully"))

    sweep = race(lab, task, start, DRAFTS)

    cheaper, dearer = lab.json("list", sweep.path)[1:]
    assert (dearer["status"], dearer["score"], dearer["lost"]["rival"]) == ("stopped", None, "0000-careful")
    assert dearer["lost"]["difference"]["gain"] < 0 and dearer["items"] <= 16
    assert sum("many more" in seen.prompt for seen in lab.provider.seen if not seen.body.get("tools")) <= 24
    assert cheaper["status"] == "scored" and cheaper["id"] in sweep.result.frontier
    assert lab.json("reproduce", sweep.path)["reproduced"]
    assert race(lab, task, start, DRAFTS, race=False).candidates.status.tolist() == ["scored"] * 3


@pytest.mark.parametrize(("prefix", "near"), [("", "scored"), ("self.ctx.model('Hello'); ", "stopped")])
def test_a_candidate_that_costs_nothing_is_stopped_only_when_it_is_surely_worse(lab, prefix, near):
    def wrong_on_every(step):
        answer = f"['red', 'green', 'blue'][n % 3] if n % {step} else 'none'"
        return f"{prefix}n = int(problem.split()[-1][:-1]); return {answer}"

    task, start = lab.task(search=96, heldout=0), lab.harness("rule", wrong_on_every(9973))

    sweep = race(lab, task, start, {"far": wrong_on_every(2), "near": wrong_on_every(48)})

    assert sweep.candidates.status.tolist() == ["scored", "stopped", near]


def test_by_default_a_near_loser_is_stopped_only_where_scoring_is_dear(lab):
    def model(seen):
        is_missed = "more" in seen.prompt and int(seen.last.split()[-1][:-1]) % 32 == 0
        return "no" if is_missed else knows_when_told(seen)

    task, start = lab.task(search=96, heldout=0), lab.harness("careful", asking("carefully"))
    drafts = {"near": asking("more carefully"), "hopeless": DRAFTS["dearer"]}
    high_price = {"model.price.input": 900, "model.price.output": 900, "budget.usd": 999}

    cheap = race(lab, task, start, drafts, model, race="auto")
    dear = race(lab, task, start, drafts, model, race="auto", **high_price)

    statuses = [dict(zip(s.candidates.name, s.candidates.status, strict=True)) for s in (cheap, dear)]
    assert [(s["near"], s["hopeless"]) for s in statuses] == [("scored", "stopped"), ("stopped", "stopped")]


def test_a_stopped_candidates_order_is_kept_in_private_and_reproduces(lab):
    task = lab.task(search=48, heldout=0)
    starts = [lab.harness("relay"), lab.harness("careful", asking("carefully"))]

    sweep = race(lab, task, starts, {"dearer": DRAFTS["dearer"]})

    archive = Archive(sweep.path)
    stopped = archive.find("dearer")
    order = read_order(archive, stopped)
    items = archive.tasks[0].splits["search"]
    assert {items[number].target for number in order[3:16]} == {"green", "blue"}
    assert (stopped.status, stopped.items) == ("stopped", 8)
    assert set(order[:8]) <= ScoreTable.on(archive, stopped, "search").rows.keys()
    assert not any("order" in name for name in Restricted(sweep.path).files())
    assert lab.json("reproduce", sweep.path)["reproduced"]


def test_the_order_of_replies_and_the_concurrency_change_nothing(lab):
    def model(seen):
        right = random.Random(seen.prompt).random() < (0.6 if "more" in seen.prompt else 0.8)
        return Say(knows_when_told(seen) if right else "no", delay=random.random() / 30)

    task, start = lab.task(search=96, heldout=0), lab.harness("careful", asking("carefully"))
    drafts = {"a": asking("more carefully"), "b": asking("still more carefully")}

    first, second = (
        race(lab, task, start, drafts, model, **{"model.concurrency": concurrency}).candidates
        for concurrency in (4, 64)
    )

    assert "stopped" in first.status.tolist()
    assert first.to_json() == second.to_json()


def test_a_slow_item_does_not_hold_up_a_candidate_that_is_doing_well(lab):
    def model(seen):
        asked.append("carefully" in seen.prompt)
        return Say(knows_when_told(seen), delay=4 * (asked[-1] and sum(asked) == 5))

    asked = []

    race(
        lab,
        lab.task(search=48, heldout=0),
        lab.harness("relay"),
        {"good": asking("carefully")},
        model,
        proposals=1,
    )

    answered = [seen for seen in lab.provider.answered if not seen.body.get("tools")]
    slow = [seen for seen in lab.provider.seen if not seen.body.get("tools")][48 + 4]
    assert answered.index(slow) > 48 + 24
