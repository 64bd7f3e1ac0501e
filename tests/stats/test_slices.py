"""Which items make a slice, and when one counts as clearly worse."""

import pytest

from meta_harness.records.candidate import Difference
from meta_harness.records.events import Scored
from meta_harness.records.task import Item
from meta_harness.stats.metric import GradedItem
from meta_harness.stats.slices import find_column, is_clearly_worse, slices_by, usual_slices


def rows_of(cells, group_size=1):
    trials = (Scored(answer="", target="", score=0),)
    return [
        GradedItem("task", Item(id=str(n), input="", row=row, group=str(n // group_size)), trials)
        for n, row in enumerate(cells)
    ]


def test_nested_fields_lists_and_empty_cells_make_slices():
    rows = rows_of(
        [{"meta": {"Topic": ["law", "tax"]}}, {"meta": {"Topic": "tax "}}, {"meta": {"Topic": None}}, {}]
    )
    assert slices_by(rows, find_column(rows, "meta.topic")) == {"(empty)": [2, 3], "law": [0], "tax": [0, 1]}


def test_numbers_are_in_order_and_many_are_cut_into_quarters():
    assert list(slices_by(rows_of({"n": n} for n in ("10", "", 9)), "n")) == ["9", "10", "(empty)"]
    quarters = slices_by(rows_of({"n": n} for n in range(40)), "n")
    assert {name: len(places) for name, places in quarters.items()} == dict.fromkeys(
        ["0 to 9", "10 to 19", "20 to 29", "30 to 39"], 10
    )


def test_ids_free_text_constants_copies_and_single_groups_are_no_usual_slices():
    def cells(n):
        side = "ab"[n % 2]
        return {
            "id": n,
            "text": side * 100,
            "source": "web",
            "side": side,
            "copy": side.upper(),
            "doc": n // 10,
        }

    found = usual_slices(rows_of(map(cells, range(60)), group_size=10))
    assert [(column, value, len(places)) for column, value, places in found] == [
        ("side", "a", 30),
        ("side", "b", 30),
    ]


@pytest.mark.parametrize(
    ("high", "among", "is_worse"), [(-0.05, 1, True), (-0.05, 20, False), (-0.2, 20, True)]
)
def test_a_loss_has_to_be_clearer_among_many_slices(high, among, is_worse):
    assert is_clearly_worse(Difference(gain=-0.4, interval=(-0.7, high), items=30), among) is is_worse
