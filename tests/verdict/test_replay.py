"""`reproduce`."""

import shutil

import pytest

from tests.support.lab import all_text, asking


@pytest.fixture
def sweep(lab, monkeypatch):
    """A finished sweep, moved, with no key, no address and no memory of it on this machine."""
    harnesses = [
        lab.harness("relay"),
        lab.harness("careful", asking("carefully"), learn="self.ctx.model('hello')"),
    ]
    made = lab.optimize(
        lab.task(search=3, heldout=3), harnesses, iterations=0, baseline="relay", controls=False
    )
    shutil.rmtree(lab.folder / "colours")
    shutil.rmtree(lab.folder / "harnesses")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("XDG_STATE_HOME", str(lab.folder / "another machine"))
    lab.provider.seen.clear()
    return made.path.rename(lab.folder / "moved (1)")


def test_a_moved_sweep_replays_with_no_call_and_no_write(lab, sweep):
    before = all_text(sweep)

    checked = lab.json("reproduce", sweep)

    assert checked["reproduced"]
    assert [(c["items"], c["heldout"]) for c in checked["candidates"]] == [(9, pytest.approx(1 / 3)), (9, 1)]
    assert not lab.provider.seen and all_text(sweep) == before


TRACE = "traces/0001-careful/colours.jsonl"
TAMPERING = {
    "prompt": (
        "candidates/0001-careful/harness/harness.py",
        "carefully",
        "quickly",
        "search-000: request 1 differs",
    ),
    "learning": ("candidates/0001-careful/harness/harness.py", "hello", "bye", "learn-0: request 1 differs"),
    "answer": (
        "candidates/0001-careful/harness/harness.py",
        ").text",
        ").text.upper()",
        "search-000: the answer was",
    ),
    "reply": (TRACE, '"text": "blue"', '"text": "pink"', "the answer was 'blue', and is now 'pink'"),
    "trace's score": ("traces/0000-relay/colours.jsonl", '"score": 0.0', '"score": 1.0', "the score was 1.0"),
    "trace's prompt": (TRACE, "carefully What", "kindly What", "request 1 differs"),
    "hidden target": (
        "private/tasks/colours/heldout.jsonl",
        '"target": "red"',
        '"target": "blue"',
        "rows or code of task",
    ),
    "result": (
        "candidates/0000-relay/result.json",
        '"score": 0.3',
        '"score": 0.9',
        "result.json gives score",
    ),
    "verdict": ("private/result.json", '"gain": 0.6', '"gain": 0.9', "result gives gain"),
    "summary": ("private/results/001.json", "+0.667", "+0.967", "summary has the figure 0.967"),
    "model": ("sweep.json", "haiku", "opus", "model settings"),
}


def test_a_change_is_named(lab, sweep):
    for case, (file, old, new, named) in TAMPERING.items():
        copy = shutil.copytree(sweep, lab.folder / case)
        text = (copy / file).read_text()
        assert old in text, case
        (copy / file).write_text(text.replace(old, new))

        done = lab.fork("reproduce", copy).finish()

        assert done.returncode == 1 and "Traceback" not in done.stderr, (case, done.stderr)
        assert named in done.stderr, case


def test_a_harness_that_reads_the_clock_is_reported(lab):
    harness = lab.harness("clock", "return self.ctx.model(f'{time.time()}').text", top="import time")

    assert "not reproducible" in lab.cli("reproduce", lab.evaluate(lab.task(), harness).path, status=1).stderr


def test_a_kill_replays_as_recorded(lab):
    sweep = lab.evaluate(
        lab.task(search=2),
        lab.harness("slow", "if '6000' in problem: time.sleep(2)\nreturn 'red'", top="import time"),
        "limits.item_seconds=0.2",
    )
    manifest = sweep.path / "sweep.json"
    manifest.write_text(manifest.read_text().replace('"item_seconds": 0.2', '"item_seconds": 60'))

    assert lab.json("reproduce", sweep.path)["candidates"][0] | {"id": 0} == {
        "id": 0,
        "items": 2,
        "score": 0,
        "heldout": None,
        "difference": None,
        "changed_by_scorer": [],
        "on_trust": {},
    }


def test_live_asks_first_on_a_foreign_sweep_and_then_shows_both_scores(lab, sweep):
    lab.provider.script = lambda seen: "red"

    assert "--yes" in lab.cli("reproduce", sweep, "--live", status=2).stderr
    assert not lab.provider.seen
    scores = lab.json("reproduce", sweep, "--live", "--yes")

    assert (scores["split"], scores["recorded"], scores["live"]) == ("heldout", 1, pytest.approx(1 / 3))
    assert lab.json("reproduce", sweep)["reproduced"]
