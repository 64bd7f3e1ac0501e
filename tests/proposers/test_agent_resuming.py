"""The coding agent goes on after an interruption, also under another release."""

import pytest

from meta_harness import MetaHarnessError, resume
from meta_harness.proposers import tools
from tests.proposers.scripted_agent import QUICK, handing_in
from tests.support.lab import asking, drafting, harness_source, with_proposer
from tests.support.provider import Refuse, Say


def interrupted_after(lab, calls, proposals):
    lab.provider.script = with_proposer(lambda seen: Refuse(400) if seen.turn else Say(calls=calls))
    with pytest.raises(MetaHarnessError, match="refused its request"):
        lab.optimize(
            lab.task(heldout=0),
            lab.harness("relay"),
            iterations=1,
            out="sweep",
            **QUICK | {"proposals": proposals},
        )
    lab.provider.seen.clear()


def test_a_draft_that_was_handed_in_before_an_interruption_counts_once(lab):
    stamp = "shell", {"command": "mkdir drafts/one; date +%N > drafts/one/stamp"}
    interrupted_after(lab, [stamp, *handing_in("one", harness_source(asking("one")), notes="Once.")], 2)
    lab.provider.script = with_proposer(
        lambda seen: Say(calls=handing_in("two", harness_source(asking("two"))))
    )

    sweep = resume("sweep")

    assert list(sweep.candidates.name) == ["relay", "one", "two"]
    assert [seen.turn for seen in lab.provider.seen if "opus" in seen.body["model"]] == [1]
    assert (sweep.path / "proposer/notes.md").read_text() == "Once.\n"


def test_a_conversation_that_starts_over_counts_the_drafts_of_the_first(lab, monkeypatch):
    with monkeypatch.context() as earlier_release:
        earlier_release.delitem(tools.ARGUMENTS, "glob")
        interrupted_after(lab, handing_in("one", harness_source(asking("one"))), 2)
    calls = handing_in("two", harness_source(asking("two")))
    lab.provider.script = with_proposer(lambda seen: Refuse(400) if seen.turn else Say(calls=calls))

    assert list(resume("sweep").candidates.name) == ["relay", "one", "two"]


def test_results_recorded_under_other_tools_are_not_given_to_new_calls(lab, monkeypatch):
    with monkeypatch.context() as earlier_release:
        earlier_release.delitem(tools.ARGUMENTS, "hand_in")
        interrupted_after(lab, [("glob", {"pattern": "*"})] * 2, 1)
    calls = handing_in("careful", harness_source(asking("carefully")))
    lab.provider.script = with_proposer(lambda seen: Refuse(400) if seen.turn else Say(calls=calls))

    assert resume("sweep").result.winner == "0001-careful"


def test_a_refusal_of_the_proposers_request_is_tried_again_on_resume(lab):
    lab.provider.script = with_proposer(lambda seen: Refuse(400) if seen.body.get("tools") else "OK")
    with pytest.raises(MetaHarnessError, match="refused its request"):
        lab.optimize(lab.task(heldout=0), lab.harness("relay"), iterations=1, out="sweep", **QUICK)
    lab.provider.script = with_proposer(drafting(lambda n: {"careful": harness_source(asking("carefully"))}))

    assert resume("sweep").result.winner == "0001-careful"
