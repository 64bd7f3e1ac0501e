"""The real Claude Code and Codex, against the scripted provider. Opt in with scripts/test-assistants."""

import json
import os
import re
import socket
import time
from pathlib import Path

import pytest

from tests.conftest import KEY
from tests.support.kills import paid_for
from tests.support.lab import all_text, asking, events, harness_source, knows_when_told
from tests.support.provider import Refuse, Say

INSTALLED = os.environ.get("META_HARNESS_ASSISTANTS")
PROGRAMS = {"claude_code": "claude", "codex": "codex"}
pytestmark = [
    pytest.mark.skipif(not INSTALLED, reason="scripts/test-assistants runs these"),
    pytest.mark.parametrize("kind", PROGRAMS),
]


@pytest.fixture(autouse=True)
def only_loopback():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "use scripts/test-assistants"


def proposes(seen):
    return "haiku" not in seen.body["model"]


def shell(kind, command):
    if kind == "codex":
        return (
            "exec",
            f"text(await tools.exec_command({json.dumps({'cmd': command, 'yield_time_ms': 30_000})}))",
        )
    return "Bash", {"command": command}


def write(kind, path, text):
    if kind == "codex":
        lines = "".join(f"+{line}\n" for line in text.splitlines())
        patch = f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch"
        return "exec", f"text(await tools.apply_patch({json.dumps(patch)}))"
    return "Write", {"file_path": f"/proposer-workspace/{path}", "content": text}


def proposing(kind):
    """The second draft needs a word that is found only by reading the first one's trace."""

    def script(seen):
        if not proposes(seen):
            return "Say carefully." if "please" in seen.prompt else knows_when_told(seen)
        first = "This is iteration 1" in seen.prompt
        if seen.turn == 0:
            look = "grep -ho 'Say [a-z]*' archive/traces/*/* | head -1; date +%N; env; ls -a ~"
            return Say(calls=[shell(kind, look)], thinking="Look first.")
        if seen.turn == 1:
            word = "please" if first else re.search(r"Say (careful\w+)", seen.last)[1]
            return Say(calls=[write(kind, f"drafts/{word}/harness.py", harness_source(asking(word)))])
        return Say(calls=[shell(kind, "./try-draft drafts/*")]) if seen.turn == 2 else "Done."

    return script


def running(lab, kind, *overrides):
    program = f"proposer.command={Path(INSTALLED, 'node_modules/.bin', PROGRAMS[kind])}"
    start = ["run", lab.task(), "--harness", lab.harness("relay"), "--out", "sweep"]
    return [*start, f"proposer={kind}", program, "proposals=1", "controls=false", *overrides]


def turns(lab):
    return [seen.turn for seen in lab.provider.seen if proposes(seen)]


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
def test_two_iterations_with_a_kill_in_the_second(lab, kind, sandbox):
    script = proposing(kind)
    lab.provider.script = lambda seen: Say("late", delay=600) if len(turns(lab)) == 7 else script(seen)
    host = lab.start(*running(lab, kind, "iterations=2", f"sandbox={sandbox}"))
    while len(turns(lab)) < 7:
        assert host.poll() is None, host.communicate()[1]
        time.sleep(0.05)
    host.kill()
    host.communicate()
    cut_off = lab.provider.seen[-1]
    lab.provider.script, lab.provider.seen = script, []

    lab.cli("resume", "sweep", f"sandbox={sandbox}")

    assert turns(lab) == [2, 3]
    assert next(filter(proposes, lab.provider.seen)).prompt == cut_off.prompt
    assert set(paid_for(Path("sweep")).values()) == {1}
    assert {c["name"]: c["score"] for c in lab.json("list", "sweep")}["carefully"] == 1
    transcript = "sweep/proposer/iteration-002/transcript.jsonl"
    assert "it scored 1.000 on 3 others" in events(transcript, "tool_result")[-1]["result"]
    assert "bashrc" not in all_text("sweep/proposer")
    assert KEY not in all_text("sweep/proposer")
    lab.cli("reproduce", "sweep")
    print(events(transcript, "log")[0]["data"])


def test_handing_in_ends_an_iteration_and_the_next_one_starts_the_same(lab, kind):
    def script(seen):
        if not proposes(seen):
            return knows_when_told(seen)
        name = "careful" + re.search(r"This is iteration (\d)", seen.prompt)[1]
        if not seen.turn:
            return Say(calls=[write(kind, f"drafts/{name}/harness.py", harness_source(asking(name)))])
        return Say(calls=[shell(kind, f"./hand-in drafts/{name} --hypothesis Care. --notes {name}")])

    lab.provider.script = script

    lab.cli(*running(lab, kind, "iterations=2", "proposer.parallel=1"))

    assert turns(lab) == [0, 1, 0, 1]
    assert Path("sweep/proposer/notes.md").read_text() == "careful1\ncareful2\n"
    first, second = (seen for seen in lab.provider.seen if proposes(seen) and not seen.turn)
    if kind == "claude_code":
        assert (first.body["tools"], first.body["system"]) == (second.body["tools"], second.body["system"])
        assert (
            "## How to work" in first.body["system"][-1]["text"]
            and "cache_control" in first.body["system"][-1]
        )
    else:
        assert first.prompt.partition("# This iteration")[0] == second.prompt.partition("# This iteration")[0]


def test_a_brief_of_ones_own_needs_no_unchanging_start(lab, kind):
    lab.provider.script = proposing(kind)
    (lab.folder / "brief.j2").write_text("This is iteration {{ iteration }}.")

    lab.cli(*running(lab, kind, "iterations=1", "--brief", "brief.j2"))

    assert [candidate["name"] for candidate in lab.json("list", "sweep")] == ["relay", "please"]


def test_a_provider_that_wants_payment_is_a_failure_and_no_other_model_is_tried(lab, kind):
    lab.provider.script = lambda seen: Refuse(402, "no credit") if proposes(seen) else "red"

    stderr = lab.cli(*running(lab, kind, "iterations=1"), status=1).stderr

    assert "no credit" in stderr
    assert len({seen.body["model"] for seen in lab.provider.seen if proposes(seen)}) == 1


def test_an_error_that_the_program_is_told_of_is_a_failure(lab, kind):
    too_long = Refuse(400, "prompt is too long: 2000000 tokens > 1000000 maximum")
    lab.provider.script = lambda seen: too_long if proposes(seen) and seen.last != "Say OK." else "red"

    stderr = lab.cli(*running(lab, kind, "iterations=1"), status=1).stderr

    assert "failed in iteration 1" in stderr and "too long" in stderr
    print(stderr)
