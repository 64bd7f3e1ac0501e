"""A trace holds each part of an item's requests once, and gives every request back whole."""

import asyncio
import textwrap
from contextlib import closing
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meta_harness.archive.repeats import ComparableRequest, RequestShortener
from meta_harness.archive.reply_cache import Recording
from meta_harness.archive.trace import TraceWriter, event_line, parse, read_events, whole_requests
from meta_harness.models.clients import BlankClient
from meta_harness.models.recorder import CallRecorder, CallStore
from meta_harness.records.calls import Message, Request, ToolCall, ToolSpec
from meta_harness.records.events import Asked
from meta_harness.records.settings import ModelSettings
from tests.support.lab import events
from tests.support.long_items import HISTORIES, long_item


def written(requests):
    shortener = RequestShortener("")
    return [event_line(shortener.event_for(str(n), ComparableRequest(r))) for n, r in enumerate(requests)]


def read_back(lines):
    return list(whole_requests([parse(line) for line in lines]).values())


def prompt(text, **fields):
    return Request(messages=(Message(role="user", content=text),), **fields)


def lines_about(subject, count=40):
    return "\n".join(f"Line {number} is about {subject}, and says {number**7}." for number in range(count))


def requests_of(history, turns):
    """Run a long item's code without a sandbox, and return what it asks."""
    requests = []

    def model(asked, system=""):
        messages = [{"role": "user", "content": asked}] if isinstance(asked, str) else asked
        requests.append(Request(messages=messages, system=system))
        return SimpleNamespace(message={"role": "assistant", "content": "Go on."})

    scope = {}
    exec("def solve(self):" + textwrap.indent(textwrap.dedent(long_item(history, turns)), " "), scope)
    scope["solve"](SimpleNamespace(ctx=SimpleNamespace(model=model)))
    return requests


@pytest.mark.parametrize("history", HISTORIES)
def test_a_trace_grows_in_step_with_the_turns_and_shows_each_new_line_whole(history):
    requests = requests_of(history, 80)
    lines = written(requests)

    assert sum(map(len, lines[60:])) < 1.2 * sum(map(len, lines[20:40]))
    assert read_back(lines) == requests
    notes = [message.content for message in requests_of("messages", 80)[-1].messages[::2]]
    assert all(note.encode() in line for note, line in zip(notes, lines, strict=True))


def test_a_line_that_changes_in_one_word_is_written_whole_between_notes():
    before, after = lines_about("cats"), lines_about("dogs")
    requests = [prompt(f"{before}\nThe door is {state} now.\n{after}") for state in ("shut", "open")]

    shown = parse(written(requests)[1]).request.messages[0].content.splitlines()

    assert shown[1].endswith(" characters as in an earlier request ...]") and shown[3].startswith("[... ")
    assert shown[::2] == [before.splitlines()[0], "The door is open now.", after.splitlines()[-1]]


def test_tools_are_written_again_only_if_they_change_even_in_order():
    def tools(*names):
        return (ToolSpec(name="look", parameters=dict.fromkeys(names, 1)),)

    offers = [tools("a", "b"), tools("a", "b"), tools("b", "a")]
    lines = written([prompt(lines_about("cats"), system=str(n), tools=t) for n, t in enumerate(offers)])

    assert [b"look" in line for line in lines] == [True, False, True]
    assert [list(request.tools[0].parameters) for request in read_back(lines)] == [
        *map(list, ("ab", "ab", "ba"))
    ]


PIECES = [lines_about("cats"), lines_about("狗", 25), "x" * 900, "ab" * 70, "\n", "new", "\ud83d"]
PIECES.append("[... 900 characters as in an earlier request ...]")
TEXTS = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
CALLS = st.sampled_from([(), (ToolCall(id="1", name="look", arguments={"at": "y" * 600}),)])
MESSAGES = st.builds(
    Message, role=st.sampled_from(["user", "assistant", "tool"]), content=TEXTS, tool_calls=CALLS
)


@settings(max_examples=60, deadline=None, database=None)
@given(st.data())
def test_any_series_of_requests_is_read_back_as_it_was_asked(data):
    messages = st.lists(st.sampled_from(data.draw(st.lists(MESSAGES, min_size=1, max_size=5))), max_size=6)
    systems = st.sampled_from(data.draw(st.lists(TEXTS, min_size=1, max_size=2)))
    requests = data.draw(
        st.lists(st.builds(Request, messages=messages, system=systems), min_size=2, max_size=20)
    )

    assert read_back(written(requests)) == requests


def test_a_quiet_recorder_refers_to_no_request_that_it_left_out(tmp_path):
    first, second = prompt(lines_about("cats")), prompt(lines_about("cats", 50))
    client = BlankClient(ModelSettings(kind="local", name="small"))

    def record(name, known, requests, quiet):
        with closing(TraceWriter(tmp_path / name)) as trace:
            recorder = CallRecorder(CallStore(Recording(known)), trace, None, "item", 0, quiet=quiet)
            for request in requests:
                asyncio.run(recorder.call(client, request))
        return list(read_events(tmp_path / name))

    again = record("again", record("elsewhere", [], [first], quiet=False), [first, second], quiet=True)

    assert [event.request for event in again if isinstance(event, Asked)] == [second]


def test_a_shortened_trace_reproduces_and_an_edit_of_it_is_found(lab):
    sweep = lab.evaluate(lab.task(search=1), lab.harness("long", long_item("one-prompt", 8))).path
    [trace] = sweep.glob("traces/*/*.jsonl")
    last = events(trace, "request")[-1]

    assert "Observation 3" not in last["request"]["messages"][0]["content"]
    assert list(whole_requests(list(read_events(trace))).values()) == requests_of("one-prompt", 8)
    lab.cli("reproduce", sweep)

    length = last["repeats"]["texts"][0]["length"]
    trace.write_text(trace.read_text().replace(f'"length": {length}', f'"length": {length - 1}'))
    failed = lab.cli("reproduce", sweep, status=1)
    assert "request 8 differs" in failed.stdout + failed.stderr
