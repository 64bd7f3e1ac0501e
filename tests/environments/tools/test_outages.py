"""A service that a tool cannot reach is an outage, and never a score."""

import errno
import socket
import subprocess
import urllib.error

import httpx2
import pytest

import meta_harness
from meta_harness.environments.tool_guest.outages import is_outage
from meta_harness.records.errors import Outage
from tests.support.lab import events

FLAKY = """
    from pathlib import Path

    tries = 0

    def read(failures: int) -> str:
        global tries
        tries += 1
        if tries <= failures:
            raise ConnectionRefusedError(f"try {tries}")
        return Path("note.txt").read_text()
"""
SERVER = f"""{FLAKY}
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("notes")
    server.tool()(read)
    server.run()
"""


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("meta_harness.environments.tools.RETRY_PAUSES", (0.01, 0.01))


def raised_from(cause):
    error = RuntimeError("the lookup failed")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (ConnectionResetError(), True),
        (TimeoutError(), True),
        (OSError(errno.ENETUNREACH, "Network is unreachable"), True),
        (urllib.error.URLError(socket.gaierror()), True),
        (urllib.error.HTTPError("address", 503, "busy", None, None), True),
        (httpx2.ReadTimeout("slow"), True),
        (httpx2.ConnectError("refused"), True),
        (raised_from(ConnectionError()), True),
        (ExceptionGroup("tasks", [TimeoutError()]), True),
        (urllib.error.HTTPError("address", 404, "no such order", None, None), False),
        (subprocess.TimeoutExpired("the model's own code", 5), False),
        (FileNotFoundError("Connection refused.txt"), False),
        (raised_from(KeyError("order")), False),
    ],
    ids=repr,
)
def test_only_a_lost_connection_or_a_timeout_is_an_outage(error, expected):
    assert is_outage(error) == expected


@pytest.mark.parametrize(("source", "tools"), [(FLAKY, "tools.py"), (SERVER, "{mcp: python tools.py}")])
def test_an_outage_is_retried_and_then_leaves_the_item_unscored(lab, tool_task, source, tools):
    task = tool_task(source, tools, items=1)
    harnesses = [lab.harness(f"fails{n}", f"return self.ctx.tools['read'](failures={n})") for n in (2, 3)]

    with pytest.raises(Outage, match="the tool read could not reach its service: ConnectionRefusedError"):
        lab.evaluate(task, harnesses, out="sweep")

    candidates = meta_harness.Sweep("sweep").candidates
    assert candidates.status.tolist() == ["scored", "incomplete"]
    assert candidates.score[0] == 1
    assert not events("sweep/traces/0001-fails3/notes.jsonl", "tool_result")


def test_an_irreversible_call_is_not_sent_again(lab, tool_task):
    task = tool_task(FLAKY, "{python: tools.py, irreversible: read}", items=1)
    harness = lab.harness("once", "return self.ctx.tools['read'](failures=1)")

    with pytest.raises(Outage, match="ConnectionRefusedError: try 1"):
        lab.evaluate(task, harness, approval="allow")
