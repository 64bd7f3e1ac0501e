"""Grids, transfer tables, and sweeps that start from earlier ones."""

import csv
import json

import pytest

from meta_harness import Sweep
from meta_harness.api.this_machine.state import state_of
from meta_harness.archive.reader import Archive
from tests.support.lab import asking, drafting, harness_source, knows_when_told, with_proposer
from tests.support.provider import Refuse, Say

CAREFUL = drafting(lambda n: {"careful": harness_source(asking("carefully")), "broken": "("})
QUICK = ("iterations=1", "controls=false", "winner.finalists=1")


def test_a_grid_shares_splits_and_budget_resumes_and_ends_with_the_ablation_table(lab):
    working = with_proposer(CAREFUL)
    lab.provider.script = lambda seen: Refuse(401) if len(lab.provider.seen) > 42 else working(seen)
    words = [lab.task(), "--harness", lab.harness("relay"), "--out", "grid", *QUICK]

    failed = lab.cli("run", "-m", *words, "seed=0,1", "feedback=scores,traces", "budget.usd=8", status=1)
    assert "resume grid\n" in failed.stderr
    lab.provider.script = working
    rows = lab.json("resume", "grid")

    assert [(r["feedback"], r["seeds"], r["best"], r["best_sd"]) for r in rows] == [
        ("scores", 2, 1, 0),
        ("traces", 2, 1, 0),
    ]
    assert rows[0]["gain"] == pytest.approx(2 / 3) and "2 invalid" in rows[0]["proposals"]
    assert (rows[0]["baseline"], rows[0]["winner"], rows[0]["winner_sd"]) == (pytest.approx(1 / 3), 1, 0)
    manifests = [json.loads(path.read_text()) for path in lab.folder.glob("grid/*/sweep.json")]
    shared = {
        (m["tasks"][0]["hash"], m["settings"]["budget"]["usd"], m["settings"]["race"]) for m in manifests
    }
    assert len(manifests) == 4 and [cell[1:] for cell in shared] == [(2, False)]
    assert len(list(csv.DictReader((lab.folder / "grid/table.csv").read_text().splitlines()))) == 2
    assert "| 1.000 ± 0.000 |" in (lab.folder / "grid/table.md").read_text()
    assert r"1.000 $\pm$ 0.000" in lab.cli("list", "grid", "--format", "latex").stdout


@pytest.fixture
def won(lab):
    lab.provider.script = with_proposer(
        CAREFUL, lambda seen: "red" if seen.body["model"] == "dull" else knows_when_told(seen)
    )
    return lab.optimize(lab.task(), lab.harness("relay"), *QUICK, out="first")


def test_a_winner_is_scored_on_other_models_and_other_tasks(lab, won):
    by_model = lab.json("transfer", won.path, "model.name=dull,bright", "--out", "models")
    by_task = lab.json("transfer", won.path, lab.task("more", heldout=30))

    assert [(row["model"], row["verdict"]) for row in by_model] == [
        ("dull", "no evidence"),
        ("bright", "better"),
    ]
    assert [(row["task"], row["items"], row["winner"]) for row in by_task] == [("more", 30, 1)]
    assert lab.json("reproduce", next(lab.folder.glob("models/01*")))["reproduced"]


def test_a_transfer_refuses_controls_before_it_spends(lab, won):
    assert "no controls" in lab.cli("transfer", won.path, "model.name=a", "controls=true", status=2).stderr


def test_a_transfer_keeps_the_folder_of_the_models_weights(lab):
    lab.provider.script = with_proposer(CAREFUL)
    sweep = lab.optimize(lab.task(), lab.harness("relay"), "model.folder=weights", *QUICK)

    lab.cli("transfer", sweep.path, lab.task("more", heldout=3), "--out", "moved")

    moved = Archive(next(lab.folder.glob("moved/00*"))).manifest
    assert state_of(moved).folders == {"model.folder": str(lab.folder / "weights")}


def test_a_sweep_starts_from_an_earlier_ones_frontier_and_traces(lab, won):
    look = Say(
        calls=[("shell", {"command": "grep -rl carefully archive/earlier; grep -r 'object 120' archive"})]
    )
    lab.provider.script = with_proposer(lambda seen: "Done." if seen.turn else look)

    second = lab.optimize(lab.folder / "colours", [], *QUICK, start_from=won.path, baseline="relay")

    assert "careful" in second.candidates.name.tolist()
    read = (second.path / "proposer/iteration-001/transcript.jsonl").read_text()
    assert "-careful/colours.jsonl" in read and "object 1200" not in read
    assert second.result.exploratory, "its held-out items had been opened before"


def test_rows_that_the_earlier_one_has_seen_are_left_out_of_a_held_out_file(lab):
    silent, task = lab.harness("silent", "return ''"), lab.task()
    first = Sweep(lab.evaluate(task, silent).path)
    moved, *rest = (task / "search.jsonl").read_text().splitlines(keepends=True)
    (task / "search.jsonl").write_text("".join(rest))
    (task / "heldout.jsonl").write_text((task / "heldout.jsonl").read_text() + moved)

    second = lab.optimize(task, silent, start_from=first.path, seed=1, iterations=0, controls=False)

    assert second.result.items == 12 and "object 6000" not in "".join(second.items.input)
    assert any("heldout leaves out 1 row that" in note for note in second.result.notes)


def test_check_plans_a_sweep_of_a_grid_on_its_share_of_the_budget(lab):
    (lab.folder / "grid.yaml").write_text("grid: {seed: [0, 1, 2]}\nbudget: {usd: 9}\nproposer: knobs")

    checked = lab.cli("check", lab.task(), "--config", "grid.yaml")

    assert "first of 3 sweeps" in checked.stderr and "budget.usd=3:" in checked.stdout
