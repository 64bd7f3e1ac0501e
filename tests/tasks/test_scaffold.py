import runpy

import pytest

from meta_harness.records.errors import InputError
from meta_harness.tasks.loading import load_task
from meta_harness.tasks.scaffold import write_task


@pytest.fixture
def data(tmp_path):
    path = tmp_path / "my data: #1.csv"
    path.write_text("yes,010\n" + "".join(f"message {n},{'ab'[n % 2]}\n" for n in range(20)))
    return path


def test_a_written_task_runs_as_it_is_even_after_a_move(tmp_path, data):
    task = write_task(
        tmp_path / "new", data=data, input=["yes"], target="010", description="Say: 'a' # or b\nOnly."
    )
    data.unlink()
    assert load_task((tmp_path / "new").rename(tmp_path / "renamed")).grading_hash == task.grading_hash
    assert (task.spec.labels, task.spec.description) == (("a", "b"), "Say: 'a' # or b\nOnly.")


@pytest.mark.parametrize(
    ("targets", "scorer"),
    [
        ([f"{n}.5" for n in range(20)], "number"),
        (['"1"', '"2"'] * 10, "exact"),
        ([f'"{n:03}"' for n in range(20)], "exact"),
        (['["a", "b"]', '["a"]'] * 10, "label_set"),
    ],
)
def test_the_scorer_is_chosen_from_the_targets(tmp_path, targets, scorer):
    (tmp_path / "d.jsonl").write_text("".join(f'{{"q": "q{n}", "a": {a}}}\n' for n, a in enumerate(targets)))
    assert write_task(tmp_path, data=tmp_path / "d.jsonl", input=["q"], target="a").spec.scorer == scorer


def test_without_a_target_a_working_scorer_is_written(tmp_path, data):
    task = write_task(tmp_path / "new", data=data, input=["yes"], target=None)
    score = runpy.run_path(tmp_path / "new/scorer.py")["score"]
    assert [score(answer, task.splits["search"][0])["score"] for answer in ("hello", " ")] == [1, 0]


@pytest.mark.parametrize("name", ["task.yaml", "my data: #1.csv"])
def test_nothing_is_overwritten(tmp_path, data, name):
    (tmp_path / "new").mkdir()
    (tmp_path / "new" / name).write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        write_task(tmp_path / "new", data=data, input=["yes"], target="010")
    assert {path.name: path.read_text() for path in (tmp_path / "new").iterdir()} == {name: "mine"}


@pytest.mark.parametrize("mistake", [{"target": "absent"}, {"target": "010", "scorer": "number"}])
def test_an_error_leaves_nothing_behind(tmp_path, data, mistake):
    with pytest.raises(InputError):
        write_task(tmp_path / "deep/new", data=data, input=["yes"], **mistake)
    assert list(tmp_path.iterdir()) == [data]
