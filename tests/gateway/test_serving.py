"""The gateway in front of a plain `sandbox.spawn`, as a proposer's program meets it."""

import asyncio
import json
import sys
from contextlib import closing
from subprocess import PIPE

import pytest

from meta_harness.archive.reply_cache import ReplyCache
from meta_harness.archive.trace import TraceWriter
from meta_harness.gateway.availability import is_available
from meta_harness.gateway.server import VARIABLES, HttpRequest, serving
from meta_harness.gateway.service import Gateway
from meta_harness.models.anthropic import Anthropic
from meta_harness.models.clients import BlankClient
from meta_harness.models.ledger import Ledger
from meta_harness.models.meter import MeteredClient
from meta_harness.models.recorder import CallRecorder, CallStore
from meta_harness.records.errors import CapReached
from meta_harness.records.settings import Budget, ModelSettings
from meta_harness.sandbox.base import Grants
from meta_harness.sandbox.bubblewrap import Bubblewrap
from meta_harness.sandbox.landlock import Landlock
from meta_harness.sandbox.none import NoSandbox
from tests.support.machine import require_sandbox

MODEL = ModelSettings(kind="anthropic", name="claude-opus-5-6", max_tokens=30_000)
CLIENT = """
import http.client, json, os, socket
def post(**fields):
    body = {"model": "claude-opus-5-6", "max_tokens": 128000, "messages": [{"role": "user", "content": "Hi"}]}
    connection = http.client.HTTPConnection(os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://"))
    connection.request("POST", "/v1/messages", json.dumps(body | fields), {"anthropic-beta": "new-thing"})
    response = connection.getresponse()
    print(json.dumps([response.status, json.load(response)]), flush=True)
"""


def run(sandbox, folder, code, calls=None):
    require_sandbox(sandbox.name)

    async def main():
        model, ledger = Anthropic(MODEL), Ledger(Budget(calls=calls), {}, 0, lambda spend: None)
        with closing(ReplyCache([])) as reply_cache, closing(TraceWriter(folder / "trace.jsonl")) as trace:
            scope = CallRecorder(CallStore(reply_cache, ledger.elapsed), trace, None, "turn", 0)
            meter = MeteredClient(model, MODEL, "proposer", ledger, scope.write)
            async with serving(Gateway(scope, meter, policy="proposer")) as served:
                grants = Grants(folder, env=VARIABLES, gateway_socket=served.gateway_socket)
                argv = [sys.executable, "-S", "-c", CLIENT + code]
                process = sandbox.spawn(argv, grants, stdout=PIPE, stderr=PIPE)
                try:
                    return await served.until(asyncio.to_thread(process.popen.communicate))
                finally:
                    process.kill()
                    await model.close()

    printed, complaint = asyncio.run(main())
    assert not complaint, complaint.decode()
    return [json.loads(line) for line in printed.splitlines()]


@pytest.mark.parametrize("sandbox", [Bubblewrap(), Landlock(), NoSandbox()], ids=lambda box: box.name)
def test_a_proposer_is_held_to_its_model_and_its_ceiling(lab, tmp_path, sandbox):
    (status, reply), (refused, why) = run(sandbox, tmp_path, "post()\npost(model='claude-haiku-5-5')")
    assert (status, reply["content"][0]["text"]) == (200, "red")
    assert refused == 400 and "the proposer's model is 'claude-opus-5-6'" in why["error"]["message"]
    [seen] = lab.provider.seen
    assert (seen.body["max_tokens"], seen.headers["anthropic-beta"]) == (30_000, "new-thing")


@pytest.mark.parametrize("sandbox", [Bubblewrap(), Landlock()], ids=lambda box: box.name)
def test_the_gateway_leads_nowhere_else(lab, tmp_path, sandbox):
    provider = ("127.0.0.1", int(lab.provider.url.rpartition(":")[2]))
    code = f"""
for attempt in (
    lambda: socket.create_connection({provider}),
    lambda: socket.socket().sendto(b"x", socket.MSG_FASTOPEN, {provider}),
    lambda: socket.socket(type=socket.SOCK_DGRAM),
    lambda: socket.socket(socket.AF_UNIX),
    lambda: socket.socket().listen(),
):
    try:
        attempt()
        print("true")
    except OSError:
        print("false")
"""
    assert run(sandbox, tmp_path, code) == [False] * 5
    assert not lab.provider.seen


def test_a_cap_is_raised_to_the_host_and_never_shown_to_the_client(lab, tmp_path):
    with pytest.raises(CapReached):
        run(Landlock(), tmp_path, "while True: post()", calls=2)
    assert len(lab.provider.seen) == 2


def test_bubblewrap_has_the_gateway_without_the_filter_that_only_root_needs(bubblewrap, monkeypatch):
    monkeypatch.setattr("os.geteuid", lambda: 1000)
    assert is_available(Bubblewrap())


def answers(folder, path, *bodies):
    """From a model that has no wire format of its own, and only ever says nothing."""

    async def main():
        with closing(ReplyCache([])) as reply_cache, closing(TraceWriter(folder / "trace.jsonl")) as trace:
            scope = CallRecorder(CallStore(reply_cache, float), trace, None, "item", 0)
            gateway = Gateway(scope, BlankClient(ModelSettings(kind="local", name="small")), policy="harness")
            return [await gateway.answer(HttpRequest("POST", path, body)) for body in bodies]

    return asyncio.run(main())


@pytest.mark.parametrize(
    ("path", "turns", "ending"),
    [
        ("/v1/messages", "messages", "message_stop"),
        ("/v1/chat/completions", "messages", "[DONE]"),
        ("/v1/responses", "input", "response.completed"),
    ],
)
def test_a_model_without_a_wire_format_answers_plain_text_in_any(tmp_path, path, turns, ending):
    body = {turns: [{"role": "user", "content": "Hi"}]}
    endless = json.dumps(body)[:-1] + ', "top_p": 1e999}'
    whole, streamed, *bad = answers(
        tmp_path, path, json.dumps(body), json.dumps({**body, "stream": True}), endless, "[", "[]"
    )
    assert json.loads(whole.body)["model"] == "small"
    assert ending in streamed.body.splitlines()[-2]
    assert [answer.status for answer in bad] == [400] * 3
