"""The command line, as a user meets it."""

import subprocess
import sys

import pytest

from tests.support.lab import asking, colour_of


def test_from_a_file_to_a_score_in_three_commands(lab):
    rows = "".join(f"What colour is object {n}?;{colour_of(n)}\n" for n in range(150))
    (lab.folder / "my data (1).csv").write_text(f"Question;Colour\n{rows}")

    lab.cli("init", "mine", "--data", "my data (1).csv", "--input", "question", "--target", "colour")
    findings = {finding["check"]: finding for finding in lab.json("check", "mine")}
    assert len(lab.provider.seen) == 3, "one call for the harness, and two for the proposer's tool"
    scored = lab.json(
        "evaluate", "mine", "--harness", "zero_shot", "--harness", lab.harness("careful", asking("carefully"))
    )

    assert all(finding["ok"] for finding in findings.values())
    assert "can detect a gain of about 0." in findings["power"]["detail"]
    assert {"id", "name", "status", "score", "calls", "tokens", "usd"} <= scored[0].keys()
    assert [(c["name"], round(c["score"], 1)) for c in scored] == [("zero_shot", 0.3), ("careful", 1)]


def test_check_goes_on_past_a_missing_key(lab, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.delenv("ANTHROPIC_BASE_URL")

    shown = lab.cli("check", "tickets", status=2).stdout

    assert "FAIL model" in shown and "ok   scorer" in shown and "ok   cost" in shown


def test_reading_a_sweep(lab):
    lab.provider.script = lambda seen: "=1+1"
    sweep = lab.evaluate(lab.task(), [lab.harness("relay"), lab.harness("careful", asking("carefully"))]).path

    assert {lab.json("show", sweep, name)["id"] for name in ("1", "0001", "careful", "0001-careful")} == {
        "0001-careful"
    }
    assert "+        return self.ctx.model('carefully '" in lab.cli("diff", sweep, "0", "1").stdout
    assert [event["event"] for event in lab.json("trace", sweep, "best", "search-002")] == [
        *("start", "request", "sent", "reply", "answer", "score")
    ]
    assert lab.cli("list", sweep, "--items", "--format", "csv").stdout.count(",'=1+1,") == 18
    assert "Did you mean 'careful'" in lab.cli("show", sweep, "carefull", status=2).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run"], "Name a task"),
        (["run", "tikets"], "Did you mean 'tickets'"),
        (["run", "tickets", "--harness", "zeroshot"], "Did you mean 'zero_shot'"),
        (["run", "tickets", "--baseline", "tunable"], "not a starting harness"),
        (["list", "nowhere"], "is not a sweep"),
        (["resume", "nowhere"], "is not a sweep"),
    ],
)
def test_wrong_usage_exits_2_with_advice(lab, words, message):
    assert message in lab.cli(*words, status=2).stderr
    assert not (lab.folder / "runs").exists()


def test_help_and_list_import_nothing_heavy(lab):
    sweep = lab.evaluate(lab.task(), lab.harness("relay")).path

    for words, unwanted in ((["--help"], "pydantic"), (["list", sweep], "numpy")):
        command = [sys.executable, "-X", "importtime", "-m", "meta_harness", *words]
        imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert not any(f" {name}\n" in imported for name in (unwanted, "anthropic", "hydra", "pandas"))
