import json
import os
import subprocess
import sys

import datasets
import pytest

from meta_harness.records.errors import InputError
from meta_harness.tasks.loading import load_task


def sizes(task):
    return [len(items) for items in task.splits.values()]


def labelled(count, stem, withheld=False):
    features = datasets.Features(
        {"text": datasets.Value("string"), "label": datasets.ClassLabel(names=["up", "down"])}
    )
    columns = {
        "text": [f"{stem} {n}" for n in range(count)],
        "label": [-1 if withheld else n % 2 for n in range(count)],
    }
    return datasets.Dataset.from_dict(columns, features)


def test_a_folder_gives_val_as_search_and_test_as_heldout(write, rows):
    files = {
        f"d/{name}.csv": rows(n, stem=name)
        for name, n in {"train": 12, "val": 8, "test": 4, "spare": 4}.items()
    }
    folder = write(files, data="d")
    task = load_task(folder)
    assert sizes(task) == [12, 8, 0, 4]
    assert all(item.input.startswith("val") for item in task.splits["search"])
    assert "The data's part 'spare' is not used." in task.notes
    assert task.origins[:2] == (folder, folder / "d")
    assert folder / "d/test.csv" in task.origins


def test_a_file_chosen_for_a_split_is_used_whole(write, rows):
    assert sizes(load_task(write({"d.csv": rows(300)}, data={"search": "d.csv"}))) == [0, 300, 0, 0]


def test_a_folder_with_one_part_is_cut_like_a_file(write, rows):
    assert sizes(load_task(write({"d/test.csv": rows(100), "d/LICENSE.txt": "MIT"}, data="d"))) == [
        24,
        36,
        0,
        40,
    ]


def test_a_saved_copy_of_a_hub_set_gives_label_names_under_the_hubs_columns(tmp_path):
    datasets.DatasetDict(train=labelled(1200, "a"), test=labelled(800, "b")).save_to_disk(tmp_path / "copy")
    task = load_task("banking77", data=tmp_path / "copy")
    assert sizes(task) == [770, 154, 154, 770]
    assert task.spec.labels == ("down", "up")


def test_validation_is_held_out_when_the_test_labels_are_withheld(write, tmp_path):
    parts = {
        "train": labelled(40, "a"),
        "validation": labelled(10, "b"),
        "test": labelled(6, "c", withheld=True),
    }
    datasets.DatasetDict(parts).save_to_disk(tmp_path / "copy")
    task = load_task(write({}, target="label"), data=tmp_path / "copy")
    assert {item.input[0] for item in task.splits["heldout"]} == {"b"}
    assert any("'test' has no targets" in note for note in task.notes)


@pytest.mark.slow
def test_the_hub_loader_reads_a_repository_and_explains_a_failure(write, tmp_path):
    """The library loads a folder in a repository's layout as it would the repository."""
    labelled(40, "a").to_parquet(tmp_path / "maker/set/data/train-00000-of-00001.parquet")
    labelled(10, "b").to_parquet(tmp_path / "maker/set/data/test-00000-of-00001.parquet")
    write({}, "found", data={"hub": "maker/set"}, target="label", sizes={"search": 10})
    write({}, "absent", data={"hub": "maker/absent"})
    script = """
import json
from meta_harness.records.errors import MetaHarnessError
from meta_harness.tasks.loading import load_task
task = load_task("found")
try:
    load_task("absent")
except MetaHarnessError as error:
    print(json.dumps([[len(items) for items in task.splits.values()], task.spec.labels, str(error)]))
"""
    offline = {"HF_HUB_OFFLINE": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0", "HF_HOME": str(tmp_path / "cache")}
    env = {"PATH": os.environ["PATH"], **offline}
    counts, labels, message = json.loads(
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=env)
    )
    assert (counts, labels) == ([30, 10, 0, 10], ["down", "up"])
    assert "maker/absent" in message
    assert "--data PATH" in message


def test_a_small_copy_falls_back_from_the_tasks_sizes(write, rows):
    task = load_task("tickets", data=write({"d.csv": rows(100)}) / "d.csv")
    assert sizes(task) == [24, 36, 0, 40]
    assert "too small" in task.notes[0]


def test_a_misspelt_file_name_gets_a_suggestion(write, rows):
    with pytest.raises(InputError, match=r"Did you mean 'tickets\.csv'"):
        load_task(write({"tickets.csv": rows(4)}, data="ticket.csv"))


def test_reading_a_csv_imports_no_heavy_library():
    script = "import sys, meta_harness.tasks.scaffold as s; s.load_task('tickets'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pandas", "datasets", "openpyxl", "pyarrow", "numpy"} & set(modules)
