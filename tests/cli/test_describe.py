import pytest

from meta_harness.tasks.definition import read_definition
from meta_harness.tasks.loading import load_task
from meta_harness.tasks.scaffold import name_harness
from tests.support.lab import asking, colour_of, harness_source, with_proposer
from tests.support.provider import Say

WISH = "Name the colour: think carefully, ${first}."
INIT = ("init", "mine", "--data", "rows.csv", "--input", "text", "--target", "colour", "--describe", WISH)
SOURCE = harness_source(asking("carefully"))


def writing(source):
    turns = [
        [("shell", {"command": "cat archive/tasks/*/*.jsonl; grep -rh 'is object' ."})],
        [("write", {"path": "drafts/mine/harness.py", "content": source})],
    ]
    return with_proposer(lambda seen: Say(calls=turns[seen.turn]) if seen.turn < 2 else "Done.")


@pytest.fixture(autouse=True)
def rows(lab):
    lines = [f"What colour is object {n}?,{colour_of(n)}" for n in range(30)]
    (lab.folder / "rows.csv").write_text("\n".join(["text,colour", *lines]))


def test_the_proposer_writes_a_first_harness_from_train_rows_and_goes_on_after_a_cap(lab):
    lab.provider.script = writing(SOURCE)
    assert "budget.calls=1" in lab.cli(*INIT, "budget.calls=1", status=1).stderr
    written = lab.json(*INIT, "budget.calls=9")
    assert written["harnesses"] == ["first_harness"]
    assert written["spent"]["calls"] == len(lab.provider.seen) == 3
    assert (lab.folder / "mine/first_harness/harness.py").read_text() == SOURCE

    task, told = load_task("mine"), str([seen.body for seen in lab.provider.seen])
    assert WISH in told
    assert {split for split, items in task.splits.items() for item in items if item.input in told} == {
        "train"
    }
    for seed in (1, 2):
        assert not [item for item in load_task("mine", seed=seed).splits["heldout"] if item.input in told]
    assert len(load_task("mine", seed=1, sizes={"train": 2}).splits["heldout"]) >= len(task.splits["heldout"])
    assert lab.evaluate("mine", []).candidates[["name", "score"]].values.tolist() == [["first_harness", 1]]


def test_a_broken_draft_is_not_named_and_the_task_can_be_described_again(lab):
    lab.provider.script = writing("import missing_module")
    assert "missing_module" in lab.cli(*INIT, status=1).stderr
    assert load_task("mine").spec.harnesses == ()
    lab.provider.script = writing(SOURCE)
    lab.cli("init", "mine", "--describe", WISH)
    assert load_task("mine").spec.harnesses == ("first_harness",)


def test_a_proposer_that_cannot_write_leaves_nothing_behind(lab):
    assert "cannot write a harness" in lab.cli(*INIT, "proposer=knobs", status=2).stderr
    assert not (lab.folder / "mine").exists()


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("description: |\n  Two\n  lines\n# kept\ninput: a", ()),
        ("description: d\nharnesses:\n  - x\n  - my dir/y\n# kept\ninput: a\n", ("x", "my dir/y")),
        ("description: d\nharnesses: x  # kept\ninput: a\n", ("x",)),
        ("description: d\nharnesses:\n# kept\ninput: a\n", ()),
        ("{description: d, input: a}  # kept\n", ()),
    ],
)
def test_naming_a_harness_keeps_the_rest_of_the_file(tmp_path, text, names):
    file = tmp_path / "task.yaml"
    file.write_text(text)
    before = read_definition(file)
    name_harness(file, "first")
    assert read_definition(file) == before.model_copy(update={"harnesses": ("first", *names)})
    assert "# kept" in file.read_text()


def test_a_description_with_headings_reaches_the_proposer_whole(lab):
    lab.provider.script = writing(SOURCE)

    lab.cli(*INIT, "--description", "Name the colour.\n\n## Rules\nUse lower case.")

    assert all(
        part in lab.provider.seen[0].prompt for part in ("Use lower case.", "## A harness", "## Forbidden")
    )
