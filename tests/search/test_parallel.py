"""Several iterations in flight: what each sees, when drafts are scored, and what an interruption costs."""

import asyncio
import re

import pytest
from hydra.core.config_store import ConfigStore

from meta_harness import InputError, resume
from meta_harness.archive.reader import Archive
from meta_harness.evaluation.plan import make_plan
from meta_harness.models.ledger import Ledger
from meta_harness.records.calls import Spend
from meta_harness.records.candidate import Proposal
from meta_harness.records.errors import MetaHarnessError
from meta_harness.records.events import Logged
from meta_harness.settings.composing import compose
from meta_harness.tasks.loading import load_task
from meta_harness.verdict.reserve import SEARCH_TIME
from tests.support.lab import asking, drafting, harness_source, with_proposer
from tests.support.provider import Refuse

QUICK = ("controls=false", "winner.finalists=1")


def draft(name):
    return Proposal(
        name, {"harness.py": harness_source(asking(f"carefully {name}")).encode()}, f"Try {name}."
    )


class Scripted:
    """A proposer whose work is the coroutine function that a test gives it."""

    script = None

    def __init__(self, settings): ...

    def check(self, starting): ...

    async def propose(self, assignment):
        async with asyncio.timeout(60):
            await Scripted.script(assignment)


@pytest.fixture
def run(lab, monkeypatch):
    ConfigStore.instance().store("scripted", {"_target_": f"{__name__}.Scripted"}, group="proposer")

    def run(script, *settings):
        monkeypatch.setattr(Scripted, "script", script)
        task = lab.task(search=3, heldout=0)
        return lab.optimize(task, lab.harness("relay"), "proposer=scripted", *QUICK, *settings, out="sweep")

    return run


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


def is_scored(assignment, name):
    return any(c.name == name and c.status == "scored" for c in assignment.archive.candidates())


def test_a_slow_iteration_holds_up_no_other_and_none_sees_what_is_in_flight(run):
    seen, news, working = {}, {}, set()

    async def script(assignment):
        number = assignment.iteration
        working.add(number)
        assert len(working) <= 2
        seen[number] = {path.name for path in assignment.workspace.view.glob("*/0*")}
        assignment.hand_in(draft(f"d{number}"))
        (assignment.workspace.notes / f"{number}.py").write_text("pass")
        await until(lambda: is_scored(assignment, "d4" if number == 1 else f"d{number}"))
        news[number] = assignment.news()
        working.remove(number)

    sweep = run(script, "proposer.parallel=2", "iterations=4", "proposals=1")

    archive = Archive(sweep.path)
    assert sweep.candidates.status.tolist() == ["scored"] * 5
    assert seen[2] == {"0000-relay"} and "0002-d2" in seen[4]
    assert not any("0001-d1" in names for names in seen.values())
    assert all(set(archive.iteration_start(number).seen) == names for number, names in seen.items())
    assert "Iteration 1 has handed in 0001-d1. Try d1." in archive.iteration_start(4).others
    assert archive.iteration_start(1).focus not in ("", archive.iteration_start(2).focus)
    assert "0003-d3. Try d3." in news[1] and "d1" not in news[1]
    assert set(archive.proposer_notes()) == {"notes.md", "1.py", "2.py", "3.py", "4.py"}


def test_handing_in_is_repeatable_and_limited_to_the_number_of_proposals(run):
    async def script(assignment):
        assert assignment.hand_in(draft("a")).id == assignment.hand_in(draft("a")).id
        with pytest.raises(InputError, match="cannot change"):
            assignment.hand_in(Proposal("a", draft("b").files))
        assignment.hand_in(draft("b"))
        with pytest.raises(InputError, match="already handed in its 2 drafts"):
            assignment.hand_in(draft("c"))
        (left_over := assignment.workspace.drafts / "d").mkdir()
        (left_over / "harness.py").write_bytes(draft("d").files["harness.py"])

    assert run(script, "iterations=1").candidates.name.tolist() == ["relay", "a", "b"]


def test_when_one_iteration_fails_the_others_finish_and_a_resume_gives_it_the_same_view(run, lab):
    views = []

    async def script(assignment):
        if assignment.iteration == 2:
            await until(lambda: views)
            await asyncio.sleep(0.05)
            assignment.hand_in(draft("second"))
            return
        assignment.recorder.write(Logged(name="begun", data={}))
        views.append([assignment.brief, *(c.id for c in assignment.ranked)])
        assignment.hand_in(draft("early"))
        if len(views) == 1:
            raise MetaHarnessError("It broke.")
        assignment.hand_in(draft("late"))

    with pytest.raises(MetaHarnessError, match="It broke"):
        run(script, "proposer.parallel=2", "iterations=2")
    assert [c.status for c in Archive("sweep").candidates()] == ["scored"] * 3

    sweep = resume("sweep")
    assert views[0] == views[1]
    assert sweep.candidates[["name", "iteration"]].values.tolist()[1:] == [
        ["early", 1],
        ["second", 2],
        ["late", 1],
    ]
    assert lab.json("reproduce", "sweep")["reproduced"]


def test_a_cap_holds_with_four_in_flight_and_leaves_the_whole_verdict(lab):
    drafts = drafting(lambda n: {f"try-{n}": harness_source(asking(f"carefully {n}"))})
    lab.provider.script, lab.provider.latency = with_proposer(drafts), 0.02

    sweep = lab.optimize(
        lab.task(heldout=30), lab.harness("relay"), "budget.calls=220", "proposer.parallel=4", proposals=1
    )

    result = sweep.result
    assert (result.verdict, result.items, result.ended_by) == ("better", 30, "budget.calls=220")
    assert sum(result.spent.values(), Spend()).calls == len(lab.provider.seen) <= 220
    assert len(sweep.candidates) > 4 and set(sweep.candidates.status) == {"scored"}
    assert Archive(sweep.path).iteration_start(4).seen == ("0000-relay",)


def test_by_default_a_proposer_that_does_not_work_is_found_out_by_one_iteration(lab):
    lab.provider.script = with_proposer(lambda seen: Refuse(401))

    assert "4 at once" in lab.cli("run", lab.task(), "--harness", lab.harness("relay"), status=1).stderr

    assert sum("opus" in seen.body["model"] for seen in lab.provider.seen) == 1


@pytest.mark.parametrize(
    ("settings", "parallel"),
    [
        ({"budget.usd": 50}, 4),
        ({"budget.usd": 3.5}, 2),
        ({"iterations": 7}, 1),
        ({"stop.target": 0.9}, 1),
        ({"proposer": "knobs"}, 1),
        ({"model": "local"}, 1),
        ({"iterations": 7, "proposer.parallel": 6}, 6),
    ],
)
def test_the_plan_runs_iterations_at_once_where_several_generations_remain(settings, parallel):
    assert make_plan(compose(settings), [load_task("tickets")], starting=1).parallel == parallel


def test_an_external_proposer_cannot_run_in_parallel():
    with pytest.raises(InputError, match=re.escape("Remove proposer.parallel")):
        compose({"proposer": "external", "proposer.parallel": 2})


def test_no_iteration_begins_that_the_time_left_cannot_cover(run, monkeypatch):
    begun = []

    async def script(assignment):
        begun.append(assignment.iteration)
        await asyncio.sleep(0.2)
        monkeypatch.setattr(Ledger, "elapsed", lambda ledger: 3000 * SEARCH_TIME - 0.1)

    assert run(script, "budget.seconds=3000").result.ended_by == "budget.seconds=3000"
    assert begun == [1]
