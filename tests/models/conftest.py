import asyncio
import json
from contextlib import closing

import pytest

from meta_harness.api.wiring import build_provider
from meta_harness.archive.reply_cache import Recording
from meta_harness.archive.trace import TraceWriter
from meta_harness.gateway.server import HttpRequest
from meta_harness.gateway.service import Gateway
from meta_harness.models.ledger import Ledger
from meta_harness.models.meter import MeteredClient
from meta_harness.models.recorder import CallRecorder, CallStore
from meta_harness.records.calls import Message, Request
from meta_harness.records.settings import Budget, role_of
from meta_harness.settings.composing import compose
from tests.support.hosts import HOSTS


class Connection:
    """One role's model in this process: the recorder, the meter and the real SDK, in front of a scripted host."""

    def __init__(self, runner, provider, trace, host, role, settings):
        overrides = host.overrides(role) | {f"{role}.{name}": value for name, value in settings.items()}
        self.settings = compose(overrides, judged=True).all_models()[role]
        self.ledger = Ledger(Budget(usd=None), {}, 0, lambda total: None)
        self.provider = build_provider(self.settings)
        self._recorder = CallRecorder(CallStore(Recording()), trace, None, "item", 0)
        self._client = MeteredClient(
            self.provider, self.settings, role_of(role), self.ledger, self._recorder.write
        )
        self._runner, self._server, self._host = runner, provider, host

    def answers(self, script):
        self._server.script = self._host.serving(script if callable(script) else lambda seen: script)
        return self

    def ask(self, *turns, **fields):
        messages = [Message(role="user", content=turn) if isinstance(turn, str) else turn for turn in turns]
        return self._runner.run(self._recorder.call(self._client, Request(messages=messages, **fields)))

    def post(self, path, body, **headers):
        """Send what a client of the gateway would, and return the status and the JSON."""
        request = HttpRequest("POST", path, json.dumps({"model": self.settings.name, **body}), headers)
        answer = self._runner.run(Gateway(self._recorder, self._client, policy="proposer").answer(request))
        return answer.status, json.loads(answer.body)


@pytest.fixture
def reach(provider, monkeypatch, tmp_path):
    """Point the environment at the loopback server as one of `HOSTS`, and return that host."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("meta_harness.models.meter.FIRST_PAUSE", 0.001)
    monkeypatch.setattr("meta_harness.models.pace.FIRST_WAIT", 0.001)

    def set_environment(name):
        for variable, value in HOSTS[name].environment(provider.url).items():
            monkeypatch.setenv(variable, value)
        return HOSTS[name]

    return set_environment


@pytest.fixture
def connect(provider, reach, monkeypatch, tmp_path):
    """`variables` changes the host's environment, where None removes a variable."""
    connections = []

    def open_connection(host_name, role="model", variables=None, **settings):
        host = reach(host_name)
        for variable, value in (variables or {}).items():
            monkeypatch.setenv(variable, value) if value else monkeypatch.delenv(variable)
        connections.append(Connection(runner, provider, trace, host, role, settings).answers("OK"))
        return connections[-1]

    with asyncio.Runner() as runner, closing(TraceWriter(tmp_path / "trace.jsonl")) as trace:
        yield open_connection
        for connection in connections:
            runner.run(connection.provider.close())
