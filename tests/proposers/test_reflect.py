import re

import pytest

from meta_harness import resume
from meta_harness.records.errors import MetaHarnessError
from tests.support.lab import with_proposer
from tests.support.provider import Refuse, Say

EDIT = """Name: ask carefully
Hypothesis: The model needs to be told.
<<<<<<< SEARCH
self.ctx.model(problem)
=======
self.ctx.model('carefully ' + problem)
>>>>>>> REPLACE
"""


def reflect(lab, script, overrides=(), **settings):
    lab.provider.script = with_proposer(script)
    task = lab.task(search=6, heldout=12, select=3, extra="labels: [red, green, blue]")
    settings = {"iterations": 1, "proposals": 1, "controls": False, **settings}
    return lab.optimize(task, lab.harness("relay"), "proposer=reflect", *overrides, out="sweep", **settings)


def asked(lab):
    return [seen for seen in lab.provider.seen if "opus" in seen.body["model"]]


def test_one_call_without_tools_gives_one_proposal(lab):
    def script(seen):
        return EDIT if "proposal 1 of 2" in seen.prompt else "Name: ask carefully\nI am not sure."

    sweep = reflect(lab, script, proposals=2)

    candidates = sweep.candidates.set_index("name")
    assert candidates.loc["ask-carefully-1", ["score", "parents", "hypothesis"]].tolist() == [
        *(1, ("0000-relay",), "The model needs to be told.")
    ]
    assert "changed no file" in candidates.reason["ask-carefully-2"]
    assert sweep.result.verdict == "better"
    assert len(asked(lab)) == 2 and not any(seen.body.get("tools") for seen in asked(lab))
    assert all("return self.ctx.model(problem).text" in seen.prompt for seen in asked(lab))
    assert len({re.search("above all where `(.*?)`", seen.prompt)[1] for seen in asked(lab)}) == 2
    assert lab.json("reproduce", sweep.path)["reproduced"]


@pytest.mark.parametrize(("feedback", "splits"), [("traces", {3, 6}), ("scores", {3})])
def test_it_is_shown_only_the_rows_that_the_feedback_allows(lab, feedback, splits):
    reflect(lab, lambda seen: EDIT, iterations=2, feedback=feedback)

    numbers = re.findall(r"object (\d+)", "".join(str(seen.body) for seen in asked(lab)))
    assert {
        int(number) // 1000 for number in numbers
    } == splits  # Train rows are from 3000, search from 6000.
    first, second = (seen.body["system"] for seen in asked(lab))
    assert str(first).count("Forbidden") == 1 and text_of(first) == text_of(second)


def text_of(system):
    return system if isinstance(system, str) else "".join(block["text"] for block in system)


def test_a_model_with_a_small_context_gets_a_shorter_request(lab):
    def script(seen):
        return Refuse(400, "prompt is too long") if "Ideas tried" in seen.prompt else EDIT

    assert reflect(lab, script).result.winner == "0001-ask-carefully"


def test_a_reply_that_was_cut_off_is_not_applied(lab):
    sweep = reflect(lab, lambda seen: Say(EDIT, stop="max_tokens"))

    assert sweep.candidates.status[1] == "invalid" and "cut off" in sweep.candidates.reason[1]


def test_a_resume_pays_only_for_the_proposal_that_was_missing(lab):
    def script(seen):
        return EDIT if "proposal 1 of 2" in seen.prompt else Refuse(401, delay=0.3)

    with pytest.raises(MetaHarnessError):
        reflect(lab, script, proposals=2)
    lab.provider.seen, lab.provider.script = [], with_proposer(lambda seen: EDIT.replace("'carefully", "'so"))

    assert resume("sweep").candidates.name.tolist() == ["relay", "ask-carefully-1", "ask-carefully-2"]
    assert len(asked(lab)) == 1


def test_a_limit_that_allows_no_call_is_an_error_and_a_modest_one_sends_the_calls_in_turn(lab):
    with pytest.raises(MetaHarnessError, match="does not cover the proposer's first call"):
        reflect(lab, lambda seen: EDIT, proposals=2, overrides=["proposer.usd=0.2"])
    assert not asked(lab) and not (lab.folder / "sweep/private/picks").exists()

    assert resume("sweep", overrides=["proposer.usd=0.5"]).result.verdict == "better"
    assert len(asked(lab)) == 2
