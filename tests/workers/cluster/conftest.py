import json
import os
import signal
import socket

import pytest

from meta_harness.workers.cluster import executor
from tests.support import cluster as scenarios

DRIVER = (os.path.join(os.path.dirname(scenarios.__file__), "stand_in_driver.py"),)


class StandIn:
    """Real node programs and sandboxes, without Ray. It works only for sweeps run in the test's process."""

    def __init__(self, root):
        self._root = root
        self.folders = {}

    def add(self, name, **env):
        draft = self._root.with_name(f"{self._root.name}-{name}")
        draft.mkdir()
        (draft / "env.json").write_text(json.dumps(env))
        self.folders[name] = draft.rename(self._root / name)

    def kill(self, name):
        os.kill(int((self.folders[name] / "pid").read_text()), signal.SIGKILL)


@pytest.fixture
def cluster(monkeypatch, tmp_path_factory):
    root = tmp_path_factory.mktemp("nodes")
    monkeypatch.setattr(executor, "DRIVER", DRIVER)
    monkeypatch.setattr(executor, "find_spec", lambda name: True)
    monkeypatch.setenv("RAY_TEST_NODES", str(root))
    with socket.socket() as closed:  # Were the real driver ever started, it would stop at this port.
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("RAY_ADDRESS", f"127.0.0.1:{closed.getsockname()[1]}")
        yield StandIn(root)
