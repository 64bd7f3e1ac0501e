"""Metered clients under a provider's rate limit, on a simulated clock."""

import asyncio
import selectors
import time
from email.utils import formatdate

import pytest

from meta_harness.models import pace
from meta_harness.models.accounts import Accounts
from meta_harness.models.clients import ModelCall
from meta_harness.models.failures import ProviderError
from meta_harness.models.ledger import Ledger
from meta_harness.models.meter import PROBE, MeteredClient
from meta_harness.models.rate_limits import rate_limits, retry_after
from meta_harness.records.calls import Reply
from meta_harness.records.errors import Outage, ProviderDown
from meta_harness.records.settings import Budget, ModelSettings
from tests.support import errors
from tests.support.limits import FixedWindow, SlidingWindow, TokenBucket

WORDINGS = [
    errors.anthropic_limit,
    errors.openai_limit,
    errors.gemini_limit,
    errors.openrouter_limit,
    errors.bedrock_limit,
]


class SkippingSelector(selectors.DefaultSelector):
    """Moves the clock on in place of waiting."""

    now = 0.0

    def select(self, timeout=None):
        self.now += timeout + 1e-6
        return []


class SimulatedLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.clock = SkippingSelector()
        super().__init__(self.clock)

    def time(self):
        return self.clock.now


def lowered(headers):
    return {name.lower(): str(value) for name, value in headers.items()}


class Limited:
    """A provider under a limit, whose headers and errors are read as a real one's are."""

    def __init__(self, limit, wording, latency=1.0):
        self.limit, self.wording, self.latency = limit, wording, latency

    def warm_up(self): ...

    async def complete(self, request, seed):
        verdict = self.limit.ask()
        headers, error = self.wording(verdict)
        await asyncio.sleep(self.latency if verdict.allowed else 0.05)
        if not verdict.allowed:
            raise ProviderError.read(error.status, error.body, lowered(error.headers)).as_failure("host")
        return Reply(text="OK", rate_limits=rate_limits(lowered(headers)))


class Simulation:
    def __init__(self, runner):
        self.said = []
        self.clock = runner.get_loop().time
        self._runner = runner
        self._accounts = Accounts(self.said.append)

    def client(self, provider, name="small", role="harness", **fields):
        settings = ModelSettings(kind="scripted", name=name, retries=0, **fields)
        ledger = Ledger(Budget(usd=None), {}, 0, lambda total: None)
        return MeteredClient(
            provider, settings, role, ledger, lambda event: None, self._accounts.of(settings)
        )

    def send(self, *clients):
        """Make one call with each, and return when each ended."""

        async def call(client):
            await client.send(ModelCall("0" * 24, PROBE, lambda event: None))
            return self.clock()

        async def all_calls():
            return await asyncio.gather(*map(call, clients))

        return self._runner.run(all_calls())


@pytest.fixture
def simulation():
    with asyncio.Runner(loop_factory=SimulatedLoop) as runner:
        yield Simulation(runner)


@pytest.mark.parametrize("wording", WORDINGS)
@pytest.mark.parametrize("counting", [TokenBucket, FixedWindow, SlidingWindow])
def test_all_roles_on_an_account_keep_to_its_limit_without_retries(simulation, counting, wording):
    limit = counting(50, clock=simulation.clock)
    provider = Limited(limit, wording)
    clients = [simulation.client(provider), simulation.client(provider, "large", "judge")]

    ended = max(simulation.send(*clients * 65))

    assert ended < 1.15 * limit.least_seconds(130)
    assert limit.refusals < 130
    [notice] = simulation.said
    assert "waiting for this account's rate limit" in notice


@pytest.mark.parametrize("wording", WORDINGS[:2])
def test_a_stated_limit_is_named_and_never_met(simulation, wording):
    limit = TokenBucket(50, clock=simulation.clock)

    simulation.send(*[simulation.client(Limited(limit, wording))] * 100)

    assert limit.refusals == 0
    assert "rate limit of 50 requests a minute" in simulation.said[0]


def test_work_within_the_limit_is_not_slowed(simulation):
    client = simulation.client(Limited(TokenBucket(50, clock=simulation.clock), errors.anthropic_limit))

    assert max(simulation.send(*[client] * 48)) == pytest.approx(3, abs=0.01)
    assert not simulation.said


@pytest.mark.parametrize(
    ("wording", "access"),
    [(errors.anthropic_limit, {}), (errors.gemini_limit, {"key_env": "OTHER_KEY"})],
    ids=["a model with other stated limits", "another key"],
)
def test_what_is_limited_apart_does_not_wait(simulation, wording, access):
    tight, ample = (Limited(FixedWindow(size, clock=simulation.clock), wording) for size in (5, 5000))
    slow, quick = simulation.client(tight, "large"), simulation.client(ample, **access)

    ended = simulation.send(*[slow] * 6, *[quick] * 160)

    assert max(ended[:6]) > 60 and max(ended[6:]) < 15


@pytest.mark.parametrize(
    ("wording", "soonest"), [(errors.openai_limit, 0), (errors.bedrock_limit, pace.PATIENCE - 5)]
)
def test_a_limit_that_will_not_lift_ends_the_run(simulation, wording, soonest):
    client = simulation.client(Limited(FixedWindow(1, 86_400, simulation.clock), wording))

    with pytest.raises(ProviderDown, match="lets no call to small through"):
        simulation.send(client, client)

    assert soonest <= simulation.clock() < soonest + 10


def test_a_request_above_the_whole_limit_fails_alone(simulation):
    error = errors.openai(429, "rate_limit_exceeded", "Request too large for gpt on tokens per min (TPM).")
    provider = Limited(SlidingWindow(1, 0.01, simulation.clock), lambda verdict: ({}, error))

    with pytest.raises(Outage, match="Request too large"):
        simulation.send(*[simulation.client(provider)] * 2)


def test_a_wait_is_read_in_every_form():
    assert retry_after({"retry-after": "9", "retry-after-ms": "1500"}) == 1.5
    assert retry_after({"retry-after": "9"}) == 9
    assert 28 < retry_after({"retry-after": formatdate(time.time() + 30, usegmt=True)}) <= 30
    assert [retry_after({"retry-after": text}) for text in ("soon", "-1", "inf", "nan", "")] == [0] * 5
    stated = {"x-ratelimit-limit-tokens": "900", "x-ratelimit-remaining-tokens": "7"}
    assert rate_limits({**stated, "x-ratelimit-reset-tokens": "6m1.5s"})[0].reset == 361.5
