"""Outside programs as proposers, with small fakes in their place. test_real_assistants.py runs the real ones."""

import itertools
import json
import os
import textwrap
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from meta_harness import InputError, MetaHarnessError, Sweep, resume
from tests.conftest import KEY
from tests.support.kills import paid_for
from tests.support.lab import all_text, asking, events, harness_source, with_proposer
from tests.support.provider import Refuse, Say

FAKE = (Path(__file__).parents[1] / "support/fake_assistant.py").read_text()
TRANSCRIPT = "sweep/proposer/iteration-001/transcript.jsonl"
QUICK = ("iterations=1", "proposals=1", "controls=false")
WRITE = f"mkdir $PWD/drafts/careful; cat > drafts/careful/harness.py <<'E'\n{harness_source(asking('carefully'))}E"


def install(lab, code):
    program = lab.folder / "bin/fake"
    program.parent.mkdir(exist_ok=True)
    program.write_text(f"#!/usr/bin/env python3\n{FAKE}\n{textwrap.dedent(code)}")
    program.chmod(0o755)
    return f"proposer.command={program}"


def sweep_with(lab, code, *overrides, kind="claude_code", heldout=0):
    task, harness = lab.task(search=3, heldout=heldout), lab.harness("relay")
    settings = [f"proposer={kind}", install(lab, code), *QUICK, "winner.finalists=1", *overrides]
    return lab.optimize(task, harness, *settings, out="sweep")


def bash(*commands):
    """A proposer's model that runs one command a turn."""
    return with_proposer(
        lambda seen: (
            Say(calls=[("Bash", {"command": commands[seen.turn]})]) if seen.turn < len(commands) else "Done."
        )
    )


def to_proposer(lab):
    return [seen for seen in lab.provider.seen if "opus" in seen.body["model"]]


def logged(name):
    return [event["data"] for event in events(TRANSCRIPT, "log") if event["name"] == name]


def is_running(mark):
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if mark.encode() in path.read_bytes():
                return True
        except OSError:
            continue
    return False


def test_a_program_reads_the_view_tries_a_draft_and_sees_nothing_else(lab, sandbox, monkeypatch):
    monkeypatch.setenv("HOME", str(lab.folder))
    (lab.folder / "CLAUDE.md").write_text("the user's own instructions")
    look = f"cat archive/traces/*/* {lab.folder}/CLAUDE.md {lab.folder}/colours/heldout.jsonl; env"
    lab.provider.script = bash(look, WRITE, "./try-draft drafts/careful --items 2")

    sweep = sweep_with(lab, "converse()", f"sandbox={sandbox}", heldout=3)

    seen, _, tried = (event.get("result") for event in events(TRANSCRIPT, "tool_result"))
    assert "object 6000" in seen and "HOME=/proposer-workspace/.home" in seen
    assert not [secret for secret in ("object 12000", "own instructions", KEY) if secret in seen]
    assert "it scored 1.000 on 2 others" in tried
    assert "`./try-draft drafts/<name>`" in to_proposer(lab)[0].prompt
    assert {seen.body["max_tokens"] for seen in to_proposer(lab)} == {16_000}
    assert sweep.candidates.score.iloc[1] == 1
    assert logged("program") == [{"proposer": "claude_code", "version": "9.9.9 (fake)"}]


def test_a_program_looks_at_candidates_and_ends_by_handing_in(lab):
    look = "./show-item leader search-001 2; ./compare-candidates 0 leader; ./show-item 7 1 || echo refused"
    hand_in = "./hand-in drafts/careful --parent relay --notes 'Care helps.'"
    lab.provider.script = bash(look, f"{WRITE}\n{hand_in}", f"{hand_in} --hypothesis 'Ask for care.'")

    sweep = sweep_with(lab, "converse()")

    looked, refused = (event["result"] for event in events(TRANSCRIPT, "tool_result"))
    assert looked.count("[score") == 2 and "The source is the same." in looked and "refused" in looked
    assert refused.startswith("Not handed in. State its hypothesis.")
    assert len(to_proposer(lab)) == 3
    careful = sweep.candidates.iloc[1]
    assert (careful.score, careful.parents, careful.hypothesis) == (1, ("0000-relay",), "Ask for care.")
    assert Path("sweep/proposer/notes.md").read_text() == "Care helps.\n"


@pytest.mark.parametrize(
    ("kind", "ending", "why"),
    [
        (
            "claude_code",
            "emit(type='result', subtype='success', is_error=True, result='API Error')",
            "API Error",
        ),
        ("claude_code", "", "without saying that it was done"),
        ("codex", "emit(type='turn.failed', error={'message': 'stream closed'})", "stream closed"),
        ("command", "sys.exit('out of ideas')", "status 1: out of ideas"),
    ],
)
def test_a_failure_stops_the_sweep_and_uses_up_no_iteration(lab, kind, ending, why):
    with pytest.raises(MetaHarnessError, match=why):
        sweep_with(lab, f"draft('half-done')\n{ending}", kind=kind)

    install(lab, "draft(); succeed(); emit(type='turn.completed')")
    assert list(resume("sweep").candidates.name) == ["relay", "careful"]


def test_a_failure_that_the_replies_bring_back_does_not_block_the_sweep(lab):
    with pytest.raises(MetaHarnessError, match="status 3"):
        sweep_with(lab, "ask('hello'); draft(); sys.exit(3)", kind="command")

    assert list(resume("sweep").candidates.name) == ["relay", "careful"]
    assert len(to_proposer(lab)) == 1


def test_long_and_broken_lines_are_kept_and_do_not_hide_the_result(lab):
    code = """
        block = {"type": "tool_result", "tool_use_id": "a", "content": "é" * 1_500_000}
        emit(type="user", message={"content": [block]})
        sys.stdout.buffer.write(b"x" * (33 << 20) + b"\\n\\xff{\\n")
        emit(type="assistant", message=None)
        draft(); succeed()
    """
    sweep = sweep_with(lab, code)

    assert events(TRANSCRIPT, "tool_result")[0]["result"] == "é" * 1_500_000
    cut, broken, unknown = (event["text"] for event in events(TRANSCRIPT, "print"))
    assert cut.endswith("[cut: the line had 34,603,008 bytes]\n")
    assert (broken, json.loads(unknown)["message"]) == ("\ufffd{\n", None)
    assert len(sweep.candidates) == 2


def test_a_program_that_hangs_before_any_draft_is_a_failure(lab):
    with pytest.raises(MetaHarnessError, match="it hung"):
        sweep_with(lab, "time.sleep(600)", "proposer.idle_seconds=0.3")


@pytest.mark.parametrize(
    ("code", "idle", "ended_by"),
    [
        ("print('ready', flush=True); time.sleep(600)", 600, "hung"),
        ("while True: print('ready', flush=True); time.sleep(0.01)", 1e9, "limit reached"),
        ("succeed(); print('ready', flush=True); time.sleep(600)", 1e9, "result"),
        ("succeed()", 600, "result"),
    ],
)
def test_drafts_outlast_a_hang_and_no_child_outlasts_the_program(lab, code, idle, ended_by, monkeypatch):
    ticks = itertools.count(0, 400)
    racing_once_ready = SimpleNamespace(monotonic=lambda: next(ticks) if events(TRANSCRIPT, "print") else 0)
    monkeypatch.setattr("meta_harness.proposers.assistants.run.time", racing_once_ready)
    mark = f"600.{os.getpid()}77"
    child = f"subprocess.Popen(['sleep', '{mark}'], start_new_session=True)"

    sweep = sweep_with(lab, f"draft(); {child}\n{code}", f"proposer.idle_seconds={idle:.0f}")

    assert events(TRANSCRIPT, "log")[-1]["name"] == ended_by
    assert len(sweep.candidates) == 2
    assert not is_running(mark)


def test_a_change_of_model_is_refused_and_reported(lab):
    with pytest.raises(MetaHarnessError, match="claude-sonnet-5-6"):
        sweep_with(lab, "assert ask('hello', model='claude-sonnet-5-6')[0] >= 400; succeed()")

    assert not [seen for seen in lab.provider.seen if "haiku" not in seen.body["model"]]


@pytest.mark.parametrize(
    "refusal", [Refuse(400, "not today"), Refuse(402, "not today"), Say("not today", stop="refusal")]
)
def test_a_refusal_by_the_provider_stops_the_program_before_it_can_work_around_it(lab, refusal):
    lab.provider.script = with_proposer(lambda seen: refusal)

    with pytest.raises(MetaHarnessError, match="not today"):
        sweep_with(lab, "ask('hello'); draft(); succeed()")

    assert len(Sweep("sweep").candidates) == 1


@pytest.mark.parametrize("limit", ["proposer.turns=3", "proposer.usd=1.50"])
def test_at_its_limit_a_program_is_warned_and_then_stopped(lab, limit):
    dear = {"output_tokens": 15_000}
    lab.provider.script = with_proposer(lambda seen: Say(calls=[("Bash", {"command": WRITE})], usage=dear))

    sweep = sweep_with(lab, "converse()", limit)

    assert logged("limit reached") == [{"limit": limit}]
    assert "near your limit" in to_proposer(lab)[-1].last
    assert sum(event["cost"]["usd"] for event in events(TRANSCRIPT, "reply")) <= 1.5
    assert len(sweep.candidates) == 2


def test_the_budget_ends_a_program_that_never_stops_asking(lab):
    sweep = sweep_with(lab, "while True: ask(str(time.time()))", "budget.calls=30", kind="command", heldout=3)

    assert "budget.calls" in sweep.result.ended_by
    assert to_proposer(lab) and len(lab.provider.seen) <= 30


def test_a_killed_proposal_resumes_in_a_moved_sweep_and_pays_for_no_reply_twice(lab):
    script = bash(WRITE, "echo noted >> notes/notes.md", "true")
    lab.provider.script = lambda seen: Say("late", delay=600) if seen.turn == 2 else script(seen)
    words = ["--harness", lab.harness("relay"), "proposer=claude_code", install(lab, "converse()"), *QUICK]
    host = lab.fork("run", lab.task(search=3, heldout=3), *words, "--out", "first")
    while len(to_proposer(lab)) < 3 and host.is_running:
        time.sleep(0.02)
    host.kill()
    Path("first").rename("sweep")
    cut_off = to_proposer(lab)[-1]
    install(lab, "converse(today='2027-01-02')")
    lab.provider.script, lab.provider.seen = script, []

    sweep = resume("sweep")

    assert [seen.turn for seen in to_proposer(lab)] == [2, 3]
    assert to_proposer(lab)[0].body == cut_off.body
    assert to_proposer(lab)[1].messages[:5] == cut_off.messages
    assert set(paid_for(Path("sweep")).values()) == {1}
    assert len(events(TRANSCRIPT, "tool_call")) == len(events(TRANSCRIPT, "tool_result")) == 3
    assert sweep.candidates.score.iloc[1] == 1
    assert Path("sweep/proposer/notes.md").read_text() == "noted\n"
    assert not is_running(str(lab.folder / "bin/fake"))


def test_codex_is_configured_for_the_gateway_and_its_commands_are_transcribed(lab):
    code = """
        config = codex_config()
        url = config["model_providers"]["gateway"]["base_url"]
        assert post(url + "/responses", model=config["model"], input=brief)[0] == 200
        item = {"id": "item_0", "type": "command_execution", "command": "ls", "aggregated_output": "archive"}
        emit(type="item.started", item=item); emit(type="item.completed", item=item)
        draft(); emit(type="turn.completed")
    """
    sweep_with(lab, code, kind="codex")

    assert [seen.path for seen in lab.provider.seen if seen.body["model"] == "gpt-6.2-sol"] == [
        "/v1/responses"
    ]
    assert events(TRANSCRIPT, "tool_call")[0]["arguments"] == {"command": "ls"}
    assert events(TRANSCRIPT, "tool_result")[0]["result"] == "archive"


def test_a_command_gets_its_files_and_is_shown_before_a_strangers_sweep_goes_on(lab, monkeypatch):
    Path("mine/old").mkdir(parents=True)
    for name, text in {"words": "advice", ".env": "hush", "old/sweep.json": "hush"}.items():
        Path("mine", name).write_text(text)
    show = f"print(open(sys.argv[1]).read() == brief, shell('grep -rhs . {lab.folder}/mine'))"
    Path("propose.py").write_text(f"{FAKE}\n{show}")
    command = "proposer.command=python propose.py {brief}"

    lab.optimize(
        lab.task(),
        lab.harness("relay"),
        "proposer=command",
        command,
        "proposer.read=[mine]",
        *QUICK,
        out="sweep",
    )

    assert events(TRANSCRIPT, "print")[0]["text"] == "True advice\n"
    assert "hush" not in all_text("sweep")
    monkeypatch.setenv("XDG_STATE_HOME", str(lab.folder / "stranger"))
    with pytest.raises(InputError, match=r"python propose\.py \{brief\}.*mine"):
        resume("sweep", iterations=2)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["proposer=command"], "needs a program"),
        (
            ["proposer=claude_code", "proposer.command=no-such-program"],
            "npm install -g @anthropic-ai/claude-code",
        ),
        (["proposer=codex", "proposer.model=anthropic"], "needs proposer.model=openai"),
        (["proposer=command", "proposer.command=cat 'open"], "cannot be read"),
        (["proposer=command", "proposer.command=cat colours/heldout.jsonl"], "part of a task"),
        (["proposer=command", "proposer.command=cat", "proposer.read=['~']"], "home"),
        (["proposer.command=cat"], "proposer=command"),
    ],
)
def test_a_program_that_cannot_be_used_is_refused_before_anything_is_spent(lab, overrides, message):
    with pytest.raises(InputError, match=message):
        lab.optimize(lab.task(), lab.harness("relay"), *overrides)

    assert not lab.provider.seen


def test_check_starts_the_program_in_the_sandbox(lab):
    findings = lab.json("check", lab.task(), "proposer=claude_code", install(lab, ""))

    assert "9.9.9 (fake) starts" in next(f["detail"] for f in findings if f["check"] == "proposer")


def test_a_program_can_write_a_tasks_first_harness(lab):
    program = install(lab, "assert './try-draft drafts/<name>' in brief; draft(); succeed()")

    lab.cli("init", lab.task(), "--describe", "Ask carefully.", "proposer=claude_code", program)

    assert "carefully" in Path("colours/first_harness/harness.py").read_text()
