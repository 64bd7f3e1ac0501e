"""The coding agent's conversation, from its brief to its limits, through the real SDKs."""

import re

import pytest

from meta_harness import InputError, resume
from tests.proposers.scripted_agent import QUICK, handing_in, results_of, without_marks, write
from tests.support.lab import all_text, asking, drafting, harness_source, with_proposer
from tests.support.provider import Refuse, Say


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


def test_handing_in_ends_an_iteration_and_the_next_starts_the_same_and_has_the_notes(lab):
    def agent(seen):
        number = re.search(r"This is iteration (\d)", seen.prompt)[1]
        script = "write", {"path": "notes/count.py", "content": "# Counts errors."}
        source = harness_source(asking(f"carefully {number}"))
        return Say(
            calls=[*handing_in(f"d{number}", source, parents=["leader"], notes=f"Note {number}."), script]
        )

    lab.provider.script = with_proposer(agent)

    sweep = lab.optimize(
        lab.task(heldout=0), lab.harness("relay"), "proposer.parallel=1", iterations=2, **QUICK
    )

    first, second = [seen for seen in lab.provider.seen if "opus" in seen.body["model"]]
    assert (first.body["tools"], without_marks(first)) == (second.body["tools"], without_marks(second))
    assert "cache_control" in first.body["system"][-1] and "cache_control" in second.body["system"][-1]
    assert "Name the colour." in without_marks(first)
    assert "Note 1." in second.prompt and "notes/count.py (Counts errors.)" in second.prompt
    assert "'carefully 1 '" in second.prompt and "Against 0000-relay: score +0.667; fixed 6" in second.prompt
    assert list(sweep.candidates.parents) == [(), ("0000-relay",), ("0001-d1",)]
    assert (sweep.path / "proposer/notes.md").read_text() == "Note 1.\nNote 2.\n"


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
        lab.optimize(lab.task(heldout=0), lab.harness("relay"), limit, iterations=1, **QUICK).result.winner
        == "0001-careful"
    )


@pytest.mark.parametrize(("limit", "most_turns"), [("proposer.turns=6", 6), ("proposer.usd=1", 4)])
def test_at_its_limits_the_agent_is_warned_and_its_drafts_are_taken(lab, limit, most_turns):
    draft = write("careful", harness_source(asking("carefully")))
    lab.provider.script = with_proposer(lambda seen: Say(calls=[draft], usage={"output_tokens": 8000}))

    sweep = lab.optimize(lab.task(heldout=0), lab.harness("relay"), limit, iterations=1, **QUICK)

    assert sweep.result.spent["proposer"].calls == most_turns
    assert "near your limit" in all_text(sweep.path / "proposer")
    assert sweep.result.winner == "0001-careful"


def test_the_brief_can_be_replaced_and_carries_the_users_note(lab):
    lab.provider.script = with_proposer(drafting(lambda n: {"next": harness_source(asking(str(n)))}))
    brief, task, harness = lab.folder / "brief.j2", lab.task(heldout=0), lab.harness("relay")

    brief.write_text("This is iteration {{ iteraton }}")
    with pytest.raises(InputError, match="Did you mean 'iteration'"):
        lab.optimize(task, harness, brief=brief)
    brief.write_text("This is iteration {{ iteration }}. {{ advice | join }}")
    sweep = lab.optimize(task, harness, brief=brief, iterations=1, **QUICK)
    resume(sweep.path, note="Try {{ 6 * 7 }} ${oc.env:HOME}", iterations=2)

    assert "This is iteration 2. Try {{ 6 * 7 }} ${oc.env:HOME}" in [
        seen.prompt for seen in lab.provider.seen
    ]
