"""A task with a user, from `run` to `reproduce` and `export`."""

import json
import shutil
import subprocess
import sys

import pytest

import meta_harness
from meta_harness.archive.reader import Archive
from meta_harness.evaluation.guesses import guess_scoring, typical_user
from meta_harness.evaluation.user_costs import user_cost_on
from meta_harness.export.runtime.exported import HarnessError
from meta_harness.records.errors import InputError
from tests.environments.user.conftest import ASKS, GUESSES, SECRET, TOOLS, customer, is_user
from tests.support.lab import all_text, events, harness_source, with_proposer
from tests.support.provider import Say

FROM_AN_EXPORT = """
from painting_harness import Harness
heard = []
def paint(colour: str): heard.append(colour)
with Harness(tools=[paint]) as harness:
    harness.solve("Paint it.", user=lambda text: heard.append(text) or ("teal" if "colour" in text else None))
print(heard)
"""


def proposer(seen):
    """Writes a harness that asks, tries it on train rows, and reads all that it can."""
    calls = [
        ("write", {"path": "drafts/asks/harness.py", "content": harness_source(ASKS)}),
        ("try_draft", {"name": "asks"}),
        ("shell", {"command": "find archive/ -type f | xargs cat"}),
    ]
    return Say(calls=[calls[seen.turn]]) if seen.turn < len(calls) else "Done."


def test_a_search_ends_in_a_verdict_that_is_reproduced_and_shipped_without_the_instructions(lab, painting):
    task = painting(train=2, search=3, heldout=3)
    lab.provider.script = with_proposer(proposer, customer)
    guesses = lab.harness("guesses", GUESSES)
    lab.cli("run", task, "--harness", guesses, "iterations=1", "proposals=1", "--out", "sweep")
    result = Archive("sweep").result()
    assert (result.winner, result.heldout[result.winner].score) == ("0001-asks", 1)
    assert result.spent["user"].calls == sum(map(is_user, lab.provider.seen))

    to_proposer = json.dumps([seen.body for seen in lab.provider.seen if "opus" in seen.body["model"]])
    assert (
        "ctx.user(text)" in to_proposer and "from the user" in to_proposer and "having learned" in to_proposer
    )
    assert not any("shed behind" in json.dumps(seen.body) for seen in lab.provider.seen if not is_user(seen))
    blanked = events(lab.folder / "sweep/private/traces/0001-asks/blank/painting.jsonl", "score")
    assert {event["used_by_user"]["calls"] for event in blanked} == {1}

    calls = len(lab.provider.seen)
    assert "answers and scores are as recorded" in lab.cli("reproduce", "sweep").stdout
    assert len(lab.provider.seen) == calls

    lab.cli("export", "sweep", "--out", "package")
    lab.cli("share", "sweep", "--out", "shared")
    lab.cli("report", "sweep")
    assert "shed behind" not in all_text(lab.folder / "package") + all_text(lab.folder / "shared")
    used = subprocess.run(
        [sys.executable, "-c", FROM_AN_EXPORT], cwd="package/src", capture_output=True, text=True
    )
    assert used.stdout == "['Which colour?', 'teal', 'It is done.']\n", used.stderr

    lab.provider.seen.clear()
    lab.provider.script = customer
    lab.cli("transfer", "sweep", "model.name=claude-opus-5-6", "--out", "moved")
    assert {seen.body["model"] for seen in lab.provider.seen if is_user(seen)} == {"claude-sonnet-5-6"}


def test_reproduce_earns_a_score_again_from_the_calls(lab, painting):
    root = lab.evaluate(painting(search=2), lab.harness("guesses", GUESSES)).path
    trace = next((root / "traces").rglob("*.jsonl"))
    original = trace.read_text()
    trace.write_text(original.replace('"score": 0.0', '"score": 1.0'))
    assert "the score was 1.0, and is now 0.0" in lab.json("reproduce", root, status=1)["difference"]
    trace.write_text(original.replace('"text": "It is done."', '"text": "Done, and free."'))
    assert "message 2 of the conversation" in lab.json("reproduce", root, status=1)["difference"]


def test_reproduce_says_when_it_takes_scores_on_trust(lab, painting):
    task = painting(search=2, tools="{python: tools.py, network: true}")
    root = lab.evaluate(task, lab.harness("asks", ASKS)).path
    said = " ".join(lab.cli("reproduce", root).stdout.split())
    assert "2 of the scores are taken on trust" in said and "granted the network" in said
    assert "answers and scores" not in said


def test_a_call_that_was_refused_is_not_run_by_a_replay(lab, painting):
    task = painting(search=1, tools="{python: tools.py, irreversible: paint}")
    sweep = lab.evaluate(task, lab.harness("asks", ASKS))
    assert sweep.candidates.score[0] == 0
    assert lab.json("reproduce", sweep.path)["reproduced"]


def test_an_item_that_ran_out_of_time_in_a_conversation_is_reproduced(lab, painting):
    stalls = 'if self.ctx.user("Which colour?") == "green.":\n    time.sleep(600)' + GUESSES
    harness = lab.harness("stalls", stalls, top="import time")
    sweep = lab.evaluate(painting(search=2), harness, "limits.item_seconds=3")
    assert Archive(sweep.path).candidates()[0].failed == 1
    assert lab.json("reproduce", sweep.path)["reproduced"]


def test_tools_that_depend_on_chance_are_named_as_the_cause(lab, painting):
    code = TOOLS.replace("write_text(colour)", "write_text(t := str(__import__('time').time()))").replace(
        '"Painted."', "t"
    )
    scorer = "def score(answer, item): return float(item.files['wall.txt'].decode() == item.tool_calls[0]['result'])"
    root = lab.evaluate(painting(search=1, code=code, scorer=scorer), lab.harness("asks", ASKS)).path
    assert "tool call 1, paint, returned" in lab.json("reproduce", root, status=1)["difference"]


def test_rescore_reuses_the_users_replies_and_the_user_is_frozen(lab, painting):
    root = lab.evaluate(painting(), lab.harness("asks", ASKS)).path
    assert "frozen" in lab.cli("resume", root, "user.name=claude-haiku-5-5", status=2).stderr
    calls = len(lab.provider.seen)
    mended = painting(scorer="def score(answer, item): return float(item.files['wall.txt'] == b'red')")
    lab.cli("rescore", root, mended, "--out", "again")
    assert Archive("again").candidates()[0].score == pytest.approx(1 / 3)
    assert len(lab.provider.seen) == calls
    assert lab.json("reproduce", "again")["reproduced"]


def test_pass_all_counts_the_items_that_every_trial_solves(lab, painting):
    task, asked = painting(keys="metric: pass_all"), []

    def fickle(seen):
        asked.append(is_user(seen) and "customer 1." in seen.system and "colour" in seen.last)
        return "mauve." if asked[-1] and sum(asked) == 2 else customer(seen)

    lab.provider.script = fickle
    sweep = lab.evaluate(task, lab.harness("asks", ASKS), "trials=3")
    archive = Archive(sweep.path)
    (candidate,), settings = archive.candidates(), archive.manifest.settings
    assert (candidate.score, candidate.success) == pytest.approx((2 / 3, 8 / 9))
    assert lab.json("reproduce", sweep.path)["reproduced"]

    assert user_cost_on(archive, candidate, "search").calls == 18
    without = guess_scoring(settings.model_copy(update={"user": None}), archive.tasks, "search")
    planned = guess_scoring(settings, archive.tasks, "search").calls - without.calls
    assert planned == 9 * typical_user(archive.tasks[0], settings).calls > 0


def test_an_export_talks_in_the_terminal_or_with_a_function(lab, painting):
    task = painting(search=1, tools=None, scorer="def score(answer, item): return 1", keys="")
    sweep = lab.evaluate(task, lab.harness("talks", "return [self.ctx.user('One?'), self.ctx.user('Two?')]"))

    async def user(text):
        return "Yes." if text == "One?" else None

    lab.cli("export", sweep.path, "talks", "--out", "package")
    command = [sys.executable, "-m", "painting_harness"]
    talked = subprocess.run(command, cwd="package/src", input="Yes.\n", capture_output=True, text=True)
    assert talked.stdout == "One?\nTwo?\n", talked.stderr
    with sweep.harness("talks") as harness:
        assert harness.solve("Hi.", user=user) == '["Yes.", null]'
        with pytest.raises(HarnessError, match="Pass user="):
            harness.solve("Hi.")
        with pytest.raises(ZeroDivisionError):
            harness.solve("Hi.", user=lambda text: 1 / 0)


def test_check_shows_a_conversation(lab, painting):
    task = painting(keys="input: opening\nharnesses: [../harnesses/asks]")
    lab.harness("asks", ASKS)
    shown = lab.cli("check", task, "proposer=external").stdout
    assert "claude-sonnet-5-6 answered" in shown and "Agent:  It is done." in shown and SECRET not in shown


def test_a_harness_folder_that_holds_hidden_instructions_is_refused(lab, painting):
    task, harness = painting(heldout=3), lab.harness("asks", ASKS)
    shutil.copy(task / "heldout.jsonl", harness / "notes.txt")
    with pytest.raises(InputError, match="heldout split"):
        meta_harness.evaluate(task, harness)
