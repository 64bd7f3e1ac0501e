"""The host takes only a closed set of messages from a worker's channel."""

import json

import pytest

from meta_harness.gateway.server import HttpRequest
from meta_harness.runtime import messages
from meta_harness.workers.channel import parse_message

LONE_SURROGATE = "\ud800"


@pytest.mark.parametrize(
    "message",
    [
        messages.ModelRequest("/0.1", {"messages": [{"content": LONE_SURROGATE}]}),
        messages.ToolRequest("", "look", {LONE_SURROGATE: 1}),
        messages.LogEntry("", LONE_SURROGATE, {}),
        messages.JobStarted(),
        messages.StoppedWaiting(),
        messages.JobDone(LONE_SURROGATE, forkable=True),
        messages.JobFailed("exception", LONE_SURROGATE, LONE_SURROGATE),
    ],
    ids=lambda message: message.op,
)
def test_each_message_arrives_as_it_was_sent(message):
    assert parse_message(json.loads(json.dumps(vars(message)))) == message


@pytest.mark.parametrize(
    "fields",
    [vars(HttpRequest("GET", "/v1/models")), {"op": "gave_up"}, {"op": "tool"}, {"op": []}, {}, [1], None],
)
def test_anything_else_is_refused(fields):
    with pytest.raises(ValueError, match="validation error"):
        parse_message(fields)
