"""A mended task costs only the requests that are new, and its rows keep their splits."""

import json
import random
import string

import pytest

import meta_harness
from meta_harness import InputError, Sweep
from meta_harness.records.errors import BrokenHarness
from meta_harness.records.progress import Progress
from tests.format1 import record
from tests.support.lab import asking, colour_of, drafting, harness_source, with_proposer

LEARNS = "self.shots = [example.input for example in examples[:2]]"
QUICK = ("controls=false", "winner.finalists=1")


def row(number, colour=None, **more):
    filler = " ".join(
        "".join(random.Random(number * 9 + n).sample(string.ascii_lowercase, 5)) for n in range(8)
    )
    return {"text": f"{filler}: object {number}?", "colour": colour or colour_of(number), **more}


def write_task(lab, rows, extra=""):
    folder = lab.folder / "colours"
    folder.mkdir(exist_ok=True)
    (folder / "rows.jsonl").write_text("".join(json.dumps(each) + "\n" for each in rows))
    (folder / "task.yaml").write_text(
        f"description: Name it.\ndata: rows.jsonl\ninput: text\ntarget: colour\n{extra}"
    )
    return folder


def places(sweep):
    """The id of each row, by its input. The id names the split."""
    files = [*sweep.path.glob("private/tasks/*/[sh]*.jsonl"), *sweep.path.glob("tasks/*/train.jsonl")]
    items = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    return {item["input"]: item["id"] for item in items}


def splits(sweep):
    return {text: name.partition("-")[0] for text, name in places(sweep).items()}


def search(lab, *overrides):
    """A finished sweep on 30 rows, in which the labels of objects 0 to 9 are wrong."""
    sources = {"careful": harness_source(asking("carefully")), "broken": "def ("}
    lab.provider.script = with_proposer(drafting(lambda iteration: sources))
    task = write_task(lab, [row(n, "black" if n < 10 else None) for n in range(30)])
    sweep = lab.optimize(task, lab.harness("relay", learn=LEARNS), *overrides, iterations=1, out="old")
    lab.provider.seen.clear()
    return sweep


@pytest.fixture
def searched(lab):
    return search(lab, *QUICK)


def test_mended_labels_cost_no_call(lab):
    searched = search(lab)
    before = {path: path.read_bytes() for path in searched.path.rglob("*") if path.is_file()}
    task = write_task(lab, [row(n) for n in reversed(range(30))])

    done = lab.cli("rescore", "old", task, "--out", "new")

    new = Sweep("new")
    assert not lab.provider.seen and not any(spend.calls for spend in new.result.spent.values())
    assert "30 rows keep their splits, and 10 of them have another target" in done.stderr
    assert places(new) == places(searched)
    columns = ["id", "status", "parents", "iteration"]
    assert new.candidates[columns].equals(searched.candidates[columns])
    assert searched.candidates.score.max() < new.candidates.score.max() == 1
    assert new.result.exploratory and not searched.result.exploratory
    assert lab.json("reproduce", "new")["reproduced"]
    assert lab.json("export", "new", "--out", "package")["id"] == new.result.winner
    assert {path: path.read_bytes() for path in before} == before

    meta_harness.rescore(
        "new", write_task(lab, [row(n, "red") for n in range(30)]), out="third", controls=False
    )
    assert not lab.provider.seen


def test_added_rows_are_the_only_ones_paid_for(lab):
    searched = search(lab)

    new = meta_harness.rescore("old", write_task(lab, [row(n) for n in range(45)]), out="new")

    assert places(searched).items() < places(new).items()
    assert len(set(places(new).values())) == 45
    old_inputs = places(searched).keys()
    assert lab.provider.seen and not any(
        text in seen.last for seen in lab.provider.seen for text in old_inputs
    )


def test_rows_keep_their_splits_under_from_with_another_seed(lab, searched):
    task = write_task(lab, [row(n) for n in range(40)])

    new = lab.optimize(task, lab.harness("other"), *QUICK, start_from="old", seed=7, iterations=0)

    assert splits(searched).items() < splits(new).items()
    assert new.result.exploratory


def test_held_out_rows_that_were_opened_stay_so_when_they_are_reworded(lab, searched):
    rows = [row(n) | {"text": f"Well, {row(n)['text']}"} for n in range(30)]

    new = lab.optimize(write_task(lab, rows), lab.harness("other"), *QUICK, start_from="old", iterations=0)

    assert new.result.items and new.result.exploratory


def test_a_seen_row_is_never_hidden_after_a_typo_is_mended_or_a_group_is_declared(lab, searched):
    was = splits(searched)
    seen = [n for n in range(30) if was[row(n)["text"]] in ("train", "search")]
    hidden = [n for n in range(30) if n not in seen]
    rows = [row(n, topic="shared" if n in (seen[0], hidden[0]) else f"own {n}") for n in range(30)]
    for n in seen[1:]:
        rows[n]["text"] = f"Well, {rows[n]['text']}"
    task = write_task(lab, rows, "group: topic\nsizes: {train: 1, search: 1}")

    new = meta_harness.rescore("old", task, out="new", controls=False)

    assert {text for text, split in splits(new).items() if split == "heldout"} == {
        row(n)["text"] for n in hidden[1:]
    }
    assert any("The hidden splits lose 1 row," in note for note in new.result.notes)


def test_a_search_that_had_not_ended_keeps_its_held_out_items_closed(lab):
    lab.optimize(write_task(lab, map(row, range(30))), lab.harness("relay"), proposer="external", out="old")

    new = meta_harness.rescore("old", write_task(lab, [row(n, "red") for n in range(30)]), out="new")

    assert new.result is None and new.candidates.score.tolist() == [1]
    assert not lab.json("finish", "new")["exploratory"]


@pytest.mark.quick
def test_a_search_that_had_ended_keeps_its_reason_for_that(lab):
    task = write_task(lab, map(row, range(12)))
    lab.optimize(task, lab.harness("relay"), proposer="external", controls=False, out="old").finish()

    new = meta_harness.rescore("old", task, out="new")
    again = meta_harness.rescore("new", task, out="again")

    assert new.result.ended_by == again.result.ended_by == "`finish`, before `rescore`"
    assert meta_harness.resume("new").result == new.result


class InterruptAtStart(Progress):
    def began(self, sweep):
        raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("more", "ended_by", "iterations"),
    [({}, "stop.target=1, before `rescore`", 1), ({"iterations": 2}, "iterations=2", 2)],
)
def test_an_interrupted_rescore_searches_on_only_when_it_is_told_to(lab, more, ended_by, iterations):
    lab.provider.script = with_proposer(
        drafting(lambda n: {"careful": harness_source(asking(f"carefully {n}"))})
    )
    task = write_task(lab, map(row, range(12)))
    lab.optimize(task, lab.harness("relay"), *QUICK, "stop.target=1", iterations=5, out="old")
    mended = write_task(lab, [row(n, "black") for n in range(12)])
    with pytest.raises(KeyboardInterrupt):
        meta_harness.rescore("old", mended, out="new", progress=InterruptAtStart())

    new = meta_harness.resume("new", **more)

    assert new.result.ended_by == ended_by
    assert new.candidates.iteration.max() == iterations


def test_opened_rows_stay_opened_when_other_columns_make_the_input(lab):
    task = write_task(lab, [row(n, hint=f"hint {n}") for n in range(12)])
    lab.optimize(task, lab.harness("relay"), iterations=0, controls=False, out="old")
    definition = task / "task.yaml"
    definition.write_text(definition.read_text().replace("input: text", "input: [hint, text]"))

    assert meta_harness.rescore("old", task, out="new").result.exploratory


def test_a_starting_harness_that_the_task_broke_is_tried_again(lab):
    task = write_task(lab, [row(n, hint=f"hint {n}") for n in range(12)])
    with pytest.raises(BrokenHarness):
        lab.evaluate(task, lab.harness("picky", "problem.index('hint')\nreturn 'red'"), out="old")
    definition = task / "task.yaml"
    definition.write_text(definition.read_text().replace("input: text", "input: [hint, text]"))

    assert meta_harness.rescore("old", task, out="new").candidates.status.tolist() == ["scored"]


def test_a_judged_sweep_reproduces_with_the_grades_of_its_own_judge(lab):
    def two_judges(seen):
        reply = record.model(seen)
        return reply.replace('"grade": 0', '"grade": 4') if "haiku" in seen.body["model"] else reply

    lab.provider.script = two_judges
    task = write_task(lab, map(row, range(12)), f"scorer: judge\nscorer_options: {json.dumps(record.RUBRIC)}")
    strict = lab.evaluate(task, lab.harness("relay"), "judge.name=claude-sonnet-5-6", out="strict")
    lenient = meta_harness.rescore("strict", task, out="lenient", overrides=["judge.name=claude-haiku-5-5"])
    lab.provider.seen.clear()

    again = meta_harness.rescore("lenient", task, out="again", overrides=["judge.name=claude-sonnet-5-6"])

    assert again.candidates.score[0] == strict.candidates.score[0] < lenient.candidates.score[0]
    assert lab.json("reproduce", "again")["reproduced"] and not lab.provider.seen


def test_resume_says_that_the_task_has_changed(lab, searched):
    assert "rescore" not in lab.cli("resume", "old").stderr
    write_task(lab, map(row, range(30)))

    assert "rows.jsonl has changed since this sweep began" in lab.cli("resume", "old").stderr
    with pytest.warns(UserWarning, match="meta-harness rescore old TASK"):
        meta_harness.resume("old")


def test_another_task_is_refused_before_anything_is_written(lab, searched):
    with pytest.raises(InputError, match="has none of the rows"):
        meta_harness.rescore("old", lab.task("shades"), out="new")
    with pytest.raises(InputError, match="each of the sweep's tasks"):
        meta_harness.rescore("old", [], out="new")
    assert not (lab.folder / "new").exists()
