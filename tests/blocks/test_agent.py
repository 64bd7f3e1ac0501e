import itertools
import subprocess
import sys

import pytest

from meta_harness.blocks.agent import Agent
from meta_harness.blocks.compaction import SUMMARISE, Compactor
from meta_harness.blocks.guards import forbid, repeat_limit, step_limit, token_limit
from meta_harness.blocks.tools import tool
from tests.blocks.scripted import Scripted, in_turn, last, text_of, use


@tool
def say(word: str, times: int = 1) -> str:
    """Repeat a word."""
    return word * times


def test_a_typed_function_describes_itself():
    assert (say.name, say.description) == ("say", "Repeat a word.")
    assert say.parameters["properties"] == {"word": {"type": "string"}, "times": {"type": "integer"}}
    assert say.parameters["required"] == ["word"]


@pytest.mark.parametrize(
    ("call", "observation"),
    [
        (use("say", word="a", times=2), "aa"),
        (use("say", word=""), "(no output)"),
        (use("say", sentence="a"), "Error: TypeError"),
        (use("shout"), "Error: there is no tool named shout"),
    ],
)
def test_whatever_a_call_does_comes_back_as_an_observation(call, observation):
    ctx = Scripted(in_turn(call, "done"))
    assert Agent(ctx, "", [say]).ask("go") == "done"
    assert last(ctx.requests[1]).startswith(observation)


def test_a_conversation_goes_on_after_a_reply_that_was_all_thinking():
    agent = Agent(ctx := Scripted(in_turn("", "second")), "")
    assert [agent.ask("one"), agent.ask("two")] == ["", "second"]
    assert [message.content for message in ctx.requests[1].messages] == ["one", "(no reply)", "two"]


@pytest.mark.parametrize(
    ("guard", "reason"),
    [(step_limit(2), "2 steps"), (token_limit(250), "250 tokens"), (repeat_limit(2), "2 times in a row")],
)
def test_a_guard_stops_the_tools_and_asks_for_an_answer(guard, reason):
    ctx = Scripted(lambda request: "best guess" if "not run" in last(request) else use("say", word="ran"))
    agent = Agent(ctx, "", [say], [guard])
    assert agent.ask("go") == "best guess"
    assert reason in agent.stopped
    assert [message["content"] for message in agent.messages].count("ran") == 2
    assert ctx.logged("stopped") == [{"reason": agent.stopped}]


def test_an_agent_that_ignores_its_guard_ends_and_can_be_asked_again():
    ctx = Scripted(lambda request: "fine" if last(request) == "again" else use("say", word="a"))
    agent = Agent(ctx, "", [say], [step_limit(1)])
    assert [agent.ask("go"), agent.ask("again")] == ["", "fine"]
    assert agent.stopped is None


def test_alternating_actions_are_not_repeats():
    ctx = Scripted(in_turn(*[use("say", word=word) for word in "ababa"], "done"))
    assert Agent(ctx, "", [say], [repeat_limit(1)]).ask("go") == "done"
    assert not ctx.logged("stopped")


def test_forbidden_content_never_reaches_the_tool():
    polite = forbid(say, "darn", "that is rude")
    assert polite(word="oh darn") == "Error: not run, because that is rude."
    assert polite(word="oh", times=2) == "ohoh"


def test_a_clipped_result_can_be_read_back():
    long = use("say", word="a" * 100 + "needle" + "z" * 100)
    ctx = Scripted(
        in_turn(long, use("read_stored", number=1, start=100), use("read_stored", number=9), "done")
    )
    Agent(ctx, "", [say], compactor=Compactor(ctx, result_characters=40)).ask("go")
    clipped, read, missing = map(last, ctx.requests[1:])
    assert "needle" not in clipped and "read_stored(number=1)" in clipped
    assert read == "needle" + "z" * 34
    assert missing.startswith("Error:")


def test_old_results_are_dropped_but_stay_retrievable():
    calls = [use("say", word=letter, times=3000) for letter in "abcd"]
    ctx = Scripted(in_turn(*calls, use("read_stored", number=3), "done"))
    Agent(ctx, "", [say], compactor=Compactor(ctx, history_characters=12_000, keep=1)).ask("go")
    results = [message.content for message in ctx.requests[-1].messages if message.role == "tool"]
    assert all(result.startswith("[Dropped.") for result in results[:3])
    assert "number=3" in results[0]
    assert results[3:] == ["d" * 3000, "a" * 3000]
    assert ctx.logged("compacted") == [{"by": "dropping"}]


def test_a_history_that_stays_too_long_restarts_from_a_summary():
    replies = itertools.chain(["x" * 3000], itertools.repeat("ok"))
    ctx = Scripted(lambda request: "the gist" if request.system == SUMMARISE else next(replies))
    agent = Agent(ctx, "", compactor=Compactor(ctx, history_characters=2000))
    agent.ask("first request")
    agent.ask("second request")
    assert "x" * 3000 in text_of(ctx.requests[1])
    contents = [message.content for message in ctx.requests[2].messages]
    assert contents == ["first request", "## Work so far\nthe gist", "second request"]


def test_a_long_first_request_is_not_summarised_again_and_again():
    ctx = Scripted(in_turn(use("say", word="a"), "done"))
    Agent(ctx, "", [say], compactor=Compactor(ctx, history_characters=2000)).ask("x" * 5000)
    assert not ctx.logged("compacted")


def test_agents_import_nothing_heavy():
    modules = ", ".join(f"meta_harness.blocks.{name}" for name in ("teams", "skills", "workshop"))
    assert (
        subprocess.run(
            [sys.executable, "-c", f"import sys, {modules}; sys.exit('numpy' in sys.modules)"]
        ).returncode
        == 0
    )
