"""The example notebook in a real Jupyter kernel, and the same few lines in a script."""

import re
import subprocess
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from meta_harness import Sweep
from tests.docs.stand_ins import write_fewer_tickets
from tests.support.lab import asking, drafting, harness_source, with_proposer

ROOT = Path(__file__).parents[2]
TICKETS = ROOT / "tasks/tickets/tickets.csv"
TEAMS = {
    line.rpartition(",")[0].strip('"')[:30]: line.rpartition(",")[2]
    for line in TICKETS.read_text().splitlines()
}


def routes_when_told(seen):
    known = [team for start, team in TEAMS.items() if start in seen.last and start != "text"]
    return known[0] if known and "carefully" in seen.last else "tech"


def script_the_models(lab):
    drafts = drafting(lambda n: {"careful": harness_source(asking("carefully"))} if n == 1 else {})
    lab.provider.script = with_proposer(drafts, routes_when_told)


def test_the_example_notebook_runs_and_shows_progress_verdict_and_chart(lab, monkeypatch):
    script_the_models(lab)
    (lab.folder / "tasks/tickets").mkdir(parents=True)
    write_fewer_tickets(lab.folder / "tasks/tickets")
    (lab.folder / "examples").mkdir()
    for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(lab.folder / "jupyter"))
    notebook, updates = nbformat.read(ROOT / "examples/notebook.ipynb", 4), []

    class Watching(NotebookClient):
        def process_message(self, message, cell, index):
            if message["msg_type"] == "update_display_data":
                updates.append(message["content"]["data"]["text/html"])
            return super().process_message(message, cell, index)

    Watching(notebook, timeout=300, resources={"metadata": {"path": str(lab.folder / "examples")}}).execute()

    outputs = {
        cell.source.splitlines()[-1]: cell.outputs for cell in notebook.cells if cell.cell_type == "code"
    }
    progress, shown = (output.data["text/html"] for output in outputs["sweep"])
    assert any("<progress" in update for update in updates)
    assert "<progress" not in progress and "Spent" in progress
    sweep = Sweep(lab.folder / "examples/runs/task")
    assert sweep.result.verdict == "better"
    assert "task: better" in shown and "<svg" in shown and sweep.result.winner in shown
    assert not any(start in shown + progress for start in TEAMS if start != "text")
    assert outputs['best.solve("My hub will not connect.")'][0].data["text/plain"] == "'tech'"
    assert "carefully" in lab.provider.seen[-1].last
    assert 'TEAMS = ["' in sweep.source(0)["harness.py"]


def test_the_manuals_first_example_runs_as_a_script(lab):
    script_the_models(lab)
    write_fewer_tickets(lab.folder)
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[1]
    (lab.folder / "script.py").write_text(example)
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines() == [Sweep("runs/task").result.summary, "tech"]
