"""Links that stay inside a folder, and executable bits, survive every copy that a sweep makes."""

import json
import os
import subprocess
import sys

import pytest

from meta_harness.archive.modes import entries_of, with_modes, write_with_modes
from meta_harness.archive.proposals import read_proposal
from meta_harness.proposers.reflect.edits import proposal_from
from meta_harness.records.errors import InputError
from meta_harness.tasks.loading import load_task
from meta_harness.workers import harness_folder
from tests.support.lab import events


def script(path, says="red"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\necho {says}\n")
    path.chmod(0o700)


def test_a_snapshot_keeps_links_and_modes_and_a_plain_one_gains_no_file(lab):
    folder = lab.harness("own")
    assert list(read_proposal(folder).files) == ["harness.py"]
    script(folder / "bin/go")
    (folder / "tools").symlink_to("bin")
    (folder / "bin/again").symlink_to(folder / "bin/go")

    files = read_proposal(folder).files
    write_with_modes(lab.folder / "copy", files)

    modes = {name: mode for name, (_, mode) in entries_of(files).items()}
    assert modes == {"harness.py": 0o644, "bin/go": 0o755, "tools": "bin", "bin/again": "go"}
    assert read_proposal(lab.folder / "copy").files == files
    assert os.access(lab.folder / "copy/tools/again", os.X_OK)


@pytest.mark.parametrize(
    "links", [{"a": "../secret"}, {"a": "/etc"}, {"a": "."}, {"x/a": "../y", "b": "x/a/../.."}]
)
def test_a_link_that_leads_out_is_refused_on_disk_and_in_a_list(lab, links):
    listed, real = lab.harness("listed"), lab.harness("real")
    (listed / ".modes.json").write_text(json.dumps(links))
    for name, target in links.items():
        (real / name).parent.mkdir(exist_ok=True)
        (real / name).symlink_to(target)

    assert "leads out of the folder" in read_proposal(real).problem
    assert "leads out of the folder" in read_proposal(listed).problem
    with pytest.raises(InputError, match="leads out"):
        write_with_modes(lab.folder / "copy", {".modes.json": json.dumps(links).encode()})
    assert not any(path.is_symlink() for path in (lab.folder / "copy").rglob("*"))


def test_a_resource_runs_through_its_link_in_a_sweep_and_in_an_export(lab):
    script(lab.folder / "kit/v1/go")
    (lab.folder / "kit/latest").symlink_to("v1")
    task = lab.task(search=3, extra="resources: {kit: ../kit}")
    harness = lab.harness(
        "runs", "return subprocess.check_output('kit/latest/go', text=True)", top="import subprocess"
    )

    sweep = lab.evaluate(task, harness)

    assert sweep.candidates.score[0] == pytest.approx(1 / 3)
    lab.cli("export", sweep.path, "--out", "package", "--name", "runs")
    assert run_package(lab, "package/src", "runs") == "red"


def run_package(lab, folder, name):
    command = [sys.executable, "-m", name, "a problem"]
    return subprocess.check_output(command, cwd=lab.folder / folder, text=True).strip()


def test_a_folder_of_many_resources_is_linked_whole(lab):
    (lab.folder / "pages").mkdir()
    count = harness_folder.MOST_SINGLE_LINKS + 1
    for number in range(count):
        (lab.folder / f"pages/{number}").touch()
    solve = "return [len(os.listdir('pages')), os.path.islink(os.path.dirname(__file__) + '/pages')]"

    sweep = lab.evaluate(
        lab.task(search=1, extra="resources: ../pages"), lab.harness("counts", solve, top="import os")
    )

    [scored] = events(next(sweep.path.glob("traces/*/*.jsonl")), "score")
    assert json.loads(scored["answer"]) == [count, True]


def test_an_items_files_keep_both_for_the_tools_and_the_verify_command(lab):
    task = lab.folder / "task"
    script(task / "files/go.sh")
    (task / "files/go").symlink_to("go.sh")
    (task / "rows.csv").write_text("job,folder\nFirst,files\nSecond,files\n")
    (task / "tools.py").write_text(
        'import subprocess\n\ndef go() -> str:\n    """Go."""\n    return subprocess.getoutput("./go")\n'
    )
    (task / "task.yaml").write_text(
        "description: Go.\ndata: rows.csv\ninput: job\nitem_files: folder\ntools: tools.py\nscorer: command\n"
        "scorer_options:\n  command: test $(./go) = $(cat $ANSWER) && test -L go\n"
        "sizes: {train: 0, search: 1, heldout: 0}\n"
    )
    assert set(load_task(task).item_files["search-000"]) == {"go.sh", ".modes.json"}

    assert lab.evaluate(task, lab.harness("uses", "return self.ctx.tools['go']()")).candidates.score[0] == 1


def test_an_edit_of_a_link_goes_to_its_target():
    files = with_modes({"harness.py": b"", "AGENTS.md": b"Old.\n"}, {"CLAUDE.md": "AGENTS.md"})

    edited = proposal_from("FILE: CLAUDE.md\n```\nNew.\n```\n", "0000-start", files).files

    assert edited == {**files, "AGENTS.md": b"New.\n"}
