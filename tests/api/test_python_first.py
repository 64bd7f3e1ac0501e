"""Tasks from data in memory, harnesses and scorers that are Python objects, and the winner in use."""

import gc
import os
import re
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import meta_harness
from meta_harness import InputError, Sweep, Task, evaluate, optimize, resume
from meta_harness.api.python_code import frozen_harness
from meta_harness.tasks.loading import load_task
from tests.support.lab import COLOURS, colour_of

WORD = "carefully"
KEYS = {"description": "Name the colour.", "input": "text", "target": "colour"}
SIZES = {"train": 3, "search": 6, "select": 0, "heldout": 9}


def rows(first=0, count=18):
    return [
        {"text": f"What colour is object {n}?", "colour": colour_of(n)} for n in range(first, first + count)
    ]


def plain(ctx, problem):
    return ctx.model(problem).text


class Careful:
    """Ask with care."""

    def __init__(self, ctx):
        self.ctx = ctx

    def learn(self, examples):
        self.known = len(examples)

    def solve(self, problem):
        return self.ctx.model(f"{WORD} {self.known} {problem}").text


def same_start(answer, item):
    return {"score": answer[0] == item.target[0], "feedback": f"One of {len(COLOURS)}."}


def split_rows(task):
    splits = load_task(os.fspath(task)).splits
    return {split: [(item.input, item.target) for item in items] for split, items in splits.items()}


def test_every_form_of_data_gives_the_splits_that_its_file_gives(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(rows(count=60))
    frame.to_csv("rows.csv", index=False)
    labelled = datasets.Dataset.from_pandas(frame).class_encode_column("colour")
    forms = [frame, rows(count=60), labelled, frame.set_index("text"), frame.astype("category")]
    expected = split_rows(Task("rows.csv", **KEYS))
    assert [split_rows(Task(form, **KEYS)) for form in forms] == [expected] * len(forms)


def test_a_filtered_data_set_gives_only_its_own_rows():
    chosen = datasets.Dataset.from_list(rows(count=60)).select(range(20, 40))
    found = {text for split in split_rows(Task(chosen, **KEYS)).values() for text, _ in split}
    assert found == {row["text"] for row in rows(20, 20)}


@pytest.mark.parametrize("names", [("train", "search", "heldout"), ("train", "validation", "test")])
def test_splits_that_are_given_are_kept(names):
    parts = {name: pd.DataFrame(rows(100 * number, 9)) for number, name in enumerate(names)}
    heldout = split_rows(Task(parts, **KEYS))["heldout"]
    assert {text for text, _ in heldout} == {row["text"] for row in rows(200, 9)}


def test_cells_keep_the_values_that_the_frame_shows():
    frame = pd.DataFrame(rows(count=2)).assign(
        colour=np.array([0.1, 2], dtype="float32"),
        count=pd.array([1, None], dtype="Int64"),
        tags=[np.array(["a"]), {"b"}],
        when=pd.to_datetime(["2020-01-02", None]),
    )
    task = Task({"search": frame}, **KEYS)
    found = sorted(
        (item.row for item in load_task(os.fspath(task)).splits["search"]), key=lambda row: row["text"]
    )
    assert [list(row.values())[1:] for row in found] == [
        [0.1, 1, ["a"], "2020-01-02 00:00:00"],
        [2, None, ["b"], None],
    ]


def targets_of(task):
    return {item.target for items in load_task(os.fspath(task)).splits.values() for item in items}


def test_integers_that_pandas_made_floats_are_integers_unless_any_split_has_a_fraction():
    frame = pd.DataFrame(rows()).assign(colour=[None, *[0, 1] * 8, 0]).dropna()
    assert targets_of(Task(frame, **KEYS, metric="f1")) == {"0", "1"}
    halves = pd.DataFrame(rows(100)).assign(colour=[0.5, 1.0] * 9)
    assert targets_of(Task({"train": frame, "test": halves}, **KEYS)) == {"0.0", "0.5", "1.0"}


@pytest.mark.parametrize("gap", [pd.NA, pd.NaT, np.datetime64("NaT"), np.float32("nan")])
def test_no_kind_of_gap_becomes_a_label(gap):
    with pytest.raises(InputError, match="row 1: 'colour' is empty"):
        Task([{"text": "first", "colour": gap}, *rows()], **KEYS)


def test_numbered_columns_numpy_cells_and_a_schema_in_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("schema.json").write_text('{"type": "object"}')
    answer = {np.int64(1): np.datetime64("2024-01-02T00:00:00.000000000")}
    frame = pd.DataFrame([[row["text"], answer] for row in rows()])
    task = Task(
        frame, description="Say.", input=0, target=1, scorer="json", scorer_options={"schema": "schema.json"}
    )
    assert targets_of(task) == {'{"1": "2024-01-02 00:00:00"}'}
    with pytest.raises(InputError, match="named by its path, not by 3"):
        Task(rows(), **KEYS, files=3)


def test_a_sweep_by_hand_with_functions_outlasts_its_task_and_its_winner_answers(lab):
    task = Task(rows(), **KEYS, scorer=same_start, sizes=SIZES)
    sweep = optimize(task, plain, proposer="external")
    folder = Path(task)
    del task
    gc.collect()
    assert not folder.exists()
    assert "Name the colour." in sweep.ask().text
    told = sweep.tell(Careful)
    assert (told.score[0], told.hypothesis[0]) == (1, "Ask with care.")
    assert sweep.finish().winner == "0001-Careful"
    assert set(sweep.items.feedback) == {"One of 3."}
    # The scorer fails on the empty answers that blanked replies lead to.
    assert sweep.result.controls[0].finding == "Not measured: its items could not be scored."
    lab.cli("reproduce", sweep.path)
    assert resume(sweep).result == sweep.result

    with sweep.harness("best") as best:
        assert best.solve("What colour is object 5?") == "blue"
        assert lab.provider.seen[-1].last == "carefully 3 What colour is object 5?"
        with pytest.raises(InputError, match="text, not int"):
            best.solve(5)
    assert not best.folder.exists()


def test_a_harness_in_use_is_sandboxed_and_a_foreign_sweep_needs_trust(lab, monkeypatch, tmp_path):
    def nosy(ctx, problem):
        return str(os.path.exists(problem))

    sweep = evaluate(Task(rows(), **KEYS, sizes=SIZES), nosy)
    with sweep.harness(0) as harness:
        assert harness.solve(str(sweep.path / "manifest.json")) == "False"
        assert harness.solve(os.__file__) == "True"
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another machine"))
    with pytest.raises(InputError, match="trust=True"):
        sweep.harness(0)


def test_functions_are_tools_and_their_helpers_are_not(lab):
    def colour_by_number(number):
        return COLOURS[number % 3]

    def look_up(number: int) -> str:
        """Return an object's colour."""
        return colour_by_number(number)

    def uses_tools(ctx, problem):
        assert list(ctx.tools) == ["look_up"]
        return ctx.tools["look_up"](number=int(re.search(r"\d+", problem)[0]))

    saved = Task(rows(), **KEYS, sizes=SIZES, tools=[look_up]).save("saved")
    assert evaluate(saved, uses_tools).candidates.score[0] == 1


def test_a_constant_that_holds_hidden_rows_is_refused(lab):
    answers = {row["text"]: row["colour"] for row in rows()}
    with pytest.raises(InputError, match="starting harness harness is refused"):
        evaluate(Task(rows(), **KEYS, sizes=SIZES), lambda ctx, problem: answers[problem])


async def waits(ctx, problem):
    return ""


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (lambda problem: "", r"must take \(ctx, problem\), not \(problem\)"),
        (waits, "cannot be `async`"),
        (Careful(None), "not an object of type Careful"),
        (Careful(None).solve, r"must take \(ctx, problem\)"),
        (dict, "no method solve"),
    ],
)
def test_what_is_no_harness_is_refused(code, words):
    with pytest.raises(InputError, match=words):
        frozen_harness(code)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: Task(rows(), input="text"), "missing a required argument: 'description'"),
        (lambda: Task(rows(), "Name it."), r"too many positional arguments. It takes \(data\)"),
        (lambda: Task(rows(), **KEYS, metrics="f1"), "Did you mean 'metric'"),
        (lambda: Task(rows(), **KEYS | {"target": "color"}), "no column 'color'. Did you mean 'colour'"),
        (
            lambda: Task(rows(), **KEYS | {"target": pd.Series([1])}),
            "target must be a column's name, not an object of type Series",
        ),
        (lambda: Task(rows(), **KEYS, scorer=lambda answer: 1), r"scorer must take \(answer, item\)"),
        (lambda: Task(rows(), **KEYS, sizes={"search": object()}), "not an object of type object"),
        (lambda: Task(rows(), **KEYS, batch_size=0), r"^Task\(\): batch_size should be greater than 0"),
        (lambda: Task({"text": ["a"], "colour": ["b"]}, **KEYS), "Rows must be a data frame"),
        (lambda: Task(7, **KEYS), "Rows must be a data frame"),
        (lambda: Task([], **KEYS), "no rows"),
        (lambda: optimize(pd.DataFrame(rows()), plain), r"tasks must be a Task\(...\)"),
        (lambda: optimize(plain), r"tasks must be a Task\(...\)"),
        (lambda: optimize("tickets", 3), "A harness is a function"),
        (lambda: optimize("tickets", overrides="seed=1"), "overrides must be a list"),
        (lambda: optimize("tickets", budget=5), "budget"),
        (lambda: optimize("tickets", iterations=object()), "iterations"),
        (lambda: optimize("tickets", model=object()), "model"),
        (lambda: optimize("tickets", out=3), "out must be a path"),
        (lambda: evaluate(), "missing a required argument: 'tasks'"),
        (lambda: meta_harness.rescore("a", "b"), "missing a required argument: 'out'"),
        (lambda: Sweep(None), "path must be a path, not None"),
    ],
)
def test_wrong_arguments_give_our_own_error(call, words):
    with pytest.raises(InputError, match=words):
        call()


def test_a_candidate_can_be_named_by_a_number_from_a_data_frame():
    sweep = Sweep(Path(__file__).parents[2] / "traces/handbook")
    assert sweep.source(np.int64(1)) == sweep.source(1)
    with pytest.raises(InputError, match="Did you mean 'candidate'"):
        sweep.source(candidat=1)
    with pytest.raises(InputError, match="candidate must be a candidate's id"):
        sweep.source(None)


def test_a_metric_can_be_a_function(lab):
    def share_called_red(targets, answers):
        return answers.count(COLOURS[0]) / len(targets) / 2

    sweep = evaluate(Task(rows(), **KEYS, sizes=SIZES, metric=share_called_red), plain)
    assert sweep.candidates.score[0] == 0.5


def test_one_rows_broken_tests_are_named_and_not_taken_for_a_missing_column():
    data = [row | {"test": "assert f(07)" if n == 2 else "assert f(1)"} for n, row in enumerate(rows())]
    with pytest.raises(InputError, match="row 3: the tests in 'test' are not valid Python"):
        Task(data, **KEYS, scorer="python_tests")


def test_boolean_labels_can_be_answered_with_booleans(lab):
    def solve(ctx, problem):
        return int(problem.split()[-1].rstrip("?")) % 3 == 0

    frame = pd.DataFrame(rows()).assign(colour=lambda frame: frame.colour == "red")
    assert list(evaluate(Task(frame, **KEYS, sizes=SIZES), solve).candidates.score) == [1]


def test_images_can_be_paths_from_the_working_folder_or_objects(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pictures = [Image.new("RGB", (8, 8), colour) for colour in COLOURS]
    for number, picture in enumerate(pictures):
        picture.save(f"{number}.png")
    keys = {"description": "Name the colour.", "target": "colour"}
    paths = pd.DataFrame({"picture": ["0.png", "1.png", "2.png"], "colour": COLOURS})
    objects = [
        {"picture": picture, "colour": colour} for picture, colour in zip(pictures, COLOURS, strict=True)
    ]

    tasks = [Task({"search": given}, **keys, images="picture") for given in (paths, objects)]
    with pytest.raises(InputError, match="would reach the model as text"):
        Task({"search": paths}, **keys, input="picture")

    monkeypatch.chdir("/")
    from_paths, from_objects = (load_task(os.fspath(task)).images for task in tasks)
    assert len(from_paths) == 3 and from_paths == from_objects
