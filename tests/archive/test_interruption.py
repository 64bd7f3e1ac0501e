"""Kills, Ctrl-C, second writers and full disks."""

import json
import random
import resource
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest

from meta_harness import InputError, MetaHarnessError, Sweep, resume
from tests.support.kills import Kills
from tests.support.lab import all_text, asking, knows_when_told
from tests.support.provider import Refuse


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("it never happened")


@pytest.mark.parametrize(("iterations", "parallel"), [(2, 1), (3, 3)])
def test_a_sweep_killed_again_and_again_ends_as_an_unbroken_one(lab, iterations, parallel):
    assert Kills(lab, iterations, parallel).run("killed", random.Random(1), most=4) >= 3


def command_lines():
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):  # The process has ended meanwhile.
            yield file.read_bytes()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_process_and_shuts_out_only_other_writers(lab, how):
    lab.provider.latency = 600
    seconds = f"600.{random.SystemRandom().randrange(10**9)}"
    solve = f"subprocess.Popen(['sleep', '{seconds}'], start_new_session=True)\nself.ctx.model(problem)"
    process = lab.start(
        "evaluate",
        lab.task(),
        "--harness",
        lab.harness("h", solve, top="import subprocess"),
        "--out",
        "my sweep",
    )

    def sleepers():
        return f"sleep\0{seconds}\0".encode() in command_lines()

    wait_until(lambda: len(lab.provider.seen) == 9)
    assert sleepers()
    assert Sweep("my sweep").candidates.status[0] == "incomplete"
    with pytest.raises(InputError, match="Another process is writing"):
        resume("my sweep")
    process.send_signal(how)
    stderr = process.communicate(timeout=60)[1]

    wait_until(lambda: not sleepers())
    if how != signal.SIGKILL:
        assert process.returncode == 130
        assert "resume 'my sweep'" in stderr and "Traceback" not in stderr


def test_a_full_disk_loses_nothing_that_was_written(lab):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, resource.RLIM_INFINITY))

    harness = lab.harness("careful", asking("carefully " * 100))
    process = lab.start(
        "evaluate", lab.task(search=90), "--harness", harness, "--out", "sweep", preexec_fn=small_disk
    )
    stderr = process.communicate()[1]

    assert process.returncode == 1 and "make room" in stderr and "Traceback" not in stderr
    kept = (lab.folder / "sweep/traces/0000-careful/colours.jsonl").read_bytes()
    assert kept.endswith(b"\n")
    assert resume("sweep").candidates.score[0] == 1
    assert (lab.folder / "sweep/traces/0000-careful/colours.jsonl").read_bytes().startswith(kept)


def test_half_a_line_is_ignored_by_readers_and_dropped_by_the_writer(lab):
    sweep = lab.evaluate(lab.task(), lab.harness("relay"), "budget.calls=4")
    trace = sweep.path / "traces/0000-relay/colours.jsonl"
    trace.write_bytes(trace.read_bytes() + b'{"event": "score", "item": "sea')

    assert len(sweep.items) == 4
    assert len(resume(sweep.path, budget={"calls": None}).items) == 9
    assert all(map(json.loads, trace.read_bytes().splitlines()))


def test_out_never_overwrites(lab):
    task, harness = lab.task(), lab.harness("relay")
    before = all_text(lab.evaluate(task, harness, out="sweep").path)

    for taken in ("sweep", task):
        with pytest.raises(InputError, match="never overwritten"):
            lab.evaluate(task, harness, out=taken)
    assert all_text("sweep") == before
    assert [lab.evaluate(task, harness).path.name for _ in range(2)] == ["colours", "colours-2"]


@pytest.mark.filterwarnings("ignore:.*has changed since this sweep began")
def test_resume_uses_the_frozen_copies_and_refuses_a_frozen_change(lab):
    lab.provider.script = lambda seen: Refuse(401)
    task, harness = lab.task(), lab.harness("careful", asking("carefully"))
    with pytest.raises(MetaHarnessError):
        lab.evaluate(task, harness, out="sweep")
    lab.provider.script = knows_when_told
    (task / "search.jsonl").write_text("")
    (harness / "harness.py").write_text("")

    for change in (
        "model.name=other",
        "model=openai",
        "seed=1",
        "trials=2",
        "limits.item_seconds=5",
        "model.extra.top_k=1",
    ):
        with pytest.raises(InputError, match=f"{change.partition('=')[0]} is frozen"):
            resume("sweep", overrides=[change])
    allowed = ["model.concurrency=2", f"model.base_url={lab.provider.url}/", "model.key_env=OTHER", "seed=0"]
    assert resume("sweep", overrides=allowed).candidates.score[0] == 1

    (lab.folder / "sweep/blocks/answers.py").write_text("")
    with pytest.raises(InputError, match="frozen parts have been changed: blocks"):
        resume("sweep")
