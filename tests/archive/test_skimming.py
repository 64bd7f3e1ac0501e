import pytest

from meta_harness.archive.reply_cache import spent_in
from meta_harness.archive.skimming import skim_charges, skim_results, skim_spans
from meta_harness.archive.trace import event_line, read_scores
from meta_harness.records.calls import Reply, Spend
from meta_harness.records.errors import InputError
from meta_harness.records.events import CallFailed, Replied, Scored, Sent, Start

CEILING, COST = Spend(calls=1, tokens=900, usd=0.5), Spend(calls=1, tokens=10, usd=0.01)
EVENTS = [
    Start(item="a", at=1),
    Sent(item="a", call="m-1", role="harness", reserved=CEILING, at=2),
    Start(item="a", at=10),
    Sent(item="a", call="m-1", role="harness", reserved=CEILING, at=10),
    CallFailed(item="a", call="m-1", error="busy", at=11),
    Sent(item="a", call="m-1", role="harness", reserved=CEILING, at=12),
    Replied(item="a", call="m-1", reply=Reply(text="red"), cost=COST, at=13),
    Replied(item="a", call="m-2", reply=Reply(text="shared"), cost=COST, reused=True, at=13),
    Scored(item="a", score=0, answer="x", target="y", at=14),
    Scored(item="a", score=1, answer="x", target="y", scorer_version=2, at=30),
    Scored(item="b", score=0, answer=None, target="y", failure="time", at=30),
    Sent(item="c", call="j-3", role="judge", reserved=CEILING, at=40),
]


LAYOUTS = {
    "as written": lambda text: text,
    "half a surrogate pair": lambda text: text.replace(b'"red"', rb'"\ud83d"'),
    "no spaces": lambda text: text.replace(b'": ', b'":'),
}


@pytest.fixture(params=LAYOUTS)
def trace(tmp_path, request):
    lines = b"".join(map(event_line, EVENTS)) + b'{"event": "score", "it'
    (path := tmp_path / "trace.jsonl").write_bytes(LAYOUTS[request.param](lines))
    return path


@pytest.mark.parametrize("version", [1, 2, 3])
def test_the_scores_are_those_of_the_full_reader(trace, version):
    expected = {slot: (s.score, s.answer, s.failure) for slot, s in read_scores(trace, version).items()}
    assert skim_results(trace, version) == expected


def test_answered_lost_and_waiting_calls_add_up_to_the_ledger(trace):
    charges = skim_charges(trace)
    assert charges.answered == {("harness", "m"): COST}
    assert [[call.at for call in calls] for calls in (charges.lost, charges.waiting)] == [[2], [40]]
    assert spent_in([trace]) == {
        "harness": COST + charges.lost[0].reserved,
        "judge": charges.waiting[0].reserved,
    }


def test_an_interrupted_attempt_ends_with_its_last_event(trace):
    assert skim_spans(trace) == [(1, 2), (10, 14), (40, 40)]


def test_a_damaged_line_is_named(trace):
    trace.write_bytes(event_line(EVENTS[0]) + b'{"event": "score", "item": "a"}\n')
    with pytest.raises(InputError, match="line 2, is damaged"):
        skim_results(trace, 1)
