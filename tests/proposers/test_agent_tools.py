"""What the coding agent's tools answer, through the real SDKs."""

import re

from tests.proposers.scripted_agent import QUICK, handing_in, results_of, write
from tests.support.lab import RELAY, asking, colour_of, events, harness_source, with_proposer
from tests.support.provider import Say


def test_a_draft_that_is_plainly_invalid_uses_up_no_place(lab):
    careful = harness_source(asking("carefully"))

    results = results_of(
        lab,
        *handing_in("draft", "def ("),
        *handing_in("draft", harness_source()),
        *handing_in("draft", careful, parents=["nobody"]),
        *handing_in("draft", careful),
    )

    assert "Not handed in. Invalid: harness.py, line 1" in results[1]
    assert "same code as 0000-relay" in results[3] and "no candidate 'nobody'" in results[5]
    assert results[7] == "Handed in as 0001-draft. That ends this iteration."


def test_a_try_is_paired_with_the_parent_and_reading_replies_differently_is_free(lab):
    def model(seen):
        return f"{colour_of(re.findall(r'object (.*)[?]', seen.last)[0])}, I think"

    tries = [
        write("reader", harness_source(f"{RELAY}.partition(',')[0]")),
        ("try_draft", {"name": "reader", "items": 0}),
        write("other", harness_source(asking("please"))),
        ("try_draft", {"name": "other", "items": 0}),
        ("try_draft", {"name": "reader"}),
        ("read", {"path": "outputs/try-reader-colours.txt"}),
    ]
    lab.provider.script = with_proposer(lambda seen: "Done." if seen.turn else Say(calls=tries), model)

    sweep = lab.optimize(lab.task(heldout=0), lab.harness("relay"), iterations=1, out="sweep", **QUICK)

    transcript = sweep.path / "proposer/iteration-001/transcript.jsonl"
    _, replayed, _, refused, tried, trace = (event["result"] for event in events(transcript, "tool_result"))
    assert "at no cost, it scored 1.000 on 9 search items" in replayed and "better on 9" in replayed
    assert "makes requests that 0000-relay did not" in refused
    assert "0000-relay scored 0.000" in tried and "The paired gain is +1.000 (95% interval" in tried
    assert "000=1 (was 0), 001=1 (was 0), 002=1 (was 0)" in tried and "in 3 calls" in tried
    assert trace.count("I think") == 3
    sent = [
        event["item"] for path in sweep.path.glob("private/calls/tries/*") for event in events(path, "sent")
    ]
    assert sorted(sent) == ["train-000", "train-001", "train-002"]


def test_outputs_are_bounded_and_can_be_paged(lab):
    harness = lab.harness("chatty", "print('a' * 5_000_000 + 'needle')\nreturn 'red'")
    trace = "archive/traces/0000-chatty/colours.jsonl"

    results = results_of(
        lab,
        ("shell", {"command": f"cat {trace}"}),
        ("read", {"path": trace}),
        ("grep", {"pattern": "needle", "path": trace}),
        ("shell", {"command": "seq 100000"}),
        ("read", {"path": "outputs/1.3.txt", "offset": 50000, "limit": 2}),
        ("shell", {"command": "sleep 600"}),
        task=lab.task(search=1, heldout=0),
        harness=harness,
        stop={"perfect": False},
        proposer={"shell_seconds": 3},
    )

    assert max(map(len, results)) < 17_000
    assert "limit=1 column=" in results[1] and "needle" in results[2]
    assert "outputs/1.3.txt" in results[3]
    assert results[4] == "50000\t50000\n50001\t50001\n[more: continue with offset=50002]"
    assert results[5] == "[stopped after 3 s]"


def test_mistakes_come_back_as_text_and_a_draft_can_be_edited_and_tried(lab):
    results = results_of(
        lab,
        ("reed", {}),
        ("read", {"file": "x"}),
        write("draft", harness_source("return missing")),
        ("try_draft", {"name": "draft"}),
        ("edit", {"path": "drafts/draft/harness.py", "old": "self", "new": "me"}),
        ("edit", {"path": "drafts/draft/harness.py", "old": "return missing", "new": asking("carefully")}),
        ("try_draft", {"name": "draft", "items": 2}),
    )

    assert "Did you mean 'read'" in results[0] and "path: Field required" in results[1]
    assert "NameError" in results[3] and "Not changed" in results[4]
    assert "1.000 on 2 others" in results[6] and "carefully What colour is object 300" in results[6]


def test_a_long_try_gives_the_score_and_only_the_worst_rows(lab):
    draft = write("draft", harness_source(asking("carefully") + " if problem[-2] > '3' else 'none'"))
    lab.provider.script = with_proposer(
        lambda seen: (
            "Done." if seen.turn else Say(calls=[draft, ("try_draft", {"name": "draft", "items": 20})])
        )
    )

    sweep = lab.optimize(lab.task(train=60, heldout=0), lab.harness("relay"), iterations=1, **QUICK)

    told = events(sweep.path / "proposer/iteration-001/transcript.jsonl", "tool_result")[-1]["result"]
    assert told.startswith("colours: having learned 40 train rows, it scored 0.") and "on 20 others" in told
    assert len(rows := told.split("== ")[1:]) == 2 and "answer: none" in rows[0]
    assert "'What colour is object 3041?'; target: 'blue'; answer: 'none'" in rows[1]
