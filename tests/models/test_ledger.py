"""The ledger alone, without any model."""

import asyncio

import pytest

from meta_harness.models.ledger import Ledger
from meta_harness.records.calls import Spend
from meta_harness.records.errors import CapReached, TooExpensive
from meta_harness.records.settings import Budget


def ledger_with(spent=None, on_change=lambda total: None, **caps):
    return Ledger(Budget(**{"usd": None, **caps}), spent or {}, 0, on_change)


@pytest.mark.parametrize("unit", ["usd", "tokens", "calls"])
def test_a_cap_may_be_reached_but_not_passed_counting_what_earlier_runs_spent(unit):
    ledger = ledger_with({"harness": Spend(**{unit: 4}), "judge": Spend(**{unit: 3})}, **{unit: 10})

    assert ledger.broken_cap(Spend(**{unit: 3})) is None
    assert ledger.broken_cap(Spend(**{unit: 4})) == f"budget.{unit}=10"


def test_a_free_call_fits_a_dollar_cap_that_has_been_passed():
    assert ledger_with({"proposer": Spend(usd=2)}, usd=1).broken_cap(Spend(calls=1, tokens=9)) is None


def test_what_is_kept_back_cannot_be_reserved():
    ledger = ledger_with(calls=3)
    ledger.kept_back = Spend(calls=3)

    with pytest.raises(CapReached, match=r"budget\.calls=3"):
        asyncio.run(ledger.reserve("harness", Spend(calls=1)))


def test_only_the_proposer_has_to_leave_enough_for_scoring_its_drafts():
    ledger = ledger_with(calls=3)
    ledger.kept_from_proposer = Spend(calls=3)

    with pytest.raises(CapReached):
        asyncio.run(ledger.reserve("proposer", Spend(calls=1)))
    asyncio.run(ledger.reserve("harness", Spend(calls=1)))


@pytest.mark.parametrize("role", ["judge", "proposer"])
def test_a_call_that_does_not_fit_waits_for_those_in_flight(role):
    totals = []

    async def main():
        ledger = ledger_with(on_change=totals.append, tokens=100)
        await ledger.reserve("harness", Spend(tokens=60))
        second = asyncio.create_task(ledger.reserve(role, Spend(tokens=70)))
        await asyncio.sleep(0)
        assert not second.done()
        ledger.settle("harness", Spend(tokens=60), Spend(tokens=10))
        await asyncio.wait_for(second, 5)
        ledger.settle(role, Spend(tokens=70), Spend(tokens=20))
        return ledger

    ledger = asyncio.run(main())
    assert ledger.spent == {"harness": Spend(tokens=10), role: Spend(tokens=20)}
    assert totals == [Spend(tokens=10), Spend(tokens=30)]


def test_the_largest_reservation_is_that_of_a_harness():
    ledger = ledger_with()

    for role, tokens in (("harness", 30), ("proposer", 900), ("harness", 20)):
        asyncio.run(ledger.reserve(role, Spend(tokens=tokens)))

    assert ledger.largest.tokens == 30


@pytest.mark.parametrize(
    ("role", "tokens", "error"),
    [("harness", 50_001, TooExpensive), ("harness", 50_000, CapReached), ("proposer", 50_001, CapReached)],
)
def test_only_an_outsized_call_of_a_harness_lets_the_others_go_on(role, tokens, error):
    with pytest.raises(CapReached) as raised:
        asyncio.run(ledger_with(tokens=1000).reserve(role, Spend(tokens=tokens)))

    assert raised.type is error


def test_time_carries_on_from_earlier_runs():
    assert Ledger(Budget(), {}, 3600, lambda total: None).elapsed() >= 3600
