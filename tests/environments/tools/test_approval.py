import os
import pty
import socket
import threading

import pytest

from meta_harness import Sweep
from tests.support.provider import Refuse

WIPE = "def wipe() -> str: return 'wiped'"
MARKED = "{python: tools.py, irreversible: wipe}"
SEND = """
    import socket

    def send(port: int) -> str:
        with socket.create_connection(("127.0.0.1", port)) as connection:
            return connection.recv(9).decode()
"""
REMOTE = "{python: tools.py, irreversible: send, network: true}"


class Outbox:
    """Counts what was sent. It answers unless `silent`."""

    def __init__(self, listener):
        self.port = listener.getsockname()[1]
        self.connections = []
        self.arrived = threading.Event()
        self.silent = False
        threading.Thread(target=self._serve, args=[listener], daemon=True).start()

    def _serve(self, listener):
        while True:
            try:
                self.connections.append(listener.accept()[0])
            except OSError:
                return
            if not self.silent:
                self.connections[-1].send(b"sent")
            self.arrived.set()


@pytest.fixture
def outbox():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        box = Outbox(listener)
        yield box
        listener.shutdown(socket.SHUT_RDWR)
    for connection in box.connections:
        connection.close()


def outcomes(path):
    return Sweep(path).items[["answer", "interventions"]].values.tolist()


def test_the_default_denies_and_counts_it_while_allow_goes_ahead(lab, tool_task):
    task, harness = tool_task(WIPE, MARKED, items=1), lab.harness("wiper", "return self.ctx.tools['wipe']()")
    denied = lab.evaluate(task, [harness])
    assert outcomes(denied.path) == [["Error: wipe cannot be undone, and this call was not approved.", 1]]
    assert denied.candidates.interventions_per_item.tolist() == [1]
    assert outcomes(lab.evaluate(task, [harness], "approval=allow").path) == [["wiped", 0]]


def test_ask_waits_for_a_person_whose_answers_replay(lab, tool_task):
    harness = lab.harness("wiper", "return self.ctx.tools['wipe']()[:5] + self.ctx.tools['wipe']()[:5]")
    command = (
        "evaluate",
        tool_task(WIPE, MARKED, items=1),
        "--harness",
        harness,
        "--out",
        "s",
        "approval=ask",
    )
    assert "Nobody is there to ask" in lab.cli(*command, status=1).stderr

    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\nn\n")
    stderr = lab.start("resume", "s", stdin=terminal).communicate(timeout=120)[1]
    os.close(keyboard)
    os.close(terminal)
    assert stderr.count("search-000: wipe {} cannot be undone. Allow it?") == 2
    assert outcomes("s") == [["wipedError", 2]]
    assert lab.json("reproduce", "s")["reproduced"]


def test_an_action_cut_off_by_a_kill_is_not_repeated_unasked(lab, tool_task, outbox):
    harness = lab.harness("sender", f"return self.ctx.tools['send'](port={outbox.port})")
    outbox.silent = True
    task = tool_task(SEND, REMOTE, items=1)
    process = lab.fork("evaluate", task, "--harness", harness, "--out", "s", "approval=allow")
    assert outbox.arrived.wait(120)
    process.kill()
    outbox.silent = False
    assert "may or may not have taken effect" in lab.cli("resume", "s", "--yes", status=1).stderr
    assert len(outbox.connections) == 1
    lab.cli("resume", "s", "unfinished=repeat")
    assert (outcomes("s"), len(outbox.connections)) == ([["sent", 0]], 2)


def test_a_finished_remote_action_is_not_repeated_when_its_item_starts_again(lab, tool_task, outbox):
    harness = lab.harness("sender", f"return self.ctx.model(self.ctx.tools['send'](port={outbox.port})).text")
    lab.provider.script = lambda seen: Refuse(500)
    command = ("evaluate", tool_task(SEND, REMOTE, items=1), "--harness", harness, "--out", "s")
    lab.cli(*command, "approval=allow", "model.retries=0", status=1)
    lab.provider.script = lambda seen: seen.last
    lab.cli("resume", "s")
    assert (outcomes("s"), len(outbox.connections)) == ([["sent", 0]], 1)
