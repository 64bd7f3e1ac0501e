import json
import random
import re
import shutil

import pandas
import pytest

from meta_harness.records.errors import InputError
from meta_harness.tasks.duplicates import NearCopies
from meta_harness.tasks.loading import load_task
from tests.support.lab import all_text, drafting, events, harness_source, with_proposer
from tests.support.machine import require_sandbox

WORDS = [f"{a}{b}{c}" for a in "bdfgklmnprst" for b in "aeiou" for c in "bdgkmnpt"]
PROBLEM = (
    "Mara buys 12 crates of pears and sells 7 of them at the market. How many crates does Mara have left?"
)


def solved(number):
    story = " ".join(random.Random(number).sample(WORDS, 14))
    return {"question": f"{story}: what is twice {number}?", "answer": f"Double it.\n#### {2 * number}"}


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def sums(folder, corpus="corpus.jsonl", rows=None):
    """The corpus has 20 problems of its own, 3 copies of search problems and 2 edited held-out ones."""
    folder.mkdir()
    write(folder / "search.jsonl", map(solved, range(6)))
    write(folder / "heldout.jsonl", map(solved, range(10, 16)))
    edited = [{**solved(n), "question": solved(n)["question"].replace("twice", "double")} for n in (10, 11)]
    write(folder / "corpus.jsonl", rows or [*map(solved, (0, 1, 2, *range(100, 120))), *edited])
    (folder / "task.yaml").write_text(
        "description: Solve.\ndata: {search: search.jsonl, heldout: heldout.jsonl}\n"
        f"input: question\ntarget: answer\nscorer: math\ncorpus: {corpus}\n"
    )
    return folder


@pytest.mark.parametrize(
    ("text", "copy"),
    [
        (PROBLEM.upper().replace(".", " ."), True),
        (PROBLEM.replace("12", "30"), True),
        (f"Problem 4 (easy). {PROBLEM} Show your work, and box the result.", True),
        ("Tom buys 5 bags of rice and eats two. How many bags does Tom have left?", False),
    ],
)
def test_an_edited_or_wrapped_problem_is_a_near_copy(text, copy):
    assert NearCopies([PROBLEM]).holds_one(text) == copy


def test_an_instruction_that_all_problems_share_neither_makes_nor_hides_a_copy():
    instruction = " ".join(WORDS[:60])
    copies = NearCopies(f"{instruction} {solved(n)['question']}" for n in range(10))
    assert copies.holds_one(solved(3)["question"])
    assert not copies.holds_one(f"{instruction} {solved(99)['question']}")


@pytest.mark.parametrize("kind", ["jsonl", "csv", "parquet"])
def test_the_corpus_is_cleaned_counted_and_hashed_whatever_its_format(tmp_path, kind):
    plain = load_task(sums(tmp_path / "sums"))
    frame = pandas.read_json(tmp_path / "sums/corpus.jsonl", lines=True).set_axis(["q", "a"], axis=1)
    folder = sums(tmp_path / "other", f"{{path: c.{kind}, input: q, target: a}}")
    options = {"orient": "records", "lines": True} if kind == "jsonl" else {}
    getattr(frame, f"to_{kind.removesuffix('l')}")(folder / f"c.{kind}", **options)
    task = load_task(folder)
    assert "20 problems. Left out: 3 copies and 2 near-copies" in task.notes[-1]
    assert task.spec.resources == plain.spec.resources
    write(tmp_path / "sums/corpus.jsonl", map(solved, range(101, 121)))
    assert load_task(tmp_path / "sums").grading_hash != plain.grading_hash


def test_unused_rows_make_a_corpus_that_lasts_as_long_as_the_task(tmp_path):
    write(tmp_path / "d.jsonl", map(solved, range(30)))
    task = load_task(
        "gsm8k", data=tmp_path / "d.jsonl", sizes={"train": 4, "search": 5, "select": 0, "heldout": 6}
    )
    path = task.resources[0].path
    assert task.spec.corpus == 15
    assert not any(item.input in path.read_text() for items in task.splits.values() for item in items)
    del task
    assert not path.exists()


@pytest.mark.parametrize(
    ("corpus", "rows", "message"),
    [
        ("none.jsonl", None, "Cannot read"),
        ("{path: corpus.jsonl, hub: a/b}", None, "give one of"),
        ("corpus.jsonl", [{"problem": "x", "answer": "y"}], "line 1: there is no column 'question'"),
        ("corpus.jsonl", [[1]], "line 1 is not a JSON object"),
        ("search.jsonl", None, "other problems than the task's own"),
    ],
)
def test_a_corpus_that_cannot_be_used_is_explained(tmp_path, corpus, rows, message):
    with pytest.raises(InputError, match=message):
        load_task(sums(tmp_path / "sums", corpus, rows))


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
def test_a_harness_reads_the_corpus_from_the_start_and_cannot_change_it(lab, backend):
    require_sandbox(backend)
    solve = """
        corpus = self.ctx.corpus
        ends = self.ctx.parallel(lambda: corpus[0], lambda: corpus[-1])
        assert ends == list(corpus)[::19] == corpus[::19]
        try:
            open(CORPUS, "a")
        except OSError:
            return f"{self.size} {ends[1].target}"
    """
    top = f"CORPUS = {str(lab.folder / 'sweep/tasks/colours/resources/corpus.jsonl')!r}"
    harness = lab.harness("reader", solve, top=top)
    source = (harness / "harness.py").read_text()
    (harness / "harness.py").write_text(
        source.replace("self.ctx = ctx", "self.ctx, self.size = ctx, len(ctx.corpus)")
    )
    task = lab.task(search=2, extra="corpus: {path: c.jsonl, input: question, target: answer}")
    write(task / "c.jsonl", map(solved, range(20)))
    lab.evaluate(task, [harness], f"sandbox={backend}", out="sweep")
    scores = events(lab.folder / "sweep/traces/0000-reader/colours.jsonl", "score")
    assert [event["answer"] for event in scores] == ["20 Double it.\n#### 38"] * 2


def test_a_sweep_with_retrieval_reproduces_when_moved_and_notices_an_edited_corpus(lab):
    def model(seen):
        number = int(re.findall(r"twice (\d+)", seen.last)[-1])
        return f"\\boxed{{{2 * number if 'Double it' in seen.last else -1}}}"

    retrieving = harness_source("return self.ctx.model(self.ctx.corpus[0].target + problem).text")
    lab.provider.script = with_proposer(drafting(lambda _: {"retrieving": retrieving}), model)
    settings = ("iterations=1", "proposals=1", "controls=false")
    sweep = lab.optimize(sums(lab.folder / "sums"), [lab.harness("relay")], *settings, out="sweep")
    assert sweep.result.gain == 1
    assert (
        "sequence of 20 solved problems" in (lab.folder / "sweep/proposer/iteration-001/brief.md").read_text()
    )
    assert solved(10)["question"][:30] not in all_text(lab.folder / "sweep/tasks")

    shutil.rmtree("sums")
    shutil.move("sweep", "moved")
    assert lab.json("reproduce", "moved")["reproduced"]
    with open("moved/tasks/sums/resources/corpus.jsonl", "a") as corpus:
        corpus.write('{"input": "a", "target": "b"}\n')
    assert "resources/corpus.jsonl" in lab.cli("resume", "moved", status=2).stderr


def test_a_corpus_is_read_by_the_rules_of_a_data_file(tmp_path):
    folder = sums(tmp_path / "sums", "[a.csv, b.parquet]")
    (folder / "a.csv").write_text("Question;Answer\nWhat is 1,5 twice?;3\n")
    pandas.DataFrame({"question": ["Name two."], "answer": [["x", "y"]]}).to_parquet(folder / "b.parquet")

    task = load_task(folder)

    assert [json.loads(line)["target"] for line in task.resources[0].path.read_text().splitlines()] == [
        "3",
        '["x", "y"]',
    ]
