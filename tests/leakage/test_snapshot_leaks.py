"""What a user's repository may hold, and a proposer must not get."""

import bz2
import gzip
import io
import json
import lzma
import tarfile

import pyarrow as pa
import pytest
from pyarrow import feather, parquet

from meta_harness import InputError
from meta_harness.archive.proposals import read_proposal
from meta_harness.leakage.unpacking import UNPACKED_BYTES, unpack, unreadable
from tests.conftest import KEY

ROW = "What colour is object 12003?"


def table(write, texts=(ROW,)):
    file = io.BytesIO()
    write(pa.table({"text": list(texts)}), file)
    return file.getvalue()


def arrow_stream(rows, file):
    with pa.ipc.new_stream(file, rows.schema) as writer:
        writer.write(rows)


def tarred(content):
    file, member = io.BytesIO(), tarfile.TarInfo("rows")
    member.size = len(content)
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


PACKED = {
    "parquet": table(parquet.write_table),
    "feather": table(feather.write_feather),
    "arrow": table(arrow_stream),
    "xz": lzma.compress(ROW.encode()),
    "lzma": lzma.compress(ROW.encode(), lzma.FORMAT_ALONE),
    "bz2": bz2.compress(ROW.encode()),
    "zstd": pa.compress(ROW.encode(), "zstd", asbytes=True),
    "two gzip members": gzip.compress(b"first") + gzip.compress(ROW.encode()),
    "nested": tarred(table(parquet.write_table)),
}


@pytest.mark.parametrize("kind", PACKED)
def test_a_packed_file_is_read_in_full(kind):
    content, whole = unpack(PACKED[kind])
    assert ROW.encode() in content and whole


def test_one_that_is_too_large_or_damaged_is_named_but_text_with_a_like_beginning_is_not():
    for content in (gzip.compress(bytes(UNPACKED_BYTES + 1)), PACKED["parquet"][:-9], PACKED["xz"][:-9]):
        assert unreadable({"rows": content}).startswith("rows is packed")
    assert unreadable({"sum.txt": b"x^2 + y^2 = 1\n"}) is None


def test_a_starting_harness_is_refused_by_the_file_that_would_leak(lab):
    task, harness = lab.task(), lab.harness("mine")
    hidden = [json.loads(line)["text"] for line in (task / "heldout.jsonl").read_text().splitlines()]
    for name, content, why in (
        ("raw.parquet", table(parquet.write_table, hidden), "holds 12 inputs"),
        ("raw.xz", PACKED["xz"][:-9], "is packed"),
        ("secrets.toml", KEY.encode(), "holds the value of ANTHROPIC_API_KEY"),
    ):
        (harness / name).write_bytes(content)
        with pytest.raises(InputError, match=f"{name} {why}"):
            lab.evaluate(task, [harness])
        (harness / name).unlink()


def test_a_resource_that_holds_a_key_is_refused(lab):
    (lab.folder / "index.db").write_text(f"key={KEY}")
    with pytest.raises(InputError, match=r"index\.db holds the value of ANTHROPIC_API_KEY"):
        lab.evaluate(lab.task(extra="resources: {index.db: ../index.db}"), [lab.harness("mine")])


def test_a_told_harness_that_holds_a_key_is_not_archived(lab):
    lab.optimize(lab.task(search=1), [lab.harness("first")], "proposer=external", out="sweep")
    [told] = lab.json("tell", "sweep", lab.harness("keyed", top=f"K = {KEY!r}"))
    assert told["status"] == "invalid" and "holds the value of" in told["reason"]
    assert not list((lab.folder / "sweep").glob("candidates/*keyed/harness/*"))


def test_file_names_and_what_git_excludes_are_left_out(lab):
    harness = lab.harness("mine")
    (lab.folder / ".git/info").mkdir(parents=True)
    for name in (".envrc", "prod.env", "secrets.toml"):
        (harness / name).write_text("secret")
    (lab.folder / ".git/info/exclude").write_text("/harnesses/mine/secrets.toml\n")
    assert list(read_proposal(harness).files) == ["harness.py"]
    (lab.folder / ".git/info/exclude").write_text("harnesses/\n")
    assert "harness.py" in read_proposal(harness).files
