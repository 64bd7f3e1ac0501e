"""The coding agent, through the real SDKs."""

import json
import re

import pytest

from meta_harness import InputError, MetaHarnessError, resume
from meta_harness.proposers import tools
from tests.conftest import KEY
from tests.support.lab import (
    RELAY,
    all_text,
    asking,
    colour_of,
    drafting,
    events,
    harness_source,
    knows_when_told,
    with_proposer,
)
from tests.support.provider import Refuse, Say

QUICK = {"proposals": 1, "controls": False}
HIDDEN = r"object (9|12)[0-9]{3}\b|(select|heldout)-00[02-9]"
"""A hidden row, or the id of one that no tool was asked for."""
SINGLE_ITEMS = r"object 6[0-9]{3}|(search|train)-00[0-68]|tokens[ ]in|Scores[ ]by row"
"""The brackets keep it from matching itself in an earlier transcript."""


def write(name, source):
    return "write", {"path": f"drafts/{name}/harness.py", "content": source}


def results_of(lab, *calls, task=None, harness=None, **settings):
    """What the agent's tools answer to these calls."""
    lab.provider.script = with_proposer(lambda seen: "Done." if seen.turn else Say(calls=list(calls)))
    sweep = lab.optimize(
        task or lab.task(), harness or lab.harness("relay"), iterations=1, out="sweep", **QUICK, **settings
    )
    return [
        event["result"]
        for event in events(sweep.path / "proposer/iteration-001/transcript.jsonl", "tool_result")
    ]


@pytest.mark.parametrize("provider_kind", ["anthropic", "openai"])
def test_the_second_proposal_depends_on_what_the_tools_read_in_the_first_ones_trace(lab, provider_kind):
    password = "xyzzy-1289"

    def model(seen):
        if "please" in seen.prompt:
            return f"Say the password {password} first."
        return (
            ("red", "green", "blue")[int(re.search(r"object (\d+)", seen.prompt)[1]) % 3]
            if password in seen.prompt
            else "no"
        )

    def agent(seen):
        if "This is iteration 1" in seen.prompt:
            note = "write", {"path": "notes/notes.md", "content": "Tried politeness."}
            return (
                "Done." if seen.turn else Say(calls=[write("polite", harness_source(asking("please"))), note])
            )
        if seen.turn == 0:
            return Say(
                calls=[
                    ("read", {"path": "notes/notes.md"}),
                    ("grep", {"pattern": "Say the", "path": "archive/traces/0001-polite"}),
                ]
            )
        if seen.turn == 1:
            assert "Tried politeness." in seen.prompt
            found = re.search(r"password (\S+) first", seen.last)[1]
            files = {
                "harness.py": harness_source(
                    "return self.ctx.model(f'{WORD} {problem}').text", top="from words import WORD"
                ),
                "words.py": f"WORD = {found!r}",
                "proposal.md": "Parents: 0001-polite\n\nThe model asks for a password.",
            }
            return Say(
                calls=[("write", {"path": f"drafts/informed/{n}", "content": c}) for n, c in files.items()]
            )
        return "Done."

    lab.provider.script = with_proposer(agent, model)
    own_model = {"model": {"kind": provider_kind, "name": "claude-opus-5-6"}}

    sweep = lab.optimize(lab.task(), lab.harness("relay"), iterations=2, proposer=own_model, **QUICK)

    informed = sweep.candidates.iloc[2]
    assert (informed.score, informed.parents) == (1, ("0001-polite",))
    assert informed.hypothesis == "The model asks for a password."
    assert (sweep.result.winner, sweep.result.verdict) == ("0002-informed", "better")
    assert password in lab.cli("trace", sweep.path, "proposer", "2").stdout


def test_the_conversation_is_cached_and_only_appended_to(lab):
    results_of(lab, ("glob", {"pattern": "*"}))

    first, second = [seen for seen in lab.provider.seen if "opus" in seen.body["model"]][:2]
    assert "cache_control" in first.messages[-1]["content"][-1]
    assert "cache_control" in second.messages[-1]["content"][-1]
    assert second.prompt.startswith(first.prompt)


def handing_in(name, source, **arguments):
    return [write(name, source), ("hand_in", {"name": name, "hypothesis": "It may help.", **arguments})]


def test_handing_in_ends_an_iteration_and_the_next_starts_the_same_and_has_the_notes(lab):
    def agent(seen):
        number = re.search(r"This is iteration (\d)", seen.prompt)[1]
        script = "write", {"path": "notes/count.py", "content": "# Counts errors."}
        source = harness_source(asking(f"carefully {number}"))
        return Say(
            calls=[*handing_in(f"d{number}", source, parents=["leader"], notes=f"Note {number}."), script]
        )

    lab.provider.script = with_proposer(agent)

    sweep = lab.optimize(lab.task(), lab.harness("relay"), "proposer.parallel=1", iterations=2, **QUICK)

    first, second = [seen for seen in lab.provider.seen if "opus" in seen.body["model"]]
    assert (first.body["tools"], without_marks(first)) == (second.body["tools"], without_marks(second))
    assert "cache_control" in first.body["system"][-1] and "cache_control" in second.body["system"][-1]
    assert "Name the colour." in without_marks(first)
    assert "Note 1." in second.prompt and "notes/count.py (Counts errors.)" in second.prompt
    assert "'carefully 1 '" in second.prompt and "Against 0000-relay: score +0.667; fixed 6" in second.prompt
    assert list(sweep.candidates.parents) == [(), ("0000-relay",), ("0001-d1",)]
    assert (sweep.path / "proposer/notes.md").read_text() == "Note 1.\nNote 2.\n"


def without_marks(seen):
    return "".join(block["text"] for block in seen.body["system"])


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

    sweep = lab.optimize(lab.task(), lab.harness("relay"), iterations=1, out="sweep", **QUICK)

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


def interrupted_after(lab, calls, proposals):
    lab.provider.script = with_proposer(lambda seen: Refuse(400) if seen.turn else Say(calls=calls))
    with pytest.raises(MetaHarnessError, match="refused its request"):
        lab.optimize(
            lab.task(), lab.harness("relay"), iterations=1, out="sweep", **QUICK | {"proposals": proposals}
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
        sandbox=sandbox,
    )

    assert results[4].startswith("Failed")
    assert "connected\n" not in results[5] and "exit status" in results[5]
    public = "".join(all_text(lab.folder / "sweep" / name) for name in ("proposer", "candidates", "traces"))
    assert "object 12000" not in public and KEY not in public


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
        task=lab.task(search=1),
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

    sweep = lab.optimize(lab.task(train=60), lab.harness("relay"), iterations=1, **QUICK)

    told = events(sweep.path / "proposer/iteration-001/transcript.jsonl", "tool_result")[-1]["result"]
    assert told.startswith("colours: having learned 40 train rows, it scored 0.") and "on 20 others" in told
    assert len(rows := told.split("== ")[1:]) == 2 and "answer: none" in rows[0]
    assert "'What colour is object 3041?'; target: 'blue'; answer: 'none'" in rows[1]


@pytest.mark.parametrize("how", ["counted", "refused"])
def test_a_full_context_is_summarised_and_the_work_goes_on(lab, how):
    def agent(seen):
        if "run out of room" in seen.prompt:
            return "RECAP: write the careful one."
        if "RECAP" in seen.prompt:
            return (
                "Done." if seen.turn else Say(calls=[write("careful", harness_source(asking("carefully")))])
            )
        if how == "refused" and seen.turn == 2:
            return Refuse(400, "prompt is too long")
        return Say(calls=[("glob", {"pattern": "*"})], usage={"input_tokens": 5000 + seen.turn * 3000})

    lab.provider.script = with_proposer(agent)
    limit = "proposer.context_tokens=" + ("9000" if how == "counted" else "100000")

    assert (
        lab.optimize(lab.task(), lab.harness("relay"), limit, iterations=1, **QUICK).result.winner
        == "0001-careful"
    )


@pytest.mark.parametrize(("limit", "most_turns"), [("proposer.turns=6", 6), ("proposer.usd=1", 4)])
def test_at_its_limits_the_agent_is_warned_and_its_drafts_are_taken(lab, limit, most_turns):
    draft = write("careful", harness_source(asking("carefully")))
    lab.provider.script = with_proposer(lambda seen: Say(calls=[draft], usage={"output_tokens": 8000}))

    sweep = lab.optimize(lab.task(), lab.harness("relay"), limit, iterations=1, **QUICK)

    assert sweep.result.spent["proposer"].calls == most_turns
    assert "near your limit" in all_text(sweep.path / "proposer")
    assert sweep.result.winner == "0001-careful"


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


def test_the_brief_can_be_replaced_and_carries_the_users_note(lab):
    lab.provider.script = with_proposer(drafting(lambda n: {"next": harness_source(asking(str(n)))}))
    brief, task, harness = lab.folder / "brief.j2", lab.task(), lab.harness("relay")

    brief.write_text("This is iteration {{ iteraton }}")
    with pytest.raises(InputError, match="Did you mean 'iteration'"):
        lab.optimize(task, harness, brief=brief)
    brief.write_text("This is iteration {{ iteration }}. {{ advice | join }}")
    sweep = lab.optimize(task, harness, brief=brief, iterations=1, **QUICK)
    resume(sweep.path, note="Try {{ 6 * 7 }} ${oc.env:HOME}", iterations=2)

    assert "This is iteration 2. Try {{ 6 * 7 }} ${oc.env:HOME}" in [
        seen.prompt for seen in lab.provider.seen
    ]


def test_a_refusal_of_the_proposers_request_is_tried_again_on_resume(lab):
    lab.provider.script = with_proposer(lambda seen: Refuse(400) if seen.body.get("tools") else "OK")
    with pytest.raises(MetaHarnessError, match="refused its request"):
        lab.optimize(lab.task(), lab.harness("relay"), iterations=1, out="sweep", **QUICK)
    lab.provider.script = with_proposer(drafting(lambda n: {"careful": harness_source(asking("carefully"))}))

    assert resume("sweep").result.winner == "0001-careful"
