"""The bundled harnesses in the real product: sandbox, SDK and replay. The replies are scripted."""

import json
import re

import pytest

from meta_harness.archive.files import read_folder
from meta_harness.leakage.scan import Scan
from meta_harness.tasks.bundled import bundled_root
from meta_harness.tasks.loading import load_task
from tests.support.lab import colour_of
from tests.support.provider import Say

FOLDERS = sorted(file.parent for file in bundled_root("candidates").glob("*/harness.py"))
LEAVES_A_CHILD = """
import subprocess

def colour(n):
    subprocess.Popen(["sleep", "60"])
    return ["red", "green", "blue"][n % 3]
"""
EQUIPMENT = """
from types import SimpleNamespace
from blocks.tools import tool

@tool
def look(n: int):
    return "padding " * 7000 + ["red", "green", "blue"][n % 3]

class Harness(Harness):
    def __init__(self, ctx):
        ctx.tools = {"look": look}
        ctx.corpus = [SimpleNamespace(input="What colour is coal?", target="Divide by three.")]
        super().__init__(ctx)
"""


def equipped(lab, name):
    """A copy of a bundled harness that finds a tool and a corpus in its context."""
    folder = lab.folder / name
    folder.mkdir()
    (folder / "harness.py").write_text(
        (bundled_root("candidates") / name / "harness.py").read_text() + EQUIPMENT
    )
    return folder.name


def number_in(seen):
    return int(re.findall(r"object (\d+)", json.dumps(seen.body))[-1])


def require_solved_and_reproduced(lab, names, **task):
    sweep = lab.evaluate(lab.task(train=4, search=1, heldout=0, **task), names)
    assert dict(zip(sweep.candidates.name, sweep.candidates.score, strict=True)) == dict.fromkeys(names, 1)
    calls = len(lab.provider.seen)
    assert lab.json("reproduce", sweep.path)["reproduced"]
    assert len(lab.provider.seen) == calls


def test_a_playbook_learned_online_is_used_and_replays(lab):
    def script(seen):
        if "## Mistakes" in seen.last:
            return "Lesson: Divide by three."
        return colour_of(number_in(seen)) if "Divide by three" in json.dumps(seen.body) else "mauve"

    lab.provider.script = script
    require_solved_and_reproduced(lab, ["playbook"], extra="learning: online\nbatch_size: 2")


def test_reasoning_and_staged_harnesses_replay(lab):
    lab.provider.script = lambda seen: Say(f"Answer: {colour_of(number_in(seen))}", thinking="Hmm.")
    require_solved_and_reproduced(lab, ["majority_vote", "self_refine", "reflexion", "staged"])


def test_retrieval_from_a_corpus_replays(lab):
    lab.provider.script = lambda seen: (
        colour_of(number_in(seen)) if "Divide by three" in seen.last else "mauve"
    )
    require_solved_and_reproduced(lab, [equipped(lab, "bm25_retrieval")])


def test_agents_send_their_thinking_back_with_a_clipped_result_and_replay(lab):
    def script(seen):
        if not seen.body.get("tools"):
            return "1. Look at it"
        if not seen.turn:
            return Say(calls=[("look", {"n": number_in(seen)})], thinking="Hmm.")
        return "Answer: " + re.search("red|green|blue", seen.prompt.rpartition("padding")[2])[0]

    lab.provider.script = script
    require_solved_and_reproduced(lab, [equipped(lab, "react"), equipped(lab, "plan_execute")])
    continued = [seen for seen in lab.provider.seen if seen.turn]
    assert {seen.messages[1]["content"][0]["type"] for seen in continued} == {"thinking"}
    assert all("Middle cut" in seen.prompt for seen in continued)


def test_a_model_written_tool_runs_in_the_sandbox_and_leaves_no_process(lab):
    def script(seen):
        tests = [{"arguments": {"n": 1}, "expected": "green"}]
        calls = [
            ("write_tool", {"name": "colour", "source": LEAVES_A_CHILD, "tests": tests}),
            ("run_tool", {"name": "colour", "arguments": {"n": number_in(seen)}}),
        ]
        return Say(calls=[calls[seen.turn]], thinking="Hmm.") if seen.turn < 2 else f"Answer: {seen.last}"

    lab.provider.script = script
    require_solved_and_reproduced(lab, ["tool_maker"])


@pytest.mark.parametrize(("name", "branches"), [("team_fan_out", 3), ("team_hierarchy", 4)])
def test_parallel_members_overlap_and_replay(lab, name, branches):
    def script(seen):
        team = re.search(r"You supervise a team: (\w+), (\w+)", json.dumps(seen.body))
        if team and not seen.turn:
            return "\n".join(f"@{member}: look" for member in team.groups())
        # Members are slow to get their replies, so that those which run at once are seen together.
        return Say(f"Answer: {colour_of(number_in(seen))}", delay=0 if "## Reports" in seen.last else 1)

    lab.provider.script = script
    require_solved_and_reproduced(lab, [name])
    assert lab.provider.most_at_once == branches


def test_no_bundled_harness_looks_memorised():
    scan = Scan([load_task("tickets")])
    sources = {folder.name: read_folder(folder) for folder in FOLDERS}
    reasons = {name: scan.memorised(files) or scan.hidden_rows(files) for name, files in sources.items()}
    assert "react" in reasons
    assert reasons == dict.fromkeys(sources)
