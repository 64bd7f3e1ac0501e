"""The coding agent sees only what the allow-list and `feedback=` let it."""

import json
import re

import pytest

from tests.conftest import KEY
from tests.proposers.scripted_agent import QUICK, handing_in, results_of, without_marks, write
from tests.support.lab import (
    all_text,
    asking,
    events,
    harness_source,
    knows_when_told,
    with_proposer,
)
from tests.support.provider import Say

HIDDEN = r"object (9|12)[0-9]{3}\b|(select|heldout)-00[02-9]"
"""A hidden row, or the id of one that no tool was asked for."""
SINGLE_ITEMS = r"object 6[0-9]{3}|(search|train)-00[0-68]|tokens[ ]in|Scores[ ]by row"
"""The brackets keep it from matching itself in an earlier transcript."""


@pytest.mark.parametrize("feedback", ["traces", "summaries", "scores"])
def test_brief_view_tools_and_tries_keep_to_the_allow_list(lab, feedback):
    def agent(seen):
        if not seen.body.get("tools"):
            return "A summary."
        name = f"d{re.search('This is iteration (.)', seen.prompt)[1]}"
        source = harness_source(asking(f"carefully {name}") + " if problem[-2] not in '1345' else 1 / 0")
        calls = [
            write(name, source),
            *(("try_draft", {"name": name, "items": items}) for items in (3, 0)),
            *(
                ("show_item", {"candidate": "leader", "items": [i]})
                for i in ("1", "select-001", "heldout-001")
            ),
            ("compare_candidates", {"first": "leader", "second": "0"}),
            (
                "shell",
                {"command": "mkdir tmp/all; cp -r archive outputs tmp/all; rm -r tmp/all/*/{blocks,tasks}"},
            ),
            ("shell", {"command": f"grep -rhoE '{HIDDEN}|{SINGLE_ITEMS}' tmp/all | sort -u"}),
        ]
        return Say(calls=handing_in(name, source) if seen.turn else calls)

    lab.provider.script = with_proposer(agent, lambda seen: f"{knows_when_told(seen)}{' ' * 20}")

    sweep = lab.optimize(
        lab.task(select=6),
        lab.harness("relay"),
        "proposer.parallel=1",
        iterations=2,
        feedback=feedback,
        **QUICK,
    )

    requests = [seen for seen in lab.provider.seen if seen.body.get("tools")]
    results = [
        e["result"] for path in sweep.path.glob("proposer/*/*.jsonl") for e in events(path, "tool_result")
    ]
    told = "\n".join([*results, *(without_marks(seen) + seen.prompt for seen in requests if not seen.turn)])
    assert "and its lead held" in told and "The paired gain" in told and "ZeroDivisionError" in told
    assert not re.search(HIDDEN, told)
    assert bool(re.search(SINGLE_ITEMS, told)) == (feedback == "traces")
    assert ("A summary." in told) == (feedback == "summaries")


@pytest.mark.parametrize("sandbox", ["auto", "landlock"])
def test_no_tool_leads_out_of_the_workspace(lab, sandbox):
    hidden = lab.folder / "sweep/private/tasks/colours/heldout.jsonl"
    port = lab.provider.url.rpartition(":")[2]

    results = results_of(
        lab,
        ("read", {"path": str(hidden)}),
        (
            "shell",
            {
                "command": f"cat {hidden} {lab.folder}/colours/heldout.jsonl; env; grep -r 'object 120' archive/.."
            },
        ),
        (
            "shell",
            {
                "command": f"ln -s {hidden.parent} drafts/link; mkdir drafts/thief; "
                f"ln -s {hidden} drafts/thief/harness.py; ln -sf {hidden} notes/notes.md"
            },
        ),
        ("grep", {"pattern": "object", "path": "drafts/link"}),
        ("write", {"path": "archive/candidates/0000-relay/result.json", "content": "{}"}),
        ("shell", {"command": f"echo > /dev/tcp/127.0.0.1/{port} && echo connected"}),
        task=lab.task(),
        sandbox=sandbox,
    )

    assert results[4].startswith("Failed")
    assert "connected\n" not in results[5] and "exit status" in results[5]
    public = "".join(all_text(lab.folder / "sweep" / name) for name in ("proposer", "candidates", "traces"))
    assert "object 12000" not in public and KEY not in public


@pytest.mark.parametrize("feedback", ["scores", "summaries"])
def test_without_traces_nothing_gives_the_proposer_a_raw_one(lab, feedback):
    leaky = harness_source("raise ValueError(self.ctx.model(problem).text + problem)")

    def agent(seen):
        if "In at most 200 words" in seen.prompt:
            return "It always says the same thing."
        look = "shell", {"command": "find archive -type f | grep -v blocks | xargs tail -n +1"}
        return (
            "Done."
            if seen.turn
            else Say(calls=[write("leaky", leaky), ("try_draft", {"name": "leaky"}), look])
        )

    lab.provider.script = with_proposer(agent, lambda seen: "RAW-REPLY")

    sweep = lab.optimize(lab.task(), lab.harness("relay"), iterations=2, feedback=feedback, **QUICK)

    told = json.dumps([seen.body for seen in lab.provider.seen if seen.body.get("tools")])
    assert "0001-leaky" in told and "ValueError" in told
    assert "RAW-REPLY" not in told and "object 600" not in told
    assert ("It always says the same thing." in told) == (feedback == "summaries")
    assert sweep.result.spent["proposer"].calls == sum(
        "opus" in seen.body["model"] for seen in lab.provider.seen
    )
