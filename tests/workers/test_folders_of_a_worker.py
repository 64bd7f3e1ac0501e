"""A harness has a home of its own, and under bubblewrap sees the same paths in every run."""

import json
from pathlib import Path

from tests.support.lab import events

LEARN = "open(os.path.expanduser('~/.learned'), 'w').write('yes')"
SOLVE = """
    os.makedirs(os.path.expanduser("~/.claude/projects"))
    places = [os.getcwd(), os.environ["HOME"], __file__, blocks.__file__, os.path.realpath(".claude")]
    self.ctx.model(str(places))
    return [places, sorted(os.listdir(os.environ["HOME"]))]
"""


def answers(lab, sandbox):
    harness = lab.harness("looks", SOLVE, learn=LEARN, top="import os, blocks")
    (harness / ".claude").mkdir()
    (harness / ".claude/settings.json").write_text("{}")
    sweep = lab.evaluate(lab.task(search=2), harness, f"sandbox={sandbox}", out="sweep")
    return [
        json.loads(scored["answer"]) for scored in events(next(sweep.path.glob("traces/*/*.jsonl")), "score")
    ]


def test_paths_in_a_prompt_do_not_break_a_replay(lab, bubblewrap):
    first, second = answers(lab, "bubblewrap")

    assert all(place.startswith("/worker/") for place in first[0]) and first[0][0] != second[0][0]
    assert first[1] == second[1] == [".claude", ".learned"]
    assert lab.json("reproduce", "sweep")["reproduced"]


def test_under_landlock_the_home_is_its_own_and_a_replay_blames_the_path(lab):
    (work, home, *_), listing = answers(lab, "landlock")[0]

    assert Path(home).parent == Path(work).parent and listing == [".claude", ".learned"]
    assert (
        "path of its own folder" in lab.json("reproduce", "sweep", "sandbox=landlock", status=1)["difference"]
    )
