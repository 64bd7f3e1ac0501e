"""A harness's fault is a score; the scorer's is not."""

import json

import pytest

from meta_harness import InputError, MetaHarnessError, Sweep
from tests.support.lab import all_text, events

FORGED_HTTP = {"op": "http", "id": 0, "method": "GET", "path": "/v1/models"}
MISDEEDS = {
    "exception": ("raise ValueError('no good')", "ValueError: no good"),
    "exit": ("os._exit(7)", "exited with status 7"),
    "exit/signal": ("os.kill(os.getpid(), 11)", "signal 11"),
    "exception/sys.exit": ("raise SystemExit(0)", "SystemExit"),
    "time": ("while True: pass", "limits.item_seconds=1"),
    "time/asleep": ("time.sleep(600)", "limits.item_seconds=1"),
    "memory": ("hoard = bytearray(2 << 30)", "limits.memory_mb=512"),
    "output": ("while True: print('x' * 1000)", "limits.output_mb=0.1"),
    "output/logs": ("while True: self.ctx.log('spam', text='x' * 1000)", "limits.output_mb=0.1"),
    "output/channel": ("self.ctx._host._channel._socket.sendall(b'[1]\\n'); time.sleep(9)", "channel"),
    "output/http": (f"self.ctx._host._channel._send({FORGED_HTTP}); time.sleep(9)", "channel"),
    "output/gave_up": ("self.ctx._host._channel._send({'op': 'gave_up', 'id': 0}); time.sleep(9)", "channel"),
    "calls": ("while True: self.ctx.model('again')", "limits.item_calls=5"),
    "processes": ("subprocess.Popen(['sleep', '600'], start_new_session=True)", "child process"),
    "answer": ("return {'score': {1}}", "returned a dict that JSON cannot hold"),
    "answer/none": ("return None", "returned NoneType"),
}
LIMITS = {"item_seconds": 1, "memory_mb": 512, "output_mb": 0.1, "item_calls": 5}


@pytest.mark.parametrize("sandbox", ["auto", "landlock"])
def test_each_misdeed_fails_its_own_item_and_no_other(lab, sandbox):
    cases = "".join(
        f"if '{6000 + n}' in problem:\n    {code}\n" for n, (code, _) in enumerate(MISDEEDS.values())
    )
    harness = lab.harness(
        "bad", f"{cases}return self.ctx.model('carefully ' + problem).text", top="import os, subprocess, time"
    )

    sweep = lab.evaluate(lab.task(search=len(MISDEEDS) + 6), harness, limits=LIMITS, sandbox=sandbox)

    items = sweep.items.sort_values("input").to_dict("records")
    for item, (name, (_, reason)) in zip(items, MISDEEDS.items(), strict=False):
        assert (item["failure"], item["score"]) == (name.partition("/")[0], 0), name
        assert reason in item["feedback"], name
    assert [item["score"] for item in items[len(MISDEEDS) :]] == [1] * 6
    assert sweep.candidates.loc[0, ["status", "failed"]].tolist() == ["scored", len(MISDEEDS)]


def test_a_traceback_is_in_the_trace_without_this_machines_folders(lab):
    solve = "return json.loads(problem) if '6000' in problem else 'red'"
    sweep = lab.evaluate(lab.task(search=2), lab.harness("bad", solve, top="import json"))

    [failure] = events(sweep.path / "traces/0000-bad/colours.jsonl", "failure")
    assert 'File "harness.py", line 7, in solve' in failure["traceback"]
    assert 'File "/' not in failure["traceback"]


def test_an_item_that_kills_the_worker_fails_alone(lab):
    solve = "if '6001' in problem: os.kill(WORKER, 9); os._exit(1)\nreturn 'red'"
    harness = lab.harness("parricide", solve, top="import os\nWORKER = os.getpid()")

    items = lab.evaluate(lab.task(search=4), harness).items

    assert items[items.failure.notna()].input.tolist() == ["What colour is object 6001?"]


def test_waiting_for_the_model_is_not_the_harnesss_time(lab):
    lab.provider.latency = 0.4

    sweep = lab.evaluate(
        lab.task(search=4), lab.harness("relay"), "model.concurrency=1", "limits.item_seconds=0.3"
    )

    assert sweep.candidates.failed[0] == 0


def test_printing_a_forged_event_changes_nothing(lab):
    forged = json.dumps({"event": "score", "item": "search-000", "trial": 0, "score": 1, "op": "done"})

    sweep = lab.evaluate(lab.task(), lab.harness("forger", f"print({forged!r})\nreturn 'wrong'"))

    assert sweep.candidates.score[0] == 0
    assert events(sweep.path / "traces/0000-forger/colours.jsonl", "print")[0]["text"] == forged + "\n"


def test_a_harness_that_cannot_load_or_learn_is_invalid_with_the_reason(lab):
    harnesses = [
        lab.harness("syntax", "return ("),
        lab.harness("imports", top="import no_such_module"),
        lab.harness("learns", learn="raise KeyError('lesson')"),
        lab.harness("fine"),
    ]

    with pytest.raises(InputError, match=r"0000-syntax does not work.*SyntaxError"):
        lab.evaluate(lab.task(), harnesses, out="sweep")

    candidates = Sweep("sweep").candidates
    assert candidates.status.tolist() == ["invalid"] * 3 + ["scored"]
    for reason, expected in zip(candidates.reason, ["SyntaxError", "no_such_module", "lesson"], strict=False):
        assert expected in reason


@pytest.mark.parametrize("command", ["evaluate", "run"])
def test_a_starting_harness_that_crashes_on_every_item_stops_the_sweep(lab, command):
    starting = ["--harness", lab.harness("broken", "return {}['typo']"), "--harness", lab.harness("fine")]

    done = lab.fork(command, lab.task(), *starting, "iterations=1", "--out", "sweep").finish()

    assert done.returncode == 2
    assert "0000-broken does not work: it failed on all 9 items" in done.stderr
    assert "return {}['typo']" in done.stderr and "KeyError: 'typo'" in done.stderr
    assert Sweep("sweep").candidates.status.tolist() == ["invalid", "scored"]
    assert not any("opus" in seen.body["model"] for seen in lab.provider.seen)
    if command == "run":
        assert lab.json("resume", "sweep", "iterations=0")["baseline"] == "0001-fine"


def scorer(body):
    return {
        "extra": "scorer: scorer.py:score",
        "files": {"scorer.py": f"def score(answer, item):\n    {body}\n"},
    }


def test_a_users_scorer_sees_the_row_and_the_logs_and_gives_feedback_and_metrics(lab):
    task = lab.task(
        **scorer("return {'score': 0.5, 'feedback': item.row['colour'], 'metrics': {'n': item.logs[0]['n']}}")
    )

    items = lab.evaluate(task, lab.harness("logs", "self.ctx.log('count', n=3)\nreturn 'x'")).items

    assert set(items.score) == {0.5}
    assert set(items.metric_n) == {3}
    assert items.feedback.tolist() == items.target.tolist()


@pytest.mark.parametrize("fault", ["1 / 0", "float('nan')", "'high'", "-1"])
def test_a_scorers_fault_leaves_the_item_unscored(lab, fault):
    task = lab.task(**scorer(f"return {fault} if '6002' in item.input else 1"))

    with pytest.raises(MetaHarnessError, match="1 item is unscored through the scorer's fault"):
        lab.evaluate(task, lab.harness("relay"), out="sweep")

    candidate = Sweep("sweep").candidates.iloc[0]
    assert (candidate.status, candidate.score, candidate["items"]) == ("incomplete", None, 8)


def test_a_scorer_that_cannot_load_costs_no_call(lab):
    task = lab.task(
        extra="scorer: s.py:score", files={"s.py": "import missing\ndef score(answer, item): ..."}
    )

    with pytest.raises(MetaHarnessError, match=r"cannot be loaded.*missing"):
        lab.evaluate(task, lab.harness("relay"))

    assert not lab.provider.seen


def test_a_failed_item_improves_neither_score_nor_cost_when_minimising(lab):
    parts = scorer("return len(answer)")
    task = lab.task(extra=parts["extra"] + "\ndirection: minimize\nworst: 5", files=parts["files"])
    steady = lab.harness("steady", "self.ctx.model(problem)\nreturn 'far too long'")
    crashing = lab.harness(
        "crashing", "assert '6000' in problem\nself.ctx.model(problem)\nreturn 'far too long'"
    )

    candidates = lab.evaluate(task, [steady, crashing]).candidates

    assert candidates.score.tolist() == [5, 5]
    assert candidates.tokens_per_item[1] >= candidates.tokens_per_item[0]


def test_tasks_that_pull_in_opposite_directions_are_refused(lab):
    parts = scorer("return 1")
    low = lab.task("low", extra=parts["extra"] + "\ndirection: minimize\nworst: 5", files=parts["files"])

    with pytest.raises(InputError, match="all must maximise"):
        lab.evaluate([lab.task(), low], lab.harness("relay"))


@pytest.mark.parametrize("model", ["anthropic", "openai"])
def test_any_text_is_stored_read_back_and_shown(lab, model):
    text = "half \ud83d pair, nul \0, escape \x1b[2J, [bold]markup[/], separator \u2028, 汉字, NaN"
    lab.provider.script = lambda seen: text
    solve = """
    reply = self.ctx.model(problem).text
    self.ctx.log("odd", x=float("nan"), y=reply)
    print(reply)
    return self.ctx.model(reply).text
    """

    sweep = lab.evaluate(lab.task(search=2), lab.harness("echo", solve), model=model)

    assert set(sweep.items.answer) == set(sweep.calls.text) == {text}
    for line in all_text(sweep.path / "traces").split("\n")[:-1]:
        json.loads(line, parse_constant=pytest.fail)
    shown = lab.cli("trace", sweep.path, "0").stdout
    assert "[bold]markup[/]" in shown and "汉字" in shown and "\x1b" not in shown
    assert lab.json("reproduce", sweep.path)["reproduced"]
