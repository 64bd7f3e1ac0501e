import json
import shutil
from contextlib import closing

import pytest

from meta_harness.archive.reader import Archive
from meta_harness.archive.skimming import ItemResult
from meta_harness.archive.writer import Writer
from meta_harness.records.calls import Spend
from meta_harness.records.task import SPLITS, Item, Task, TaskSpec
from meta_harness.report.page.candidate import MOST_BYTES, changes, listings
from meta_harness.report.page.documents import ReportDocuments, UnknownDocument
from meta_harness.report.page.wrong_labels import _AnswerReader


def test_confusions_pair_each_target_with_the_answer_given_instead(sweep):
    found = ReportDocuments(sweep).document("0/candidate/0000-plain")["confusions"]
    assert {(c["target"], c["answer"], len(c["items"])) for c in found} == {
        ("green", "red", 3),
        ("blue", "red", 3),
    }


def test_what_the_proposer_read_includes_searches_and_shell_commands(sweep):
    looks = ReportDocuments(sweep).document("0/candidate/0001-careful")["looked_at"]
    assert [(look["how"], look["path"]) for look in looks] == [
        ("read", "archive/candidates/0000-plain/harness/harness.py"),
        ("searched", "archive/traces"),
        ("shell", "archive/traces/0000-plain/colours.jsonl"),
    ]


def test_the_cost_curve_counts_the_proposer(sweep):
    archive, last = Archive(sweep), ReportDocuments(sweep).document("0/summary")["progress"][-1]
    scoring = sum(candidate.usd for candidate in archive.candidates())
    assert last["usd"] == pytest.approx(scoring + archive.result().spent["proposer"].usd)


def test_an_unfinished_sweep_takes_its_cost_from_the_traces(sweep, copy):
    (copy / "private/result.json").unlink()
    spent = ReportDocuments(copy).document("0/spent")
    by_role = {share.pop("role"): share for share in spent["answered"]}
    assert [share.pop("model") for share in by_role.values()] == ["claude-haiku-5-5", "claude-opus-5-6"]
    assert {role: Spend(**share) for role, share in by_role.items()} == Archive(sweep).result().spent
    assert spent["cut_off"] == Spend()


def test_a_proposer_need_not_leave_a_transcript(copy):
    for transcript in copy.glob("proposer/*/transcript.jsonl"):
        transcript.unlink()
    source = ReportDocuments(copy)
    assert source.document("0/summary")["transcripts"] == []
    assert source.document("0/candidate/0001-careful")["looked_at"] is None


def test_hidden_rows_stay_out_until_something_has_run_on_them(copy):
    shutil.rmtree(copy / "private/traces")
    source = ReportDocuments(copy)
    assert not source.document("index")["hidden_rows"]
    assert source.document("0/matrix/heldout") == {"items": [], "scores": {}, "marks": {}}
    assert source.document("0/items/heldout") == {"inputs": [], "targets": [], "cut_at": None, "slices": {}}
    with pytest.raises(UnknownDocument):
        source.document("0/trace/0000-plain/heldout/0")


def test_a_growing_trace_is_read_again_up_to_its_last_whole_line(copy):
    trace = copy / "traces/0000-plain/colours.jsonl"
    whole, source = trace.read_bytes(), ReportDocuments(copy)
    trace.write_bytes(whole[:-10])
    before = source.version()
    assert source.document("0/matrix/search")["scores"]["0000-plain"].count(None) == 1
    trace.write_bytes(whole)
    assert source.version() != before
    assert None not in source.document("0/matrix/search")["scores"]["0000-plain"]


def test_a_diff_numbers_both_sides_and_skips_unchanged_files():
    old, new = ({"same.txt": b"x\n", "a.txt": text} for text in (b"one\ntwo\n", b"one\n2\n3"))
    rows = [(1, 1, [("", "one")]), (2, None, [("", "two")]), (None, 2, [("", "2")]), (None, 3, [("", "3")])]
    assert changes(old, new) == [{"name": "a.txt", "hunks": [rows]}]


def test_a_large_file_is_named_but_not_listed():
    files = {"a.txt": b"x" * (MOST_BYTES + 1), "b.bin": b"\0\1", "harness.py": b"pass\n"}
    assert [(file["name"], file["lines"]) for file in listings(files)] == [
        ("harness.py", [[("keyword", "pass")]]),
        ("a.txt", None),
        ("b.bin", [[("", "(binary, 2 bytes)")]]),
    ]


def test_a_grids_unfinished_sweep_is_queued_while_another_runs(grid, tmp_path):
    root = shutil.copytree(grid, tmp_path / "grid")
    (root / "01-scores/private/result.json").unlink()

    def states():
        return [ReportDocuments(root).document(f"{place}/summary")["state"] for place in (0, 1)]

    with closing(Writer(root / "00-traces")):
        assert states() == ["running", "queued"]
    assert states() == ["finished", "stopped"]


def test_a_candidate_whose_lead_did_not_hold_is_not_the_leader(copy):
    (copy / "private/result.json").unlink()
    path = copy / "candidates/0001-careful/result.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"lead": "lost"}))
    assert ReportDocuments(copy).document("0/summary")["leader"] == "0000-plain"


@pytest.mark.parametrize(
    ("scorer", "labels", "target", "answers", "expected"),
    [
        ("exact", ("Ham", "Spam"), "Ham", ["**spam.**", "SPAM", "eggs"], ["Spam", "Spam", None]),
        ("choice", ("A", "B"), "A", ["(b)", "Oslo", "A or B"], ["B", "B", None]),
        ("label_set", ("a", "b", "c"), "c", ["b, a", "- a\n- b"], ['["a", "b"]'] * 2),
        ("number", (), "7", ["1,000", "1000.0", "8"], ["1,000", "1,000", "8"]),
    ],
)
def test_answers_that_the_scorer_cannot_tell_apart_suggest_one_label(
    scorer, labels, target, answers, expected
):
    item = Item(
        id="search-000", input="?", target=target, choices=("Rome", "Oslo") if scorer == "choice" else ()
    )
    spec = TaskSpec(name="task", description="-", scorer=scorer, labels=labels)
    reader = _AnswerReader(Task(spec, dict.fromkeys(SPLITS, ()) | {"search": (item,)}))
    assert [reader.read(ItemResult(0, answer, None), item) for answer in answers] == expected
