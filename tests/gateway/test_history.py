"""What may differ in a request that is still answered with its recorded reply."""

from datetime import UTC, datetime

import pytest

from meta_harness.gateway import messages, variation
from meta_harness.gateway.history import SentHistory
from meta_harness.records.base import digest
from meta_harness.records.calls import Wire

TODAY = str(datetime.now(UTC).date())


def request(prompt, *results):
    turns = [{"role": "user", "content": prompt}]
    for number, result in enumerate(results):
        use = {"type": "tool_use", "id": f"call{number}", "name": "run", "input": {}}
        answer = {"type": "tool_result", "tool_use_id": use["id"], "content": result}
        turns += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [answer]}]
    body = {"messages": turns}
    return messages.read(body).model_copy(
        update={"wire": Wire(format="messages", hash=digest(body), body=body)}
    )


@pytest.mark.parametrize(
    ("earlier", "now", "resumed", "replayed", "replayed_program"),
    [
        (("Today is 2020-02-02.",), (f"Today is {TODAY}.",), True, True, True),
        (("What happened on 2020-02-02?",), ("What happened on 2020-02-03?",), False, False, False),
        (("Go.", "3 passed in 0.12s"), ("Go.", "3 passed in 1.5s"), True, True, True),
        (("Go.", "<Row at 0x7f3a12bc>"), ("Go.", "<Row at 0x7f99de01>"), False, True, True),
        (("Go.", "3 passed"), ("Go.", "3 failed"), False, False, True),
        (("Go.", "done"), ("Stop.", "done"), False, False, False),
    ],
)
def test_only_what_varies_by_itself_is_overlooked(earlier, now, resumed, replayed, replayed_program):
    sent = request(*earlier)
    tolerances = (variation.RESUMED_ITEM, variation.REPLAYED_ITEM, variation.REPLAYED_PROGRAM)

    found = [SentHistory([sent], each).restored(request(*now)) == sent for each in tolerances]

    assert found == [resumed, replayed, replayed_program]


def test_two_conversations_that_differ_only_in_a_timing_each_get_their_own_reply():
    sent = [request("Go.", "took 1s"), request("Go.", "took 2s")]
    history = SentHistory(sent, variation.RESUMED_ITEM)

    assert [history.restored(request("Go.", "took 3s")) for _ in sent] == sent
