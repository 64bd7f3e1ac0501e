"""`order_by`: the held-out rows are the latest."""

from datetime import date, timedelta
from itertools import pairwise

import pytest

from meta_harness.records.errors import InputError
from meta_harness.tasks.loading import load_task
from meta_harness.tasks.row_history import RowHistory, placed_items


def table(count, form="%Y-%m-%d", group=lambda n: n):
    days = sorted(range(count), key=lambda n: n * 37 % count)
    rows = ([n, "ab"[n % 2], (date(2023, 12, 1) + timedelta(n)).strftime(form), group(n)] for n in days)
    return {"d.csv": [["text", "team", "day", "who"], *rows]}


def days(task):
    return [sorted(int(item.input) for item in split) for split in task.splits.values() if split]


def is_in_order(task):
    return all(earlier[-1] < later[0] for earlier, later in pairwise(days(task)))


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y %H:%M",
        "%Y/%m/%d",
        "%b %d, %Y",
        "%Y%m%d",
        "%a %b %d %H:%M:%S %Y -0700",
    ],
)
def test_the_splits_follow_each_other_at_their_usual_sizes(write, form):
    task = load_task(write(table(240, form), order_by="day"))
    assert is_in_order(task)
    assert list(map(len, days(task))) == [63, 50, 31, 96]


def test_the_oldest_rows_are_the_unused_ones(write):
    task = load_task(
        write(table(50), order_by="day", sizes={"train": 5, "search": 5, "select": 0, "heldout": 5})
    )
    assert [day for split in days(task) for day in split] == list(range(35, 50))


def test_a_group_stays_in_one_split_and_the_order_holds(write):
    task = load_task(write(table(100, group=lambda n: n // 7), order_by="day", group="who"))
    groups = [{day // 7 for day in split} for split in days(task)]
    assert is_in_order(task) and sum(map(len, groups)) == len(set().union(*groups)) == 15


def test_a_row_that_a_proposer_has_seen_is_never_hidden(write):
    before = load_task(write(table(100), order_by="day"))
    history = RowHistory(tuple(placed_items([before])), keeps_ids=True)
    assert load_task(write(table(100), order_by="day"), history=history).splits == before.splits
    after = load_task(write(table(120), order_by="day"), history=history, sizes={"heldout": 80})
    assert is_in_order(after) and days(after)[-1] == list(range(60, 120))


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (["01/02/2024", "02/01/2024"], "row 2: .*whether the day or the month comes first.*%d/%m/%Y"),
        (["13/02/2024", "02/13/2024"], "Write all dates in one way"),
        (["24/02/13", "24/03/14"], "year of four digits"),
        (["01032024", "14022024"], "ends in its year"),
        (["2024-01-01", "soon 2024"], "row 3: .*cannot be read as a date"),
        (["2024-01-01", ""], "row 3: 'day' is empty"),
    ],
)
def test_dates_that_leave_a_doubt_are_refused(write, dates, message):
    files = {"d.csv": [["text", "team", "day"], *([n, "a", day] for n, day in enumerate(dates))]}
    with pytest.raises(InputError, match=message):
        load_task(write(files, order_by="day"))


def test_a_format_settles_the_doubt(write):
    files = {"d.csv": "text,team,day\n0,a,01/02/2024\n1,a,02/01/2024\n"}
    forms = ("%d/%m/%Y", "%m/%d/%Y")
    assert [days(load_task(write(files, order_by="day", date_format=form)))[-1] for form in forms] == [
        [0],
        [1],
    ]
