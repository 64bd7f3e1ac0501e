"""A proposer can read exactly the files on the allow-list, in its folder and over MCP."""

import pytest

from meta_harness import InputError
from meta_harness.archive.files import list_folder, record_bytes
from meta_harness.archive.view import Restricted, View
from meta_harness.records.iteration import IterationStart
from meta_harness.records.result import Result
from tests.archive.written_sweep import add_scored, open_sweep, proposal, task, write_scores

pytestmark = pytest.mark.quick

EARLIER = {"earlier/cd/candidates/0000-old/result.json": b"{}", "earlier/cd/traces/0000-old/task.jsonl": b""}
ALWAYS_VISIBLE = {
    "blocks/a.py",
    "images/train/aa.png",
    "tasks/task/task.json",
    "tasks/task/train.jsonl",
    "earlier/cd/candidates/0000-old/result.json",
    "proposer/iteration-001/batch.json",
    *(
        f"candidates/{name}/{file}"
        for name in ("0000-base", "0001-new")
        for file in ("harness/harness.py", "proposal.md", "result.json")
    ),
}
TRACES = {
    "images/search/bb.png",
    "traces/0000-base/task.jsonl",
    "traces/0001-new/task.jsonl",
    "earlier/cd/traces/0000-old/task.jsonl",
}


@pytest.fixture
def feedback():
    return "traces"


@pytest.fixture
def sweep(tmp_path, feedback):
    with open_sweep(tmp_path / "sweep", [task()], EARLIER, feedback=feedback) as writer:
        add_scored(writer, "base", [0, 0])
        add_scored(writer, "new", [1, 1])
        write_scores(writer, "new", "heldout", [1, 1])
        writer.begin_iteration(IterationStart(number=2), "The iteration under way.")
        for name in ("picks/001.json", "results/001.json", "result.json", "calls/judge/task.jsonl"):
            writer.write(f"private/{name}", b"{}")
        for name in ("images/train/aa.png", "images/search/bb.png", "private/images/cc.png"):
            writer.write(name, b"")
        yield writer


@pytest.mark.parametrize("feedback", ["traces", "summaries", "scores"])
def test_exactly_the_allowed_files_are_shown(sweep, feedback, tmp_path):
    allowed = ALWAYS_VISIBLE | TRACES if feedback == "traces" else ALWAYS_VISIBLE

    View(sweep, tmp_path / "view").refresh()

    tables = {"candidates.tsv", "items.tsv"} if feedback == "traces" else {"candidates.tsv"}
    assert set(list_folder(tmp_path / "view")) == allowed | tables
    restricted = Restricted(sweep.root)
    assert set(restricted.files()) == allowed
    assert set(restricted.images) == ({"aa", "bb"} if feedback == "traces" else {"aa"})
    for name in set(list_folder(sweep.root)) - allowed:
        with pytest.raises(InputError, match="not among the files"):
            restricted.path(name)


@pytest.mark.parametrize("name", ["tasks/../private/result.json", "tasks-old/heldout.jsonl"])
def test_a_path_that_only_begins_like_an_allowed_one_is_refused(sweep, name):
    with pytest.raises(InputError):
        Restricted(sweep.root).path(name)


def test_an_iteration_sees_nothing_of_those_that_were_in_flight_when_it_began(sweep, tmp_path):
    view = View(sweep, tmp_path / "view")
    view.refresh()

    view.refresh(IterationStart(number=2, seen=("0000-base",)))

    shown = list_folder(tmp_path / "view")
    assert "traces/0000-base/task.jsonl" in shown
    assert [name for name in shown if "0001-new" in name or name.startswith("proposer/")] == []
    assert "0001-new" not in (tmp_path / "view/candidates.tsv").read_text()


def test_best_is_the_leader_on_search_and_does_not_give_the_winner_away(sweep):
    sweep.write("private/result.json", record_bytes(Result(winner="0000-base", summary="")))

    assert sweep.find("best").id == "0000-base"
    assert Restricted(sweep.root).find("best").id == "0001-new"


def test_an_incomplete_candidate_is_copied_again_once_it_has_changed(sweep, tmp_path):
    [late] = sweep.add_batch([proposal("late")], None)
    view = View(sweep, tmp_path / "view")
    view.refresh()

    sweep.save(late.model_copy(update={"status": "invalid"}))
    view.refresh()

    assert '"invalid"' in (tmp_path / "view/candidates/0002-late/result.json").read_text()


def test_writing_to_the_view_leaves_the_sweep_as_it_is(sweep, tmp_path):
    View(sweep, tmp_path / "view").refresh()

    (tmp_path / "view/blocks/a.py").write_text("changed")

    assert sweep.blocks() == {"a.py": b""}
