import pytest

from meta_harness.records.errors import InputError
from meta_harness.records.task import SPLITS, Item, Task, TaskSpec
from meta_harness.tasks.mended_labels import row_check, with_mended_labels

LABELS = ("007", "+1", "spam")
ITEMS = tuple(
    Item(id=f"search-00{n}", input=f"Text {n}", target=label, row={"label": label, "note": "007"})
    for n, label in enumerate(LABELS)
)
TASK = Task(
    TaskSpec(name="mail", description="-", labels=LABELS), dict.fromkeys(SPLITS, ()) | {"search": ITEMS}
)
FIRST, SECOND, THIRD = (f"mail/{item.id},{row_check(item)}" for item in ITEMS)
HEADER = "item,check,new_target"


def mended(tmp_path, text, encoding="utf-8-sig"):
    (path := tmp_path / "labels.csv").write_text(text, encoding)
    return with_mended_labels([TASK], path)[0].splits["search"]


@pytest.mark.parametrize("separator", ",;\t")
def test_filled_rows_change_their_target_and_its_column_and_empty_ones_nothing(tmp_path, separator):
    text = f"{HEADER}\n{THIRD},'007\n{SECOND},\n{FIRST},'+1\n".replace(",", separator)
    first, second, third = mended(tmp_path, text)
    assert (first.target, first.row) == ("+1", {"label": "+1", "note": "007"})
    assert (second, third.target) == (ITEMS[1], "007")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{HEADER}\n{FIRST},\n", "mends no label"),
        (f"{HEADER}\n{FIRST},spma\n", "row 2: 'spma' is none of the task's labels.*spam"),
        (f"{HEADER}\n{THIRD},7\n", "'7' is none of the task's labels"),
        (
            f"{HEADER}\nmail/search-000,row-0123456789,spam\n",
            "this sweep has no item 'mail/search-000' with that",
        ),
        (f"{HEADER}\n{FIRST},spam\n{FIRST},+1\n", "row 3: an earlier row gives"),
        (f"item,check,target\n{FIRST},spam\n", "no column `new_target`"),
        (f"{HEADER}\n{FIRST},café\n", "Save it as CSV UTF-8"),
    ],
)
def test_a_file_that_cannot_be_meant_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        mended(tmp_path, text, "cp1252")
