"""Sweeps that commit c4ab223 wrote in format 1 open, whole, in every later release."""

import json
import os
import shutil
import tarfile
from pathlib import Path

import pytest

import meta_harness
from meta_harness import Sweep
from meta_harness.api.this_machine.state import format_1_workspace
from meta_harness.archive.reader import Archive
from tests.format1 import record
from tests.support.lab import asking, events, harness_source

KINDS = ["exact", "online", "label_set", "number", "math", "own", "command", "judge", "tools", "gateway"]


@pytest.fixture(params=[*KINDS, "terminal"])
def kind(request):
    if request.param == "terminal":
        request.getfixturevalue("bubblewrap")
    return request.param


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format1")
    with tarfile.open(record.ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def copy_of(lab, recorded):
    lab.provider.script = record.script_for(lambda word: harness_source(asking(word)))
    return lambda name: shutil.copytree(recorded / name, lab.folder / name)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def paid_for(sweep):
    calls = Sweep(sweep).calls
    return calls[~calls.reused].call.tolist()


def test_reading_works_and_changes_nothing(lab, copy_of, kind):
    finished, interrupted = copy_of(f"{kind}-finished"), copy_of(f"{kind}-interrupted")
    before = contents(finished), contents(interrupted)

    for sweep, statuses in ((finished, ["scored", "scored"]), (interrupted, ["scored", "incomplete"])):
        stored = [json.loads(path.read_text()) for path in sorted(sweep.glob("candidates/*/result.json"))]
        listed = lab.json("list", sweep)
        assert [c["status"] for c in listed] == statuses
        assert [c["score"] for c in listed] == [c["score"] for c in stored]
        assert "0000-plain" in lab.cli("show", sweep).stdout
        assert "[score " in lab.cli("trace", sweep, "0").stdout
        assert lab.json("report", sweep, "--out", "report.html")["left_out"] == {}
        assert lab.json("reproduce", sweep)["reproduced"]
    assert lab.json("export", finished, "1", "--out", "package")["id"] == "0001-careful1"

    assert (contents(finished), contents(interrupted)) == before
    assert not lab.provider.seen


def test_an_interrupted_sweep_resumes_under_one_version_of_its_scorer(lab, copy_of, kind):
    sweep = copy_of(f"{kind}-interrupted")
    recorded_score = Sweep(sweep).candidates.score[0]

    result = lab.json("resume", sweep, "--yes")

    assert result["winner"] == "0001-careful1" and not result["exploratory"]
    items = Sweep(sweep).items
    if kind in ("number", "math"):
        baseline = items[(items.candidate == "0000-plain") & (items.stage == "search")]
        expected = 1 - baseline.answer.str.contains("million").mean()
        assert expected < recorded_score == 1
    else:
        expected = recorded_score
    assert Sweep(sweep).candidates.score.tolist() == pytest.approx([expected, 1])
    kept = json.loads((sweep / "private/regraded/001/candidates/0000-plain.json").read_text())
    assert kept["score"] == recorded_score
    assert json.loads((sweep / "sweep.json").read_text())["format"] == 2
    assert len(set(paid_for(sweep))) == len(paid_for(sweep))
    assert lab.json("reproduce", sweep)["reproduced"]


def test_reproduce_tells_a_mended_scorer_from_a_real_difference(lab, copy_of):
    sweep = copy_of("number-finished")

    said = lab.cli("reproduce", sweep).stdout
    assert "The scorer has been mended" in said and "million' scored 1, and would score 0" in said

    trace = sweep / "traces/0000-plain/number.jsonl"
    lines = trace.read_text().splitlines(keepends=True)
    trace.write_text("".join(n.replace("million", "billion") if '"score"' in n else n for n in lines))
    assert "the answer was" in lab.json("reproduce", sweep, status=1)["difference"]


def test_a_users_own_scorer_is_no_excuse_for_a_changed_score(lab, copy_of):
    sweep = copy_of("own-finished")
    trace = sweep / "private/traces/0000-plain/heldout/own.jsonl"
    trace.write_text(trace.read_text().replace('"score": 0.0', '"score": 0.5', 1))

    assert "the score was 0.5" in lab.json("reproduce", sweep, status=1)["difference"]


def test_a_finished_sweep_keeps_its_figures_until_it_is_extended(lab, copy_of):
    sweep = copy_of("exact-finished")
    first = Sweep(sweep).result

    assert meta_harness.resume(sweep, trust=True).result == first
    assert meta_harness.resume(sweep, iterations=2).candidates.score.tolist() == [1 / 3, 1, 1]

    assert json.loads((sweep / "private/regraded/001/results/001.json").read_text())["gain"] == first.gain
    scores = events(sweep / "traces/0001-careful1/exact.jsonl", "score")
    assert [event["score"] for event in scores if "<think>" in event["answer"]] == [0, 1]
    assert lab.json("reproduce", sweep)["reproduced"]


@pytest.mark.quick
def test_a_verdict_that_was_interrupted_still_confirms(lab, copy_of):
    sweep = copy_of("heldout-interrupted")

    result = lab.json("resume", sweep, "--yes")

    assert not result["exploratory"] and result["heldout"]["0001-careful1"]["score"] == 1
    assert lab.json("reproduce", sweep)["reproduced"]


def test_a_live_run_is_compared_under_one_version(lab, copy_of):
    sweep = copy_of("exact-finished")
    recorded_result = Sweep(sweep).result

    scores = lab.json("reproduce", sweep, "--live", "--yes")

    assert recorded_result.heldout["0001-careful1"].score < scores["recorded"] == scores["live"] == 1
    assert Sweep(sweep).result == recorded_result
    assert lab.json("reproduce", sweep)["reproduced"]


def test_grids_open_and_resume(lab, copy_of):
    finished, interrupted = copy_of("grid-finished"), copy_of("grid-interrupted")
    before = contents(finished)

    assert lab.json("list", finished) == lab.json("show", finished) != []
    assert lab.json("report", finished, "--out", "report.html")["hidden_rows"]
    assert lab.json("reproduce", finished / "01-1")["reproduced"]
    assert contents(finished) == before

    lab.cli("resume", interrupted, "--yes")
    assert [Sweep(interrupted / cell).result.winner for cell in ("00-0", "01-1")] == ["0001-careful1"] * 2


def test_rescore_takes_a_format_1_sweep_and_pays_nothing(lab, copy_of):
    sweep = copy_of("number-finished")

    new = meta_harness.rescore(
        sweep, record.sums(lab, "number", "number"), out="new", trust=True, controls=False
    )

    assert new.candidates.score[0] < Sweep(sweep).candidates.score[0]
    heldout = [seen for seen in lab.provider.seen if "carefully" not in seen.prompt]
    assert not heldout and new.result.exploratory


def test_the_migration_moves_drafts_out_of_the_cache(lab, copy_of):
    sweep = copy_of("exact-finished")
    draft = format_1_workspace(Archive(sweep)) / "drafts/idea/harness.py"
    assert draft.is_relative_to(os.environ["XDG_CACHE_HOME"])
    draft.parent.mkdir(parents=True)
    draft.write_text("unfinished")

    meta_harness.resume(sweep, trust=True)

    [moved] = Path(os.environ["XDG_DATA_HOME"]).rglob("drafts/idea/harness.py")
    assert moved.read_text() == "unfinished" and not draft.exists()
