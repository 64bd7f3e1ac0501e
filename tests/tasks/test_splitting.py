from collections import Counter
from itertools import combinations, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meta_harness.records.errors import InputError
from meta_harness.records.task import SPLITS
from meta_harness.tasks.loading import load_task
from meta_harness.tasks.row_history import RowHistory, placed_items
from meta_harness.tasks.split_sizes import plan_sizes


def sizes(task):
    return [len(items) for items in task.splits.values()]


def inputs(task):
    return {split: [item.input for item in items] for split, items in task.splits.items()}


@pytest.mark.parametrize(
    ("count", "expected"),
    [
        (1, [0, 1, 0, 0]),
        (10, [2, 4, 0, 4]),
        (100, [24, 36, 0, 40]),
        (150, [20, 50, 20, 60]),
        (240, [63, 50, 31, 96]),
        (500, [117, 117, 66, 200]),
        (1000, [238, 237, 125, 400]),
        (4000, [2000, 500, 250, 500]),
    ],
)
def test_default_sizes_follow_the_amount_of_data(write, rows, count, expected):
    task = load_task(write({"d.csv": rows(count)}))
    assert sizes(task) == expected
    assert any("rows are not used" in note for note in task.notes) == (sum(expected) < count)


@pytest.mark.parametrize("count", [150, 500, 1200, 3500])
def test_topping_up_select_and_search_moves_no_heldout_row(write, rows, count, monkeypatch):
    folder = write({"d.csv": rows(count)})
    topped_up = load_task(folder)
    with monkeypatch.context() as patch:
        patch.setattr("meta_harness.tasks.splitting.Splitter._top_up", lambda *arguments, **options: None)
        first_cut = load_task(folder)

    assert sizes(topped_up) != sizes(first_cut)
    assert topped_up.splits["heldout"] == first_cut.splits["heldout"]
    for earlier in (first_cut, topped_up):
        history = RowHistory(tuple(placed_items([earlier])), keeps_ids=True)
        assert load_task(folder, history=history).splits == earlier.splits


def test_a_large_search_file_gives_its_spare_rows_and_keeps_them_in_place_later(write, rows):
    folder = write({"d/train.csv": rows(200), "d/val.csv": rows(900, stem="val")}, data="d")
    task = load_task(folder)
    assert sizes(task) == [200, 500, 250, 0]
    history = RowHistory(tuple(placed_items([task])), keeps_ids=True)
    assert load_task(folder, history=history, seed=1).splits == task.splits


def test_sizes_that_are_asked_for_are_not_topped_up(write, rows):
    folder = write({"d.csv": rows(500)})
    assert sizes(load_task(folder, sizes={"select": 0, "search": 100})) == [200, 100, 0, 200]
    assert sizes(load_task(folder, sizes={"train": 200})) == [200, 100, 0, 200]


def test_search_does_not_grow_where_items_are_long(write, rows):
    assert sizes(load_task(write({"d.csv": rows(500, stem="word " * 500)}))) == [134, 100, 66, 200]


def test_train_keeps_a_row_of_every_label_when_it_gives_rows_to_select(write):
    body = [[f"message {n}", f"label {n % 40}"] for n in range(240)]
    task = load_task(write({"d.csv": [["text", "team"], *body]}))
    assert task.splits["select"] and len({item.target for item in task.splits["train"]}) == 40


@settings(derandomize=True, database=None)
@given(st.integers(1, 3000), st.dictionaries(st.sampled_from(SPLITS), st.integers(1, 400)))
def test_a_plan_keeps_what_was_asked_and_always_has_search(count, asked):
    count += sum(asked.values())
    plan = plan_sizes(count, SPLITS, asked)
    assert plan.items() >= asked.items()
    assert plan["search"] > 0
    assert sum(plan.values()) <= count


def test_sizes_override_the_task_and_zero_drops_a_split(write, rows):
    folder = write({"d.csv": rows(100)}, sizes={"train": 20, "search": 30})
    assert sizes(load_task(folder, sizes={"train": 0, "select": 10})) == [0, 30, 10, 60]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"search": 101}, "there are 100 rows"),
        ({"train": 100}, "search needs some"),
        ({"search": 0}, "cannot be 0"),
        ({"search": -1}, "number of rows"),
        ({"held_out": 1}, "Did you mean 'heldout'"),
    ],
)
def test_impossible_sizes_are_refused(write, rows, asked, message):
    with pytest.raises(InputError, match=message):
        load_task(write({"d.csv": rows(100)}), sizes=asked)


def test_splits_are_stratified_and_not_in_label_order(write, rows):
    task = load_task(write({"d.csv": rows(400, "aaaaabbbcd")}), sizes={"train": 100, "search": 100})
    for items in (task.splits["train"], task.splits["search"], task.splits["heldout"]):
        targets = [item.target for item in items]
        assert Counter(targets) == pytest.approx(
            {k: len(items) * n / 10 for k, n in Counter("aaaaabbbcd").items()}, abs=1
        )
        assert sum(first != second for first, second in pairwise(targets)) > len(items) / 3
    assert task.splits["search"][7].id == "search-007"


def test_train_gets_every_label_however_rare(write, rows):
    task = load_task(write({"d.csv": rows(100, "a" * 97 + "bcd")}), sizes={"train": 5})
    assert task.spec.labels == ("a", "b", "c", "d")


def test_the_seed_decides_the_splits_and_the_row_order_does_not(write, rows):
    header, *body = rows(60)
    forward, backward = write({"d.csv": [header, *body]}), write({"d.csv": [header, *body[::-1]]}, "back")
    assert inputs(load_task(forward)) == inputs(load_task(backward))
    assert set(inputs(load_task(forward))["search"]) != set(inputs(load_task(forward, seed=1))["search"])


@pytest.mark.parametrize("seed", range(5))
def test_equal_inputs_and_groups_never_straddle_splits(write, seed):
    body = [[f"Message {n}", "ab"[n % 2], f"c{n // 3}"] for n in range(90)]
    body += [[f"message  {n}!", "ab"[n % 2], f"d{n // 8}"] for n in range(0, 90, 4)]
    task = load_task(write({"d.csv": [["text", "team", "customer"], *body]}, group="customer"), seed=seed)
    marks = [
        {mark for item in items for mark in (item.row["customer"], item.input.split()[1].rstrip("!"))}
        for items in task.splits.values()
    ]
    assert all(first.isdisjoint(second) for first, second in combinations(marks, 2))
    assert sum(sizes(task)) == len(body)
    assert sum(map(bool, marks)) == 3


def test_given_splits_are_sampled_by_label_and_search_is_cut_from_train(write, rows):
    files = {"d/train.csv": rows(100), "d/test.csv": rows(80, stem="test")}
    task = load_task(write(files, data="d"), sizes={"search": 20, "heldout": 8})
    assert sizes(task) == [60, 20, 20, 8]
    assert Counter(item.target for item in task.splits["heldout"]) == dict.fromkeys("abcd", 2)
    assert all(text.startswith("message") for text in inputs(task)["search"])


def test_overlap_new_labels_and_conflicts_in_given_splits_are_reported(write, rows):
    files = {"a.csv": rows(12, "ab"), "b.csv": [["text", "team"], ["message 0", "b"], ["new", "z"]]}
    task = load_task(write(files, data={"train": "a.csv", "search": "b.csv"}), sizes={"search": 5})
    notes = "\n".join(task.notes)
    assert "1 of 2 search items share an input with train, such as b.csv, row 2 and a.csv, row 2." in notes
    assert "1 of 2 search items need a label that train lacks, such as 'z' (b.csv, row 3)." in notes
    assert "a different target" in notes
    assert "search has 2 items, not the 5 asked for" in notes
    assert "no heldout" in notes
    assert task.spec.labels == ("a", "b")


@pytest.mark.parametrize(
    "data", ["a.csv", {"train": "a.csv", "search": "b.csv"}, {"train": "b.csv", "heldout": "a.csv"}]
)
def test_rows_that_must_pass_go_to_search(write, data):
    header = ["text", "team", "critical"]
    files = {
        "a.csv": [header, *([f"a {n}", "x", "Yes" if n < 3 else ""] for n in range(40))],
        "b.csv": [header, *([f"b {n}", "x", "no"] for n in range(40))],
    }
    search = load_task(write(files, data=data, must_pass="critical"), sizes={"search": 5}).splits["search"]
    assert {item.input for item in search if item.must_pass} == {"a 0", "a 1", "a 2"}
    assert len(search) == 5
