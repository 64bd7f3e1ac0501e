"""`ctx.run`: a program in the item's own folder, with the gateway and without the tests."""

import json

import pytest

from meta_harness.records.errors import BrokenHarness, InputError
from tests.support.lab import events
from tests.support.provider import Refuse
from tests.support.repository import install_assistant, running
from tests.support.terminal import outcomes, terminal_task

RUNS_CLAUDE = "return self.ctx.run('claude', input=problem, assistant='claude').output"


@pytest.fixture
def task(lab, monkeypatch, system_python):
    install_assistant(lab.folder, monkeypatch)
    return terminal_task(lab, {"job": {"environment/given.txt": "yes\n"}})


def test_a_program_works_on_the_items_files_and_replays_on_another_day(lab, task, monkeypatch):
    lab.provider.script = running("cat note; ls /tests /solution; echo $HOME $RANDOM", "cp given.txt done")
    harness = lab.harness("assistant", f"self.ctx.tools['shell'](command='echo hello > note')\n{RUNS_CLAUDE}")

    sweep = lab.evaluate(task, harness)

    [scored] = outcomes(sweep.path)["assistant"]
    assert (scored["score"], scored["answer"], scored["used"]["calls"]) == (1, "Done.\n", 3)
    seen = lab.provider.seen[1].last
    assert seen.startswith("hello\n") and seen.count("No such file") == 2 and "/harness-home" in seen
    install_assistant(lab.folder, monkeypatch, days=1)
    assert lab.json("reproduce", sweep.path)["reproduced"]
    assert len(lab.provider.seen) == 3

    trace = next(sweep.path.glob("traces/*/*.jsonl"))
    trace.write_text(trace.read_text().replace("cp given.txt done", "true"))
    assert not lab.json("reproduce", sweep.path, status=1)["reproduced"]


def test_an_interrupted_program_pays_for_no_reply_twice(lab, task, monkeypatch):
    script = running("ls -l", "cp given.txt done")
    lab.provider.script = lambda seen: Refuse(402, "no credit") if seen.turn == 2 else script(seen)
    lab.cli("evaluate", task, "--harness", lab.harness("assistant", RUNS_CLAUDE), "--out", "sweep", status=1)
    cut_off = lab.provider.seen[2]
    lab.provider.script, lab.provider.seen = script, []
    install_assistant(lab.folder, monkeypatch, days=1)

    lab.cli("resume", "sweep")

    assert [seen.messages for seen in lab.provider.seen] == [cut_off.messages]
    assert lab.json("list", "sweep")[0]["score"] == 1


def test_a_program_is_held_to_the_items_limits(lab, task):
    lab.provider.script = running(*["true"] * 5)

    with pytest.raises(BrokenHarness, match=r"too many calls \(limits.item_calls=2\)"):
        lab.evaluate(task, lab.harness("talks", RUNS_CLAUDE), "limits.item_calls=2")
    assert len(lab.provider.seen) == 2
    with pytest.raises(BrokenHarness, match=r"its program ran out of time \(limits.item_seconds=2\)"):
        lab.evaluate(task, lab.harness("sleeps", "self.ctx.run('sleep 60')"), "limits.item_seconds=2")


def test_a_program_finds_the_harnesss_files_with_their_links_and_modes(lab, task):
    harness = lab.harness(
        "script", "return vars(self.ctx.run('/harness/go; touch /harness/x', env={'A': 'yes'}))"
    )
    (harness / "go.sh").write_text("#!/bin/sh\necho $A > done\n")
    (harness / "go.sh").chmod(0o755)
    (harness / "go").symlink_to("go.sh")

    scores = outcomes(lab.evaluate(task, harness).path)

    result = json.loads(scores["script"][0]["answer"])
    assert (scores["script"][0]["score"], result["status"]) == (1, 1) and "Read-only" in result["output"]
    with pytest.raises(BrokenHarness, match=r"ctx\.run: env\.A"):
        lab.evaluate(task, lab.harness("bad", "self.ctx.run('true', env={'A': 'a\\0--bind'})"))


def test_an_assistant_in_the_harnesss_own_sandbox_gets_a_hint(lab, task):
    solve = """
        client = anthropic.Anthropic()
        client.messages.create(model="claude-haiku-5-5", max_tokens=9, messages=[{"role": "user", "content": problem}])
        open("done", "w").write("yes")
        return "Done."
    """
    harness = lab.harness("outside", solve, top="import anthropic")

    shown = lab.cli("evaluate", task, "--harness", harness, "--out", "sweep")

    assert "only if ctx.run starts it" in " ".join((shown.stdout + shown.stderr).split())
    [scored] = events("sweep/traces/0000-outside/jobs.jsonl", "score")
    assert scored["score"] == 0 and "start it with `ctx.run(command)`" in scored["feedback"]


def test_a_bundled_assistant_is_refused_where_it_cannot_work(lab, task, monkeypatch):
    with pytest.raises(InputError, match="needs a terminal task"):
        lab.evaluate(lab.task(), "claude_code")
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    with pytest.raises(InputError, match="npm install -g @openai/codex"):
        lab.evaluate(task, "codex")
    assert not lab.provider.seen
