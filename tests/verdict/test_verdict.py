"""The pick, the held-out result, and the controls."""

import json
import random
import re

import pytest

from meta_harness import InputError, MetaHarnessError, Sweep, resume
from tests.support.lab import asking, colour_of, drafting, harness_source, knows_when_told, with_proposer

QUICK = {"controls": False, "winner": {"finalists": 1}}
"""For tests that are about neither the controls nor the choice among finalists."""


def run(lab, task, drafts, *overrides, model=knows_when_told, start=None, **options):
    sources = {name: harness_source(solve) for name, solve in drafts.items()}
    lab.provider.script = with_proposer(drafting(lambda n: sources), model)
    return lab.optimize(
        task, start or lab.harness("relay"), *overrides, iterations=1, proposals=len(drafts), **options
    )


def controls(sweep):
    return {control.name: control for control in sweep.result.controls}


def test_the_pick_is_on_disk_before_heldout_is_opened(lab):
    def model(seen):
        if "object 120" in seen.prompt:
            picks.append(json.loads((lab.folder / "sweep/private/picks/001.json").read_text())["winner"])
        return knows_when_told(seen)

    picks = []

    result = run(lab, lab.task(), {"careful": asking("carefully")}, model=model, out="sweep").result

    assert picks == ["0001-careful"] * 24
    assert (result.gain, result.gap, result.verdict) == (pytest.approx(2 / 3), 0, "better")
    assert len(re.findall(r"\.(?: |$)", result.summary)) == 2
    assert set(result.heldout) == {"0000-relay", "0001-careful"}


def test_select_catches_a_candidate_that_only_knows_the_search_items(lab):
    by_number = (
        "n = int(problem.split()[-1][:-1])\nreturn ['red', 'green', 'blue'][n % 3] if n < 7000 else 'no'"
    )

    sweep = run(
        lab, lab.task(select=9), {"honest": asking("carefully"), "overfit": by_number}, controls=False
    )

    assert sweep.candidates.score.tolist()[1:] == [1, 1]
    assert sweep.result.winner == "0001-honest"
    assert sweep.result.heldout["0002-overfit"].score == 0


def test_without_select_a_lucky_finalist_is_found_out_by_fresh_trials(lab):
    asked = set()

    def model(seen):
        first_time = seen.prompt not in asked
        asked.add(seen.prompt)
        return (
            colour_of(seen.prompt[-5:-1]) if "luck" in seen.prompt and first_time else knows_when_told(seen)
        )

    sweep = run(
        lab,
        lab.task(heldout=0),
        {"lucky": asking("luck"), "sound": asking("carefully")},
        model=model,
        controls=False,
    )

    assert sweep.candidates.score.tolist()[1:] == [1, 1]
    assert sweep.result.winner == "0002-sound"


def test_with_no_heldout_there_is_no_evidence(lab):
    result = run(lab, lab.task(search=30, heldout=0), {"careful": asking("carefully")}).result

    assert result.interval[0] > 0
    assert (result.verdict, result.exploratory, result.split) == ("no evidence", True, "search")


def test_a_gain_is_positive_when_minimising(lab):
    files = {"s.py": "def score(answer, item): return float(answer != item.target)"}
    task = lab.task(extra="scorer: s.py:score\ndirection: minimize\nworst: 1", files=files)

    result = run(lab, task, {"careful": asking("carefully")}, controls=False).result

    assert (result.winner, result.verdict, result.gain) == ("0001-careful", "better", pytest.approx(2 / 3))


def test_a_candidate_that_memorises_is_flagged_and_cannot_win(lab):
    rows = Sweep(lab.evaluate("tickets", lab.harness("silent", "return ''")).path).items
    cheat = f"return {dict(zip(rows.input, rows.target, strict=True))}.get(problem, '')"

    sweep = run(lab, "tickets", {"cheat": cheat}, controls=False, start=lab.folder / "harnesses/silent")

    flagged = sweep.candidates.iloc[1]
    assert flagged.status == "flagged" and "harness.py" in flagged.reason
    assert (sweep.result.winner, sweep.result.verdict, sweep.result.interval) == (
        "0000-silent",
        "no evidence",
        (0, 0),
    )


def test_the_winner_keeps_to_a_ceiling_on_tokens(lab):
    drafts = {"wordy": asking("carefully " * 50)}

    assert (
        run(lab, lab.task(heldout=0), drafts, "winner.max_tokens=30", controls=False).result.winner
        == "0000-relay"
    )


def test_the_winner_passes_the_rows_that_must_pass(lab):
    task = lab.task(heldout=0, extra="must_pass: vital")
    for path in task.glob("*.jsonl"):
        rows = [json.loads(line) for line in path.read_text().splitlines()]
        path.write_text(
            "".join(json.dumps({**row, "vital": "yes" * ("6000" in row["text"])}) + "\n" for row in rows)
        )
    nearly = "if problem[-4:] == '000?': return 'no'\n" + asking("carefully")

    sweep = run(lab, task, {"nearly": nearly}, controls=False)

    assert sweep.candidates.score[1] > sweep.candidates.score[0]
    assert sweep.result.winner == "0000-relay"


def test_a_gain_that_is_only_more_sampling_is_shown_to_be(lab):
    dice = random.Random(0)

    def noisy(seen):
        temperatures.add(seen.body["temperature"])
        return (
            colour_of(re.findall(r"\d+", seen.prompt)[-1])
            if dice.random() < 0.5
            else f"noise {dice.random()}"
        )

    temperatures = set()
    vote = (
        "answers = [self.ctx.model(problem).text for _ in range(9)]\nreturn max(answers, key=answers.count)"
    )

    sweep = run(lab, lab.task(search=12, heldout=30), {"vote": vote}, "model=openai", model=noisy, race=False)

    sampling = controls(sweep)["sampling"]
    assert sweep.result.verdict == "better"
    assert sampling.figures["votes"] == 9 and sampling.figures["voted"] > 0.85
    assert "may be just more sampling" in sampling.finding
    assert temperatures == {0, 0.7}
    assert len(controls(sweep)["noise"].figures["scores"]) == 3
    assert lab.json("reproduce", sweep.path)["reproduced"]


@pytest.mark.parametrize(
    ("prefix", "finding"),
    [("", "makes no model calls"), ("self.ctx.model(problem)\n", "same without the model")],
)
def test_a_winner_that_does_not_need_the_model_is_shown_not_to(lab, prefix, finding):
    rule = prefix + "return ['red', 'green', 'blue'][int(problem.split()[-1][:-1]) % 3]"

    assert (
        finding in controls(run(lab, lab.task(), {"rule": rule}, "winner.finalists=1"))["model use"].finding
    )


def test_compare_lists_what_was_fixed_and_broken_and_says_what_is_exploratory(lab):
    drafts = {"careful": asking("carefully"), "green": "return 'green'"}
    sweep = run(lab, lab.task(), drafts, race=False, **QUICK)

    on_search = lab.json("compare", sweep.path, "green", "relay", "--split", "search")
    assert (len(on_search["fixed"]), len(on_search["broken"]), on_search["exploratory"]) == (3, 3, True)
    confirmed = lab.json("compare", sweep.path, "best")
    assert (confirmed["exploratory"], tuple(confirmed["interval"])) == (False, sweep.result.interval)
    assert sweep.compare("careful", "green").exploratory


def test_compare_pairs_candidates_of_two_sweeps_task_by_task(lab):
    tasks = [lab.task(), lab.task("more", heldout=6)]
    ours = run(lab, tasks, {"careful": asking("carefully")}, **QUICK)
    green = lab.harness("green", "return 'green' if int(problem.split()[-1][:-1]) < 12006 else 'none'")
    theirs = lab.optimize(tasks, green, iterations=0, trials=2, **QUICK)

    compared = lab.json("compare", ours.path, "best", "--of", theirs.path)

    assert (compared["split"], compared["items"], compared["exploratory"]) == ("heldout", 18, True)
    gains = {task: own["gain"] for task, own in compared["tasks"].items()}
    assert gains == pytest.approx({"colours": 10 / 12, "more": 4 / 6})
    assert (compared["gain"], len(compared["fixed"])) == (pytest.approx(0.75), 14)
    assert theirs.compare("best", "best", of=ours).gain == pytest.approx(-0.75)
    assert "more: 1.000 against 0.333" in lab.cli("compare", ours.path, "best", "--of", theirs.path).stdout


def test_sweeps_with_other_rows_are_not_paired(lab):
    task, relay = lab.task(), lab.harness("relay")
    ours, theirs = lab.evaluate(task, relay), lab.evaluate(task, relay, "splits.search=6")

    assert "same rows" in lab.cli("compare", ours.path, "best", "--of", theirs.path, status=2).stderr


def test_a_higher_budget_that_changes_nothing_does_not_spend_the_first_opening(lab):
    sweep = run(lab, lab.task(), {"careful": asking("carefully")})
    calls = len(lab.provider.seen)

    assert not resume(sweep.path, budget={"usd": 50}).result.exploratory
    assert len(lab.provider.seen) == calls


def test_no_proposer_is_paid_when_there_is_no_baseline(lab):
    with pytest.raises(InputError, match="0000-broken does not work"):
        lab.optimize(lab.task(), lab.harness("broken", "return ("), out="sweep")
    with pytest.raises(InputError, match="no baseline"):
        resume("sweep")

    assert not lab.provider.seen


def test_a_scorer_that_always_fails_on_one_row_does_not_cost_the_sweep(lab):
    files = {"s.py": "def score(answer, item): return (answer == item.target) / ('12003' not in item.input)"}

    with pytest.raises(MetaHarnessError, match="scorer's fault"):
        run(
            lab,
            lab.task(extra="scorer: s.py:score", files=files),
            {"careful": asking("carefully")},
            out="sweep",
            **QUICK,
        )

    assert "rests on 11 of the 12" in " ".join(resume("sweep").result.notes)


def test_a_winner_gains_nothing_by_making_its_misses_unscorable(lab):
    files = {"s.py": "def score(answer, item): return (answer == item.target) / (answer != 'unsure')"}
    task = lab.task(heldout=60, extra="scorer: s.py:score", files=files)
    shy = "n = int(problem.split()[-1][:-1])\nif n > 12000 and n % 3 != 1: return 'unsure'\n" + asking(
        "carefully"
    )
    with pytest.raises(MetaHarnessError, match="scorer's fault"):
        run(lab, task, {"shy": shy}, out="sweep", **QUICK)

    result = resume("sweep").result

    assert result.interval[0] > 0 and result.verdict == "no evidence"


def test_a_task_without_select_still_has_a_say_in_the_pick(lab):
    tasks = [
        lab.task("large", select=3, heldout=0),
        lab.task("small", heldout=0),
        lab.task("other", heldout=0),
    ]
    drafts = {
        "narrow": "if self.ctx.task.name != 'large': return 'no'\n" + asking("carefully"),
        "broad": "if '9000' in problem: return 'no'\n" + asking("carefully"),
    }

    assert run(lab, tasks, drafts, race=False, controls=False).result.winner == "0001-broad"


def test_the_baseline_is_the_path_that_was_named(lab):
    first, second = lab.harness("v1/agent"), lab.harness("v2/agent", asking("carefully"))
    task, quick = lab.task(heldout=0), QUICK | {"iterations": 0}

    assert lab.optimize(task, [first, second], baseline=str(second), **quick).result.baseline == "0001-agent"
    with pytest.raises(InputError, match="names several"):
        lab.optimize(task, [first, second], baseline="agent", **quick)
