import pytest

from meta_harness.proposers.reflect.edits import proposal_from
from meta_harness.proposers.reflect.proposer import items_led

FILES = {"harness.py": b"SHOTS = 2\nclass Harness:\n    a = 1\n    b = 1\n", "prompts/ask.txt": b"Be brief."}


def block(old, new):
    return f"<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"


def read(reply):
    return proposal_from(reply, "0000-start", FILES)


SHOTS, LETTER = block("SHOTS = 2", "SHOTS = 4"), block("    b = 1", "    b = 2")
BOTH = b"SHOTS = 4\nclass Harness:\n    a = 1\n    b = 2\n"


@pytest.mark.parametrize(
    "edits",
    [
        SHOTS + LETTER,
        f"```python\n{SHOTS}```\nAnd then:\n```python\n{LETTER}```",
        f"```\n{SHOTS}\n{LETTER}```\n",
        f"**File: `harness.py`**\n```python\n{SHOTS}{LETTER}```",
        (SHOTS + LETTER).replace("\n", "\r\n"),
        block("SHOTS = 2", "SHOTS = 4") + block("b = ", "b = 2#") + block("2#1", "2"),
        f"```python\n{BOTH.decode()}```",
        f"It now says:\n```python\nSHOTS = 2\n```\n{SHOTS}{LETTER}",
        f"<think>\n{block('a = 1', 'a = 9')}</think>\n{SHOTS}{LETTER}",
    ],
)
def test_edits_are_read_in_the_forms_that_models_write(edits):
    assert read(edits).files == {**FILES, "harness.py": BOTH}


def test_the_name_and_the_hypothesis_come_before_the_edits():
    proposal = read(f"**Name:** More Shots\n**Hypothesis:** Two examples\nare too few.\n\n{SHOTS}")
    assert (proposal.name, proposal.hypothesis) == ("more-shots", "Two examples\nare too few.")
    assert proposal.parents == ("0000-start",)


def test_other_files_can_be_edited_and_added():
    reply = f"File: prompts/ask.txt\n{block('brief', 'exact')}File: notes.md\n````\n```\nx\n```\n````\n"
    assert read(reply).files == {**FILES, "prompts/ask.txt": b"Be exact.\n", "notes.md": b"```\nx\n```\n"}


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        ("I would use more examples.", "changed no file"),
        (block("SHOTS = 3", "SHOTS = 4"), "'SHOTS = 3' occurs 0 times in harness.py"),
        (block(" = 1", " = 2"), "occurs 2 times"),
        *(
            (f"File: {path}\n```\nx\n```", "cannot be a file")
            for path in ("../x", "/x", ".env", ".", "prompts")
        ),
        ("File: harness.py/x\n```\nx\n```", "cannot be a file"),
    ],
)
def test_a_reply_that_cannot_be_applied_changes_nothing_and_says_why(reply, problem):
    proposal = read(SHOTS + reply if "File" in reply else reply)
    assert problem in proposal.problem
    assert proposal.files == {}


def test_parents_are_those_that_are_best_on_an_item_that_no_better_candidate_solves():
    scores = {"top": [1, 1, 1, 0, 0], "lesser": [1, 1, 0, 0, 0], "niche": [0, 0, 0, 1, 0]}
    assert items_led({name: dict(enumerate(own)) for name, own in scores.items()}) == {"top": 3, "niche": 1}


def test_code_that_mentions_thinking_tags_is_kept():
    line = "TAGS = ('<think>', '</think>')"
    assert line.encode() in read(block("SHOTS = 2", line)).files["harness.py"]
