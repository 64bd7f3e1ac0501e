"""The remote-store recipe, run from the page that gives it."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from tests.support.lab import all_text

PAGE = (Path(__file__).parents[2] / "docs/your-agent.md").read_text()
APP = "def search(query, count=4):\n    raise OSError('no network')\n\ndef answer(text):\n    return search(text)[0]\n"


class Store(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200 if self.headers["authorization"] == "Bearer the-token" else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"passages": ["red"]}).encode())


def test_a_remote_store_is_reached_through_a_tool_and_replays_without_it(lab, monkeypatch):
    section = PAGE.partition("## A remote store")[2].partition("\n## ")[0]
    grants, tool, wrapper = re.findall(r"```\w[^\n]*\n(.*?)```", section, re.S)
    task, harness = lab.task(search=3, extra=grants, files={"store.py": tool}), lab.harness("app")
    (harness / "harness.py").write_text(wrapper)
    (harness / "app.py").write_text(APP)
    with HTTPServer(("127.0.0.1", 0), Store) as store:
        threading.Thread(target=store.serve_forever, daemon=True).start()
        monkeypatch.setenv("STORE_URL", f"http://127.0.0.1:{store.server_port}")
        monkeypatch.setenv("STORE_TOKEN", "the-token")
        [row] = lab.json("evaluate", task, "--harness", harness, "--out", "sweep")
        store.shutdown()
    assert (round(row["score"], 2), row["failed"]) == (0.33, 0)
    assert "the-token" not in all_text("sweep")
    assert lab.json("reproduce", "sweep")["reproduced"]
