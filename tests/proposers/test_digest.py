"""The digest in the brief, on sweeps whose files are written directly."""

from contextlib import closing
from dataclasses import replace

import pytest

from meta_harness.archive import score_table
from meta_harness.archive.item_table import ItemTable
from meta_harness.archive.narrative import Narrator
from meta_harness.archive.trace import TraceWriter
from meta_harness.proposers.digest.failures import failures_text
from meta_harness.proposers.digest.ideas import ideas_text, items_text
from meta_harness.proposers.digest.source import source_listing
from meta_harness.records.calls import Message, Reply, Request, Spend
from meta_harness.records.events import Asked, Replied, Scored, Start
from tests.archive.written_sweep import add_scored, open_sweep, task


@pytest.fixture
def feedback():
    return "traces"


@pytest.fixture
def sweep(tmp_path, feedback):
    with open_sweep(tmp_path / "sweep", [task(search=6)], feedback=feedback) as writer:
        add_scored(writer, "base", [1, 1, 0, 0, 0, 0])
        add_scored(writer, "new", [0, 0, 1, 1, 1, 0], parents=("0000-base",), hypothesis="Why.", lead="held")
        yield writer


def digest_of(sweep):
    candidates, leader = sweep.candidates(), sweep.leader()
    parts = [
        failures_text(sweep, leader),
        ideas_text(sweep, candidates),
        items_text(sweep, candidates, leader),
    ]
    return "\n".join(parts)


def test_it_says_what_was_fixed_and_broken_and_what_is_worth_merging(sweep):
    text = digest_of(sweep)

    assert "0001-new: scored 0.5, with 0 tokens per item, and its lead held." in text
    assert "fixed 3 (search-002, search-003, search-004); broke 2 (search-000, search-001)" in text
    assert "none of the 2 candidates in archive/items.tsv: 1 (search-005)" in text
    assert "0000-base is better on 2 (search-000, search-001), and worse on 3" in text
    assert ItemTable(sweep, sweep.candidates()).as_tsv().splitlines()[:2] == [
        "item\tsolved_by\t0001-new\t0000-base\ttarget\tinput",
        "search-000\t1\t0\t1\ta\tsearch 0",
    ]


@pytest.mark.parametrize("feedback", ["scores", "summaries"])
def test_without_traces_it_reads_none(sweep, monkeypatch):
    monkeypatch.setattr(score_table, "read_scores", None)

    text = digest_of(sweep)

    assert "Against 0000-base: score +0.167." in text
    assert "search" not in text and "fixed" not in text


def test_a_trace_is_read_once(sweep, monkeypatch):
    first = digest_of(sweep)
    monkeypatch.setattr(score_table, "read_scores", None)

    assert digest_of(sweep) == first


def answered(sweep, outcomes):
    """Give the starting harness these answers, and score them 0."""
    base = sweep.find("base")
    with closing(TraceWriter(sweep.trace(base, "task"))) as trace:
        for number, outcome in enumerate(outcomes):
            item, reply = f"search-{number:03}", Reply(text=f"I have thought for long. {'Yes. ' * 20}")
            trace.write(Start(item=item))
            trace.write(Replied(item=item, call=item, reply=reply, cost=Spend()))
            trace.write(Scored(**{"item": item, "score": 0, "target": "a", **outcome}))
    return base.model_copy(update={"status": "scored"})


def test_failures_are_grouped_by_their_cause_with_the_commonest_first(tmp_path):
    plain = task(search=7)
    labelled = replace(plain, spec=plain.spec.model_copy(update={"labels": ("a", "b")}))
    crash = {"answer": None, "failure": "exception", "feedback": "KeyError: 'x'"}
    outcomes = [crash, *[{"answer": "b"}] * 3, *[{"answer": "maybe"}] * 2, {"answer": "a", "score": 1}]
    with open_sweep(tmp_path / "sweep", [labelled]) as sweep:
        text = failures_text(sweep, answered(sweep, outcomes))

    assert [line for line in text.splitlines() if line.startswith("**")] == [
        "**3 items: `a` is taken for another label**",
        "**2 items: the answer is not one of the labels**",
        "**1 item: the harness failed (KeyError)**",
    ]
    assert "- search-001: search 1\n  target: 'a'; answer: 'b'\n  last reply: 'I have thought" in text


def test_it_stays_short_however_long_the_items_and_the_archive(tmp_path):
    plain = task(search=60)
    long = tuple(item.model_copy(update={"input": "word " * 5000}) for item in plain.splits["search"])
    with open_sweep(tmp_path / "sweep", [replace(plain, splits={**plain.splits, "search": long})]) as sweep:
        base = answered(sweep, [{"answer": "z" * 9000, "feedback": "f" * 9000}] * 60)
        many = [base.model_copy(update={"id": f"{n:04}-c", "hypothesis": "h " * 9000}) for n in range(500)]

        assert len(failures_text(sweep, base)) < 11_000
        assert len(ideas_text(sweep, many)) < 8_000
    files = {"harness.py": b"#" * 10**6, **{f"{n}.txt": b"x" * 50 for n in range(999)}}
    assert len(source_listing(files)) < 31_000


@pytest.mark.parametrize("as_turns", [False, True])
def test_a_start_that_prompts_share_is_shown_once(as_turns):
    def asking(question):
        texts = [*(f"Example number {n}." for n in range(40)), question]
        messages = [
            Message(role="user", content=text) for text in (texts if as_turns else ["\n".join(texts)])
        ]
        return [Asked(call="c", request=Request(messages=tuple(messages)))]

    narrator = Narrator()
    first, second = narrator.as_text(asking("Question one?")), narrator.as_text(asking("Question two?"))

    assert "Example number 39." in first and "Question one?" in first
    assert "Example" not in second and second.endswith("as above]\nQuestion two?")


def test_of_a_long_prompt_mostly_the_end_is_shown():
    prompt = f"Instructions. {'An example. ' * 200}The passage begins. {'Words. ' * 90}The question?"
    events = [Asked(call="c", request=Request(messages=(Message(role="user", content=prompt),)))]

    shown = Narrator().as_text(events, 1000)

    assert "Instructions." in shown and "The passage begins." in shown and len(shown) < 1050
