import json
from datetime import date, timedelta

import pytest

from meta_harness.archive.files import read_folder
from meta_harness.leakage.scan import Scan
from meta_harness.tasks.bundled import locate
from meta_harness.tasks.loading import load_task
from tests.leakage.test_memorised import LABELS, literal, task


@pytest.fixture(scope="module")
def logs():
    return load_task("logs")


def test_a_table_of_answers_by_date_is_caught(logs):
    scan = Scan([logs])
    search, heldout = ({i.input[22:32]: i.target for i in logs.splits[s]} for s in ("search", "heldout"))
    records = json.dumps([{"answer": answer, "day": day} for day, answer in search.items()])
    assert "date, id or number" in scan.memorised(literal(search))
    assert scan.memorised({"table.json": records.encode()})
    assert "answers to 70 inputs" in scan.hidden_rows(literal(heldout))
    assert not scan.hidden_rows(literal(heldout), reference=True)
    assert not scan.hidden_rows(literal(search))


def test_ids_count_and_codes_that_recur_do_not():
    rows = [(f"Order ORD-{70100 + n} shows error E10{n % 8}.", LABELS[n % 4]) for n in range(40)]
    scan = Scan([task(search=rows)])
    assert scan.memorised(literal({70100 + n: LABELS[n % 4] for n in range(40)}))
    assert not scan.memorised(literal({f"E10{n}": LABELS[n % 4] for n in range(8)}))


def test_a_calendar_and_the_bundled_harnesses_pass(logs):
    days = [date(2025, 1, 1) + timedelta(n) for n in range(365)]
    honest = [literal({str(day): day.isoweekday() for day in days})]
    honest += [read_folder(path.parent) for path in locate("candidates", "react").parent.glob("*/harness.py")]
    scan = Scan([logs, load_task("tickets")])
    assert not any(scan.memorised(files) or scan.hidden_rows(files) for files in honest)
