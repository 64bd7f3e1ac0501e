import asyncio
import json
import os
import re
import subprocess
import sys
import tomllib
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from meta_harness.api.this_machine.state import external_workspace
from meta_harness.archive.files import record_bytes, write_folder
from meta_harness.archive.reader import Archive
from meta_harness.mcp import reading
from tests.support.lab import asking, harness_source, knows_when_told

ROOT = Path(__file__).parents[2]
HIDDEN_ROW = re.compile(r"object (9|12)\d{3}\b")


class Assistant:
    """The SDK's client, which also checks that no reply gives away a hidden row or the sweep's place."""

    def __init__(self, client, sweep):
        self.client = client
        self._sweep = sweep

    async def tools(self):
        return {tool.name for tool in (await self.client.list_tools()).tools}

    async def __call__(self, tool, *, fails=False, **arguments):
        result = await self.client.call_tool(tool, arguments)
        text = result.content[0].text
        assert result.is_error == fails, text
        assert str(self._sweep) not in text
        assert not HIDDEN_ROW.search(text)
        return text


@asynccontextmanager
async def connected(sweep):
    words = ["-m", "meta_harness", "mcp", str(sweep)]
    async with Client(
        StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))
    ) as client:
        yield Assistant(client, sweep)


@pytest.fixture
def anyio_backend():
    return "asyncio"


pytestmark = pytest.mark.anyio


def finished(lab, *overrides):
    harnesses = [lab.harness("plain"), lab.harness("careful", asking("carefully"))]
    return lab.optimize(lab.task(select=3), harnesses, "iterations=0", "controls=false", *overrides)


def draft(name, words="carefully"):
    files = [{"path": "harness.py", "content": harness_source(asking(words))}]
    return {"name": name, "files": files, "hypothesis": "Ask for care.", "parents": ["0000-plain"]}


async def test_an_assistant_reads_the_search_and_nothing_hidden(lab):
    sweep = finished(lab)
    other_winner = sweep.result.model_copy(update={"winner": "0000-plain"})
    (sweep.path / "private/result.json").write_bytes(record_bytes(other_winner))
    async with connected(sweep.path) as call:
        assert not {"ask", "tell"} & await call.tools()
        listed = [json.loads(line) for line in (await call("list_candidates")).splitlines()]
        assert [(c["id"], round(c["score"], 2)) for c in listed] == [
            ("0000-plain", 0.33),
            ("0001-careful", 1),
        ]
        assert "'carefully '" in await call("show_candidate", candidate="best")
        assert "+        return" in await call("diff_candidates", candidate="0", other="careful")
        assert (await call("read_trace", candidate="plain", wrong_only=True)).count("[score 0]") == 6
        assert "It is better on 6:" in await call("compare_candidates", candidate="careful", other="plain")
        assert (await call("list_items")).startswith("item\tsolved_by\t0001-careful\t0000-plain")
        assert "object 3000" in await call("read_file", path="tasks/colours/train.jsonl")
        for name in (await call("list_files")).splitlines():
            assert "heldout-" not in await call("read_file", path=name)

        await call("read_trace", candidate="careful", item="heldout-000", fails=True)
        await call("read_trace", candidate="proposer", fails=True)
        private = "private/tasks/colours/heldout.jsonl"
        for path in (private, f"tasks/../{private}", f"{sweep.path}/{private}", "sweep.json", "candidates"):
            await call("read_file", path=path, fails=True)
        (sweep.path / "tasks/link").symlink_to(sweep.path / private)
        assert "is a link" in await call("read_file", path="tasks/link", fails=True)


async def test_with_scores_alone_there_is_no_trace(lab):
    async with connected(finished(lab, "feedback=scores").path) as call:
        assert not {"read_trace", "list_items"} & await call.tools()
        assert "search-" not in await call("compare_candidates", candidate="careful", other="plain")
        await call("read_file", path="archive/items.tsv", fails=True)
        assert "traces/" not in await call("list_files")
        await call("read_file", path="traces/0000-plain/colours.jsonl", fails=True)


async def test_an_assistant_proposes_by_content_or_through_the_workspace(lab):
    sweep = lab.optimize(lab.task(), lab.harness("plain"), "proposer=external", "race=false").path
    drafts = external_workspace(Archive(sweep)) / "drafts"
    async with connected(sweep) as call:
        assert "This is iteration 1" in await call("ask")
        (drafts / "link").symlink_to(sweep / "private")
        assert "no drafts" in await call("tell", fails=True)
        await call("tell", harnesses=[draft("../up")], fails=True)
        escaping = {"name": "up", "files": [{"path": "../../up.py", "content": ""}]}
        assert "stay inside" in await call("tell", harnesses=[escaping], fails=True)

        assert "The paired gain is +0.667" in await call("try_draft", harness=draft("careful"))
        told = json.loads(await call("tell", harnesses=[draft("careful")], notes="Care helps."))
        assert (told["id"], told["score"], told["parents"]) == ("0001-careful", 1, ["0000-plain"])
        assert (await call("ask")).count("Care helps.") == 1

        write_folder(drafts / "brisk", {"harness.py": harness_source(asking("briskly")).encode()})
        assert json.loads(await call("tell"))["id"] == "0002-brisk"


async def test_scoring_outlasts_a_client_that_stops_waiting(lab):
    sweep = lab.optimize(lab.task(), lab.harness("plain"), "proposer=external").path
    loop, scoring = asyncio.get_running_loop(), asyncio.Event()
    lab.provider.script = lambda seen: loop.call_soon_threadsafe(scoring.set) and knows_when_told(seen)
    lab.provider.latency, lab.provider.seen = 0.2, []
    async with connected(sweep) as call:
        telling = asyncio.create_task(call("tell", harnesses=[draft("careful")]))
        telling.add_done_callback(lambda _: scoring.set())
        await scoring.wait()
        assert telling.cancel(), telling.result()
        assert "0001-careful: scored" in await call("ask")
    assert len(lab.provider.seen) == 9


def test_long_text_comes_in_pages(lab, monkeypatch):
    monkeypatch.setattr(reading, "PAGE", 50)
    sweep = lab.evaluate(lab.task(), lab.harness("plain")).path
    path, text, offset = "tasks/colours/train.jsonl", "", 0
    while offset is not None:
        page, _, more = reading.ReadingTools(sweep).read_file(path, offset).partition("\n[")
        text, offset = text + page, int(re.search(r"offset=(\d+)", more)[1]) if more else None
    assert text == (sweep / path).read_text()


@asynccontextmanager
async def through_the_plugin(lab, sweep):
    """As an assistant starts it: in the project's folder, with no sweep named and no optimizer on the PATH."""
    link = lab.folder / "home/.local/state/meta-harness/command"
    link.parent.mkdir(parents=True)
    link.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m meta_harness "$@"')
    link.chmod(0o755)
    env = {**os.environ, "HOME": str(lab.folder / "home"), "PATH": os.defpath}
    server = StdioServerParameters(
        command="sh", args=[str(ROOT / "plugin/serve.sh")], env=env, cwd=lab.folder
    )
    async with Client(server) as client:
        yield Assistant(client, sweep)


async def test_the_plugin_serves_before_there_is_a_sweep_and_then_whichever_is_opened(lab):
    task, plain = lab.task(), lab.harness("plain")
    async with through_the_plugin(lab, lab.folder / "runs/asked") as call:
        skill = (ROOT / "plugin/skills/improve-harness/SKILL.md").read_text()
        assert {"ask", "tell", *re.findall(r"`([a-z]+_[a-z]+)`", skill)} <= await call.tools()
        assert f"{sys.executable} -m meta_harness run tickets" in await call("list_sweeps")
        assert "No sweep is open" in await call("ask", fails=True)
        assert "not a sweep" in await call("open_sweep", folder="runs/none", fails=True)

        lab.optimize(task, plain, "proposer=external", out="runs/asked")
        lab.evaluate(task, plain, "feedback=scores", out="runs/scored")
        (lab.folder / "runs/other").mkdir()
        listed = await call("list_sweeps")
        assert re.findall(r"(runs/\w+): .* You can (\w+)", listed) == [
            ("runs/asked", "propose"),
            ("runs/scored", "only"),
        ]

        await call("open_sweep", folder="runs/scored")
        assert "feedback=traces" in await call("read_trace", candidate="plain", fails=True)
        assert "proposer=external" in await call("ask", fails=True)
        await call("open_sweep", folder="runs/asked")
        assert "This is iteration 1" in await call("ask")
        assert json.loads(await call("tell", harnesses=[draft("careful")]))["score"] == 1
        await call("read_file", path="private/tasks/colours/heldout.jsonl", fails=True)


def test_without_the_optimizer_the_plugin_says_how_to_install_it(tmp_path):
    env = {"HOME": str(tmp_path), "PATH": str(tmp_path)}
    ended = subprocess.run(["/bin/sh", ROOT / "plugin/serve.sh"], env=env, capture_output=True, text=True)
    assert ended.returncode == 1 and "scripts/install-plugin" in ended.stderr


def test_trust_is_not_given_to_whichever_sweep_an_assistant_opens(lab):
    assert "name that sweep" in lab.cli("mcp", "--yes", status=2).stderr


@pytest.mark.parametrize("manifest", [".claude-plugin/plugin.json", "gemini-extension.json"])
def test_the_plugin_has_the_projects_version(manifest):
    """Assistants take a new copy only when the version changes."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert json.loads((ROOT / "plugin" / manifest).read_text())["version"] == project["version"]
