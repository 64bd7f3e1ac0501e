import json
import shutil
import socket

import pytest

from meta_harness.records.errors import InputError
from meta_harness.tasks.loading import load_task
from tests.support.lab import all_text, events

SECRET = "store-token-0123456789"
PROBE = """
    import os, socket
    from pathlib import Path

    def read(path: str) -> str:
        return Path(path).read_text()

    def beside() -> list[str]:
        return sorted(path.name for path in Path(__file__).parent.iterdir())

    def variable(name: str, unused: str = os.environ.get("STORE_TOKEN", "")) -> str:
        return os.environ[name]

    def connect(port: int) -> str:
        try:
            socket.create_connection(("localhost", port)).close()
        except OSError as error:  # Left to rise, it would be an outage.
            return f"Error: {error}"
        return "connected"

    def local_socket() -> None:
        socket.socket(socket.AF_UNIX)
"""


@pytest.fixture
def sandbox(sandbox):
    return f"sandbox={sandbox}"


@pytest.fixture
def probe(lab, tool_task, tmp_path_factory):
    """Says what tools with these grants reach. `STORE` in the grants stands for a folder elsewhere."""
    store = tmp_path_factory.mktemp("store")
    (store / "page.txt").write_text("a page")
    (lab.folder / ".env").write_text(f"STORE_TOKEN={SECRET}\n")

    def run(grants, *overrides):
        tools = "{python: tools.py, " + grants.replace("STORE]", f"{store}]") + "}"
        scorer = {"scorer.py": "def score(answer, item): return 1"}
        task = tool_task(PROBE, tools, items=1, extra="scorer: scorer.py:score", files=scorer)
        with socket.create_server(("127.0.0.1", 0)) as server:
            calls = {
                "targets": ("read", {"path": str(task / "rows.jsonl")}),
                "frozen": ("read", {"path": str(lab.folder / "s/private/tasks/notes/search.jsonl")}),
                "store": ("read", {"path": str(store / "page.txt")}),
                "code": ("beside", {}),
                "key": ("variable", {"name": "ANTHROPIC_API_KEY"}),
                "token": ("variable", {"name": "STORE_TOKEN"}),
                "network": ("connect", {"port": server.getsockname()[1]}),
                "unix": ("local_socket", {}),
            }
            solve = f"self.ctx.log('got', **{{k: self.ctx.tools[n](**a) for k, (n, a) in {calls}.items()}})"
            lab.evaluate(task, [lab.harness("prober", f"{solve}\nreturn ''")], *overrides, out="s")
        shutil.rmtree(store)
        got = events(lab.folder / "s/traces/0000-prober/notes.jsonl", "log")[0]["data"]
        return {name: text for name, text in got.items() if not text.startswith("Error:")}

    return run


def test_without_grants_tools_see_only_their_own_code(probe, sandbox):
    assert probe("network: false", sandbox) == {"code": '["tools.py"]'}


def test_grants_give_what_they_name_and_a_replay_needs_none(lab, probe, sandbox, monkeypatch):
    reached = probe("network: true, env: STORE_TOKEN, read: [STORE]", sandbox)
    granted = {"store": "a page", "token": "${STORE_TOKEN}", "network": "connected"}
    assert reached == {"code": '["tools.py"]', **granted}
    assert SECRET not in all_text("s")

    (lab.folder / ".env").unlink()
    monkeypatch.setenv("XDG_STATE_HOME", str(lab.folder / "another machine"))
    assert lab.json("reproduce", "s", sandbox)["reproduced"]
    asked = lab.cli("resume", "s", status=2).stderr
    assert "tools of task notes: the network, the variable 'STORE_TOKEN', reading" in asked


def test_a_sweep_cannot_hide_its_grants_from_the_question(lab, tool_task):
    task = tool_task(PROBE, "{python: tools.py, network: true}", items=1)
    path = lab.evaluate(task, [lab.harness("idle", "return ''")]).path / "sweep.json"
    manifest = json.loads(path.read_text())
    manifest["tasks"][0]["grants"]["network"] = False
    path.write_text(json.dumps(manifest))
    assert "frozen parts have been changed" in lab.cli("resume", path.parent, "--yes", status=2).stderr


def test_a_missing_variable_is_named_before_a_sweep_is_made(lab, tool_task):
    with pytest.raises(InputError, match="need the variable STORE_TOKEN"):
        lab.evaluate(
            tool_task(PROBE, "{python: tools.py, env: STORE_TOKEN}"), [lab.harness("relay")], out="s"
        )
    assert not (lab.folder / "s").exists()


@pytest.mark.parametrize(
    ("tools", "cell", "message"),
    [
        ("{python: tools.py, files: rows.jsonl}", "items/0", "would see rows.jsonl"),
        ("{python: tools.py, files: items}", "items/0", "would see items/0/note.txt"),
        ("{python: tools.py, read: items}", "items/0", "takes absolute paths outside"),
        ("{python: tools.py, env: 'KEY=value'}", "items/0", "names of variables, never values"),
        ("{python: tools.py, mcp: server}", "items/0", "give either"),
        ("{python: tools.py, netwrok: true}", "items/0", "Did you mean 'network'"),
        ("absent.py", "items/0", "no Python file absent.py"),
        ("tools.py", ".", "would show rows.jsonl to the tools"),
        ("tools.py", "..", "is not a file or a folder within"),
        ("tools.py", {"../up.txt": "text"}, "must be a plain relative file name"),
    ],
)
def test_a_definition_that_would_leak_or_cannot_work_is_refused(tool_task, tools, cell, message):
    rows = {"rows.jsonl": json.dumps({"q": "What is noted?", "a": "note-0", "dir": cell})}
    with pytest.raises(InputError, match=message):
        load_task(tool_task(PROBE, tools, items=1, files=rows))
