"""Lead checks and the choice of the winner. Most scores here are written straight into the traces."""

import asyncio
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from meta_harness.archive.reader import Archive
from meta_harness.archive.view import Restricted
from meta_harness.evaluation.judging_costs import JudgingCosts
from meta_harness.records.errors import CapReached, Outage
from meta_harness.search.leads import LeadChecker
from meta_harness.verdict import conclusion, finalists, reserve
from tests.archive.written_sweep import add_scored, open_sweep, task, write_scores
from tests.support.lab import asking, drafting, harness_source, with_proposer

SIZE = 40


def solving(count, start=0):
    return [float(start <= item < start + count) for item in range(SIZE)]


class Scene:
    """A sweep in which a run on a hidden split writes the scores that the test has laid down for it."""

    def __init__(self, sweep):
        self.sweep, self.hidden, self.runs, self.said = sweep, {}, [], []
        self.session = SimpleNamespace(
            archive=sweep,
            settings=sweep.manifest.settings,
            progress=SimpleNamespace(say=self.said.append),
            ledger=SimpleNamespace(spent={}),
            judging=JudgingCosts(sweep),
            spending=lambda *limits: nullcontext(),
        )

    def add(self, name, search, select, second_trial=None, tokens=100):
        add_scored(self.sweep, name, search, tokens_per_item=tokens)
        self.hidden[name] = [select, second_trial or select]

    async def run_stage(self, session, candidates, stage):
        for candidate in candidates:
            await asyncio.sleep(0)
            self.runs.append((candidate.name, stage.name, len(stage.trials)))
            self.said.append(f"running {candidate.name} on {stage.name}")
            for trial in stage.trials:
                write_scores(
                    self.sweep, candidate.name, stage.name, self.hidden[candidate.name][trial], trial=trial
                )

    def check(self, *names, at_once=1):
        async def run():
            checker, candidates = LeadChecker(self.session), list(map(self.sweep.find, names))
            await asyncio.gather(*(checker.check(candidates) for _ in range(at_once)))

        asyncio.run(run())
        return {c.name: c.lead for c in self.sweep.candidates() if c.lead}

    def conclude(self):
        return asyncio.run(conclusion.conclude(self.session, "iterations=1"))


@pytest.fixture
def scene(tmp_path, request, monkeypatch):
    """Scoring is free here, so it counts as cheap with `race=auto`."""

    def create(race=True, select=SIZE, **settings):
        tasks = [task(search=SIZE, select=select, heldout=SIZE)]
        sweep = open_sweep(tmp_path / "sweep", tasks, race=race, controls=False, **settings).thing
        request.addfinalizer(sweep.close)
        made = Scene(sweep)
        for module in (finalists, conclusion):
            monkeypatch.setattr(module, "run_stage", made.run_stage)
        monkeypatch.setattr(reserve, "for_heldout", lambda *arguments: None)
        made.add("base", solving(20), solving(20))
        return made

    return create


def test_a_lead_that_only_fits_the_search_items_is_lost_and_blocks_nobody(scene):
    sweep = scene()
    sweep.add("fitted", solving(36), solving(20))
    sweep.add("better", solving(26), solving(26))
    sweep.add("behind", solving(25), solving(40))

    assert sweep.check("fitted", "better", "behind") == {"fitted": "lost", "better": "held"}
    assert sweep.sweep.leader().name == "better"
    assert [name for name, *_ in sweep.runs] == ["fitted", "base", "better"]


def test_checking_again_or_several_times_at_once_runs_and_says_nothing_more(scene):
    sweep = scene(race="auto")
    sweep.add("better", solving(30), solving(30))
    sweep.add("close", solving(29), solving(15))

    assert sweep.check("better", "close", at_once=3) == {"better": "held"}
    said = list(sweep.said)
    assert len(sweep.runs) == 3 and said.count("The lead of 0001-better held on the select items.") == 1
    assert sweep.check("better", "close") == {"better": "held"} and sweep.said == said


def test_a_small_gain_that_select_does_not_contradict_holds(scene):
    sweep = scene()
    sweep.add("better", solving(23, start=6), solving(19, start=6))
    assert sweep.check("better") == {"better": "held"}


@pytest.mark.parametrize(("race", "leader"), [("auto", "close"), (True, "lucky")])
def test_where_scoring_is_cheap_a_close_contender_can_take_the_lead(scene, race, leader):
    sweep = scene(race=race)
    sweep.add("lucky", solving(30), solving(25))
    sweep.check("lucky")
    sweep.add("close", solving(29), solving(36))
    sweep.add("far", solving(10), solving(40))

    assert sweep.check("close", "far")[leader] == "held"
    assert sweep.sweep.leader().name == leader


@pytest.mark.parametrize(
    ("race", "temperature", "lead"), [("auto", 1, "lost"), ("auto", 0, "held"), (True, 1, "held")]
)
def test_a_close_check_gets_a_second_trial_where_that_is_cheap_and_may_differ(scene, race, temperature, lead):
    sweep = scene(race=race, temperature=temperature)
    sweep.add("noisy", solving(21), solving(21), second_trial=solving(10))
    assert sweep.check("noisy") == {"noisy": lead}


def test_without_select_items_nothing_is_checked(scene):
    sweep = scene(select=0)
    sweep.add("better", solving(30), [])
    assert sweep.check("better") == {} and not sweep.runs


def test_an_outage_on_select_does_not_quote_the_item(scene, monkeypatch):
    async def fail(*arguments):
        raise Outage("select-007: the scorer choked on 'a hidden row'")

    sweep = scene()
    sweep.add("better", solving(30), solving(30))
    monkeypatch.setattr(finalists, "run_stage", fail)

    with pytest.raises(Outage, match="0001-better") as raised:
        sweep.check("better")
    assert "hidden row" not in str(raised.value) and not sweep.sweep.find("better").lead


def test_every_leader_is_a_finalist(scene):
    sweep = scene(winner={"finalists": 1})
    for name, search, select in (("early", 24, 34), ("fitted", 39, 22)):
        sweep.add(name, solving(search), solving(select))
        sweep.check(name)

    assert sweep.conclude().winner == "0001-early"
    assert set(sweep.sweep.pick().finalists) == {"0000-base", "0001-early", "0002-fitted"}


def test_a_lost_lead_does_not_win_when_the_budget_ends_the_comparison(scene, monkeypatch):
    async def no_room(*arguments):
        raise CapReached("budget.usd=1")

    sweep = scene()
    sweep.add("fitted", solving(39), solving(20))
    sweep.add("better", solving(26), solving(26))
    sweep.add("unchecked", solving(25), solving(25))
    sweep.check("fitted", "better")
    monkeypatch.setattr(finalists, "run_stage", no_room)

    assert sweep.conclude().winner == "0002-better"


@pytest.mark.parametrize(
    ("select", "tokens", "winner"), [(30, 200, "lean"), (30, 500, "heavy"), (22, 200, "heavy")]
)
def test_a_much_cheaper_finalist_wins_if_select_cannot_tell_it_apart(scene, select, tokens, winner):
    sweep = scene()
    sweep.add("lean", solving(29), solving(select, start=2), tokens=tokens)
    sweep.add("heavy", solving(30), solving(31), tokens=600)

    result = sweep.conclude()

    assert result.winner.endswith(winner)
    preferred = "0001-lean was preferred to 0002-heavy, because it uses 33% of the tokens"
    assert any(preferred in note for note in result.notes) == (winner == "lean")


def test_a_small_select_split_does_not_hand_the_win_to_a_cheap_finalist_that_is_far_behind(scene):
    sweep = scene(select=24)
    sweep.add("lean", solving(22), solving(22, start=2), tokens=200)
    sweep.add("heavy", solving(30), solving(23), tokens=600)
    assert sweep.conclude().winner == "0002-heavy"


@pytest.mark.parametrize(
    ("search", "select", "winner"),
    [(26, 27, "steady"), (40, 27, "steady"), (23, 27, "lucky"), (40, 23, "lucky")],
)
def test_a_lead_on_search_outweighs_only_a_small_loss_on_select(scene, search, select, winner):
    sweep = scene()
    sweep.add("lucky", solving(22), solving(28, start=12))
    sweep.add("steady", solving(search), solving(select))

    result = sweep.conclude()

    assert result.winner.endswith(winner)
    said = (
        "0002-steady was preferred to 0001-lucky, because it is ahead on the search and select items together"
    )
    assert any(said in note for note in result.notes) == (winner == "steady")


@pytest.mark.parametrize("select", [28, 27])
def test_a_dear_finalist_that_is_only_ahead_on_search_loses_to_a_much_cheaper_one(scene, select):
    sweep = scene()
    sweep.add("lean", solving(28), solving(28))
    sweep.add("fitted", solving(40), solving(select), tokens=600)
    assert sweep.conclude().winner == "0001-lean"


@pytest.mark.parametrize(("search", "select"), [(30, 21), (25, 18)])
def test_the_baseline_is_not_preferred_for_its_cost(scene, search, select):
    sweep = scene()
    sweep.add("heavy", solving(search), solving(select, start=19), tokens=600)
    assert sweep.conclude().winner == "0001-heavy"


def test_the_verdict_is_said_before_the_rest_of_the_frontier_runs(scene):
    sweep = scene(winner={"finalists": 1})
    sweep.add("strong", solving(38), solving(38))
    sweep.add("cheap", solving(10), solving(10), tokens=5)

    result = sweep.conclude()

    assert sweep.said[-2:] == [f"The verdict is in: better. {result.summary}", "running cheap on heldout"]


def test_a_proposer_learns_only_that_a_fitted_lead_was_lost(lab):
    fitted = "n = int(problem.split()[-1][:-1]); return ['red', 'green', 'blue'][n % 3] if n < 9000 else 'no'"
    drafts = {1: {"fitted": harness_source(fitted)}, 2: {"careful": harness_source(asking("carefully"))}}
    lab.provider.script = with_proposer(drafting(drafts.get))

    sweep = lab.optimize(lab.task(select=9), lab.harness("relay"), iterations=2, controls=False)

    assert [c.lead for c in Archive(sweep.path).candidates()] == [None, "lost", "held"]
    assert sweep.result.winner == "0002-careful"
    told = "".join(seen.prompt for seen in lab.provider.seen if seen.body.get("tools"))
    view = Restricted(sweep.path)
    told += "".join(view.path(name).read_text() for name in view.files())
    assert '"lead": "lost"' in told and "object 900" not in told and "select-0" not in told
    assert lab.json("reproduce", sweep.path)["reproduced"]
