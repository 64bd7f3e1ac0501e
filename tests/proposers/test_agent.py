"""The coding agent, through the real SDKs."""

import json
import re

import pytest

from meta_harness import InputError, MetaHarnessError, resume
from tests.conftest import KEY
from tests.support.lab import all_text, asking, drafting, events, harness_source, with_proposer
from tests.support.provider import Refuse, Say

QUICK = {"proposals": 1, "controls": False}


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
    assert len(rows := told.split("== ")[1:]) == 3 and "answer: none" in rows[0]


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
