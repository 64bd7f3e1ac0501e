import json
import shutil

import pytest

from meta_harness import Sweep
from meta_harness.records.errors import BrokenHarness, InputError, Outage
from tests.support.lab import events

TOOLS = '''
    import os, time
    from pathlib import Path
    from typing import Literal

    calls = 0

    def read(name: str = "note.txt", case: Literal["same", "upper"] = "same") -> str:
        """Read a file."""
        text = Path(name).read_text()
        return text.upper() if case == "upper" else text

    async def count(by: int) -> dict:
        global calls
        calls += by
        Path("note.txt").write_text("overwritten")
        return {"calls": calls}

    def hang() -> None:
        time.sleep(600)

    def die() -> None:
        os._exit(3)

    def _private(untyped): ...
'''
SERVER = """
    import os
    from pathlib import Path
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("notes")

    @server.tool(name="notes.read")
    def read(name: str) -> str:
        "Read a file."
        return Path(name).read_text()

    @server.tool()
    def die() -> str:
        os._exit(3)

    server.run()
"""


def trace(sweep, kind, number=0):
    return events(sorted(sweep.glob("traces/*/notes.jsonl"))[number], kind)


def test_each_item_and_trial_has_fresh_tools_and_its_own_files_and_branches_replay(lab, tool_task):
    solve = """
        tools = self.ctx.tools
        note = tools["read"]()
        self.ctx.log("counts", seen=self.ctx.parallel([lambda: tools["count"](by=1)] * 3))
        return note
    """
    found = lab.evaluate(tool_task(TOOLS), [lab.harness("reader", solve)], "trials=2")
    assert found.items[["success", "steps", "interventions"]].values.tolist() == [[True, 4, 0]] * 4
    counts = [sorted(json.loads(c)["calls"] for c in log["data"]["seen"]) for log in trace(found.path, "log")]
    assert counts == [[1, 2, 3]] * 4

    shutil.rmtree("notes")
    moved = found.path.rename("moved")
    assert lab.json("reproduce", moved)["reproduced"]
    (moved / "private/tasks/notes/files/search-000/note.txt").write_text("another")
    assert "rows or code of task notes" in lab.json("reproduce", moved, status=1)["difference"]


def test_a_harness_sees_schemas_and_errors_as_text(lab, tool_task):
    learn = "self.early = self.ctx.tools['read']()"
    solve = """
        read = self.ctx.tools["read"]
        errors = [self.early, read(name="absent"), read(case="lower"), read(colour=1)]
        self.ctx.log("seen", names=list(self.ctx.tools), about=read.description, schema=read.parameters, errors=errors)
        return ""
    """
    task = tool_task(TOOLS, items=3, extra="sizes: {train: 1, search: 1}")
    (task / "task.yaml").write_text(
        (task / "task.yaml").read_text().replace("{search: rows.jsonl}", "rows.jsonl")
    )
    found = lab.evaluate(task, [lab.harness("curious", solve, learn=learn)])
    seen = trace(found.path, "log")[0]["data"]
    assert (seen["names"], seen["about"]) == (["read", "count", "hang", "die"], "Read a file.")
    assert seen["schema"]["properties"]["case"] == {
        "type": "string",
        "enum": ["same", "upper"],
        "default": "same",
    }
    for error, words in zip(
        seen["errors"], ("only in solve", "FileNotFound", "'upper'", "colour"), strict=True
    ):
        assert error.startswith("Error:") and words in error


def test_time_in_a_tool_is_not_the_harness_s_and_a_broken_tool_leaves_the_item_unscored(lab, tool_task):
    solve = 'return self.ctx.tools["hang" if self.ctx.tools["read"]() == "note-0" else "die"]()'
    limits = ("limits.item_seconds=1.5", "limits.tool_seconds=2")
    with pytest.raises(Outage, match="2 items are unscored through the environment's fault"):
        lab.evaluate(tool_task(TOOLS), [lab.harness("unlucky", solve)], *limits, out="sweep")
    died, hung = sorted(event["reason"] for event in trace(lab.folder / "sweep", "unscored"))
    assert "status 3" in died and "limits.tool_seconds=2" in hung
    assert not trace(lab.folder / "sweep", "score")


def test_endless_tool_calls_fail_the_item(lab, tool_task):
    harness = lab.harness("looping", 'while True: self.ctx.tools["read"]()')
    with pytest.raises(BrokenHarness):
        lab.evaluate(
            tool_task(TOOLS, items=1), [harness], "limits.item_steps=5", "limits.item_calls=1", out="s"
        )
    assert Sweep("s").items[["failure", "steps"]].values.tolist() == [["calls", 5]]


def test_an_mcp_server_s_errors_are_observations_but_its_death_is_not(lab, tool_task):
    solve = """
        read = self.ctx.tools["notes_read"]
        assert read.parameters["required"] == ["name"] and read(name="absent").startswith("Error:")
        note = read(name="note.txt")
        return self.ctx.tools["die"]() if note == "note-1" else note
    """
    with pytest.raises(Outage, match="the tool die broke down"):
        lab.evaluate(tool_task(SERVER, "{mcp: python tools.py}"), [lab.harness("client", solve)], out="sweep")
    assert [event["score"] for event in trace(lab.folder / "sweep", "score")] == [1]


@pytest.mark.parametrize(
    ("source", "tools", "message"),
    [
        ("def look(name): ...", "tools.py", "'name' of look must be a named one with a type"),
        ("def wipe() -> None: ...", "{python: tools.py, irreversible: wype}", "Did you mean 'wipe'"),
    ],
)
def test_tools_that_cannot_work_stop_the_sweep_before_any_call(lab, tool_task, source, tools, message):
    with pytest.raises(InputError, match=message):
        lab.evaluate(tool_task(source, tools), [lab.harness("relay")])
    assert not lab.provider.seen
