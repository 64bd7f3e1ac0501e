"""The metered client in this process, in front of a scripted provider."""

import asyncio

import pytest

from meta_harness.models import meter
from meta_harness.models.base import Transient
from meta_harness.models.clients import CountedPrefix, ModelCall
from meta_harness.models.ledger import Ledger
from meta_harness.models.meter import MeteredClient
from meta_harness.models.reservation import TOKENS_PER_DOCUMENT
from meta_harness.records.calls import Message, Reply, Request, Spend, Usage, Wire
from meta_harness.records.errors import Outage, ProviderDown, Rejected
from meta_harness.records.settings import Budget, ModelSettings, Price

SETTINGS = ModelSettings(kind="scripted", name="m", max_tokens=100, retries=2, price=Price(input=1, output=1))
QUESTION = Message(role="user", content="x" * 400)
REQUEST = Request(messages=(QUESTION,))
REPLY = Reply(text="red", usage=Usage(input_tokens=7, output_tokens=3))


class Metered:
    """A metered client whose provider returns or raises each outcome in turn."""

    def __init__(self, *outcomes):
        self.outcomes = list(outcomes)
        self.events = []
        self.pauses = []
        self.ledger = Ledger(Budget(usd=None), {}, 0, lambda total: None)
        self.client = MeteredClient(self, SETTINGS, "harness", self.ledger, lambda event: None)
        self.client._pause = self._pause

    def warm_up(self): ...

    async def complete(self, request, seed):
        outcome = self.outcomes.pop(0)
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    async def _pause(self, seconds):
        self.pauses.append(seconds)

    def send(self):
        return asyncio.run(self.client.send(ModelCall("0" * 24, REQUEST, self.events.append)))


def test_a_call_is_recorded_before_it_is_sent_and_charged_what_it_used():
    metered = Metered(REPLY)

    replied = metered.send()

    assert [event.event for event in metered.events] == ["sent", "reply"]
    assert metered.events[0].reserved.tokens > 400 + 100
    assert metered.ledger.total == replied.cost == Spend(calls=1, tokens=10, usd=1e-5)


@pytest.mark.parametrize("billed", [True, False])
def test_a_failed_attempt_is_charged_in_full_only_if_the_provider_may_bill_it(billed):
    metered = Metered(Transient("lost", billed=billed), REPLY)

    replied = metered.send()

    sent, failed, *_ = metered.events
    assert failed.cost == (sent.reserved if billed else Spend())
    assert metered.ledger.total == failed.cost + replied.cost


def test_an_attempt_that_is_cancelled_on_its_way_is_charged_in_full():
    metered = Metered(asyncio.CancelledError())

    with pytest.raises(asyncio.CancelledError):
        metered.send()

    assert metered.ledger.total == metered.events[0].reserved


def test_a_reply_without_usage_is_not_free():
    replied = Metered(Reply(text="y" * 40)).send()

    assert replied.cost.tokens == 101 + 11
    assert replied.reply.ignored == ("usage (estimated)",)


def test_a_price_that_the_provider_states_is_charged_in_place_of_the_listed_one():
    assert Metered(REPLY.model_copy(update={"stated_usd": 0.5})).send().cost.usd == 0.5


def test_a_model_that_declines_to_answer_a_harness_has_replied():
    declined = REPLY.model_copy(update={"stop_reason": "refusal"})
    assert Metered(declined).send().reply == declined


def test_a_prompt_is_blamed_for_its_length_only_once_the_model_has_answered_something():
    too_long = Rejected("too long", too_long=True)
    with pytest.raises(ProviderDown, match="even a plain request"):
        Metered(too_long, too_long).send()

    metered = Metered(REPLY, too_long)
    metered.send()
    with pytest.raises(Rejected):
        metered.send()


def test_retries_obey_the_provider_within_reason_and_end_in_an_outage_if_a_probe_works():
    metered = Metered(Transient("a", retry_after=50), Transient("b", retry_after=1e6), Transient("c"), REPLY)

    with pytest.raises(Outage, match="failed 3 times running: c"):
        metered.send()

    assert metered.pauses == [50, meter.LONGEST_RETRY_AFTER]
    assert not metered.outcomes


def test_nothing_more_is_sent_to_a_provider_that_is_down():
    metered = Metered(ProviderDown("bad key"), REPLY)

    for _ in range(2):
        with pytest.raises(ProviderDown, match="bad key"):
            metered.send()

    assert metered.outcomes == [REPLY]


def test_a_refusal_is_final_only_if_it_is_repeated_after_a_probe_has_worked():
    assert Metered(Rejected("no"), REPLY, REPLY).send().reply == REPLY

    metered = Metered(Rejected("no"), REPLY, Rejected("no"))
    with pytest.raises(Rejected):
        metered.send()
    assert metered.events[-1].rejected


def test_a_reservation_covers_the_counted_prefix_every_choice_and_every_document():
    def tokens(message=QUESTION, **body):
        wire = Wire(format="chat", hash="", body=body)
        return client.at_most(Request(messages=(message,), wire=wire)).tokens

    client = Metered().client
    document = QUESTION.model_copy(update={"blocks": ({"type": "file"},)})
    continued = Request(messages=(QUESTION, QUESTION))

    assert tokens(n=4) - tokens(n=1) == 3 * 100
    assert tokens(document) > tokens() + TOKENS_PER_DOCUMENT
    assert tokens(unlisted="z" * 3000) > 3000
    assert 9000 + 400 < client.at_most(continued, CountedPrefix(messages=1, tokens=9000)).tokens < 9000 + 800
