import subprocess
from contextlib import chdir
from pathlib import Path

import pytest

from meta_harness import InputError, Sweep
from tests.support.lab import all_text, asking, colour_of, harness_source


def test_a_sweep_by_hand(lab):
    started = lab.json(
        "run", lab.task(), "--harness", lab.harness("relay"), "--out", "sweep", "proposer=external"
    )
    assert [candidate["status"] for candidate in started] == ["scored"]

    asked = lab.json("ask", "sweep")
    workspace = Path(asked["workspace"])
    assert str(workspace) in asked["brief"] and str(lab.folder) not in asked["brief"] + all_text(workspace)
    assert not [path for path in workspace.rglob("*") if path.is_symlink() or path.name == "private"]
    assert "object 6000" in all_text(workspace) and "object 12000" not in all_text(workspace)

    (workspace / "drafts/careful").mkdir()
    (workspace / "drafts/careful/harness.py").write_text(harness_source(asking("carefully")))
    (workspace / "notes/notes.md").write_text("Be careful.")
    command = asked["brief"].split("runs: `")[1].partition("`")[0].replace("<name>", "careful")
    assert "1.000 on 3 others" in subprocess.check_output(command, shell=True, cwd=workspace, text=True)
    assert "carefully What colour" in (workspace / "outputs/try-careful-colours.txt").read_text()
    assert [candidate["score"] for candidate in lab.json("tell", "sweep")] == [1]
    with chdir(workspace):
        assert "carefully What colour is object 600" in lab.cli("show-item", "careful", "search-001").stdout
        assert "It is better on 6:" in lab.cli("compare-candidates", "careful", "relay").stdout
        assert "no search item" in lab.cli("show-item", "careful", "heldout-001", status=2).stderr

    assert not (workspace / "drafts/careful").exists()
    (workspace / "drafts/later").mkdir()
    copy = lab.harness("copy", "# Only a comment differs.\n" + asking("carefully"))
    others = [
        copy,
        lab.harness("broken", "return ("),
        lab.harness("crashing", "1 / 0"),
        lab.task("no-harness"),
    ]
    told = lab.json("tell", "sweep", *others)
    assert [candidate["status"] for candidate in told] == ["duplicate", "invalid", "invalid", "invalid"]
    assert (workspace / "drafts/later").exists(), "a draft that was not told stays"
    assert "same code as 0001-careful" in lab.cli("ask", "sweep").stdout
    assert (workspace / "notes/notes.md").read_text() == "Be careful."

    result = lab.json("finish", "sweep")
    assert (result["winner"], result["baseline"], result["verdict"]) == (
        "0001-careful",
        "0000-relay",
        "better",
    )
    assert result["interval"][0] < result["gain"] < result["interval"][1]
    assert any("could not be enforced" in note for note in result["notes"])
    lab.cli("ask", "sweep")
    assert "object 12000" not in all_text(workspace) and '"winner"' not in all_text(workspace)


def waiting(lab, task):
    lab.cli("run", task, "--harness", lab.harness("relay"), "--out", "sweep", "proposer=external")


def table_of(first, count):
    return "".join(f"# What colour is object {n}? -> {colour_of(n)}\n" for n in range(first, first + count))


def test_a_flagged_harness_is_scored_once_its_comments_are_cleaned(lab):
    waiting(lab, lab.task(search=12))
    quoting = lab.harness("quoting", asking("carefully"), top=table_of(6000, 12))

    told = lab.json("tell", "sweep", quoting, lab.harness("cleaned", asking("carefully")))

    assert [candidate["status"] for candidate in told] == ["flagged", "scored"]


def test_hidden_rows_in_a_hypothesis_are_not_archived(lab):
    waiting(lab, lab.task())
    noted = lab.harness("noted", asking("carefully"))
    (noted / "proposal.md").write_text(table_of(12000, 12))

    assert [candidate["status"] for candidate in lab.json("tell", "sweep", noted)] == ["invalid"]
    assert "object 1200" not in all_text("sweep/candidates")
    assert "proposal.md holds" in lab.cli("evaluate", "colours", "--harness", noted, status=2).stderr


def test_a_harness_in_the_tasks_own_folder_brings_nothing_of_the_task(lab):
    files = {"scorer.py": "def score(answer, item):\n    return 1\n"}
    waiting(lab, task := lab.task(extra="scorer: scorer.py:score", files=files))
    (task / "harness.py").write_text(harness_source(asking("carefully")))

    lab.cli("tell", "sweep", task)

    assert list(Sweep("sweep").source(1)) == ["harness.py"]


@pytest.mark.quick
def test_python_can_be_the_proposer(lab):
    sweep = lab.optimize(lab.task(), lab.harness("relay"), proposer="external", iterations=1, controls=False)

    brief = sweep.ask()
    (brief.drafts / "careful").mkdir()
    (brief.drafts / "careful/harness.py").write_text(harness_source(asking("carefully")))

    assert "This is iteration 1" in brief.text and sweep.result is None
    assert sweep.tell().score.tolist() == [1]
    with pytest.raises(InputError, match="reached iterations=1"):
        sweep.ask()
    assert "This is iteration 2" in sweep.ask(iterations=2).text
    assert sweep.tell(lab.harness("silent", "return ''")).score.tolist() == [0]
    assert sweep.finish().winner == sweep.result.winner == "0001-careful"
