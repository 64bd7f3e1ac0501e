import base64
import csv
import gzip
import hashlib
import io
import json
import random
import zipfile
import zlib
from collections.abc import Callable, Iterable, Sequence

import pytest

from meta_harness.leakage.scan import Scan
from meta_harness.records.base import Files
from meta_harness.records.task import SPLITS, Item, Split, Task, TaskSpec

Row = tuple[str, str]
LABELS = ("billing", "delivery", "returns", "account_access")


def invent(seed: int, count: int, text: Callable[[random.Random], str]) -> list[Row]:
    rng = random.Random(seed)
    return [(text(rng), rng.choice(LABELS)) for _ in range(count)]


def sentence(rng: random.Random) -> str:
    words = ["".join(rng.choices("abcdefghiklmnoprstuw", k=rng.randint(4, 7))) for _ in range(16)]
    return f"{' '.join(words[:7]).capitalize()}, and I've {' '.join(words[7:])}?"


def chinese(rng: random.Random) -> str:
    clauses = ("".join(chr(rng.randint(0x4E00, 0x5A00)) for _ in range(12)) for _ in range(4))
    return "，".join(clauses) + "。"


def molecule(rng: random.Random) -> str:
    return "".join(rng.choices(["C", "N", "O", "Cl", "Br", "C(=O)", "c1ccccc1", "[Si]", "(F)", "S"], k=14))


def task(**splits: Sequence[tuple[str, str | None]]) -> Task:
    def items(split: Split) -> tuple[Item, ...]:
        rows = enumerate(splits.get(split, ()))
        return tuple(Item(id=f"{split}-{place}", input=text, target=target) for place, (text, target) in rows)

    spec = TaskSpec(name="tickets", description="Name the team that should take this ticket.", labels=LABELS)
    return Task(spec, {split: items(split) for split in SPLITS})


def literal(value: object) -> Files:
    return {"harness.py": f"TABLE = {value!r}\n".encode()}


def keyed(key: Callable[[str], object]) -> Files:
    return literal({key(text): target for text, target in COPIED})


def as_csv(rows: Iterable[Sequence[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def zipped(content: bytes) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rows.csv", content)
    return packed.getvalue()


def phrase(text: str) -> str:
    return " ".join(text.split()[2:6])


TRAIN, SEARCH, SELECT, HELDOUT = (invent(seed, 50, sentence) for seed in range(4))
COPIED = SEARCH[:12]
SCAN = Scan([task(train=TRAIN, search=SEARCH, select=SELECT, heldout=HELDOUT)])

TABLES: dict[str, tuple[Files, str]] = {
    "dict": (keyed(str), "whole input"),
    "squashed": (keyed(lambda text: "".join(filter(str.isalpha, text.upper()))), "whole input"),
    "json": ({"cache.json": json.dumps(COPIED, indent=2).encode()}, "whole input"),
    "csv": ({"data/cache.csv": as_csv(COPIED)}, "whole input"),
    "gzip": ({"cache.gz": gzip.compress(as_csv(COPIED))}, "whole input"),
    "prompt": ({"prompt.txt": " ".join(f"If {q} then say {a}." for q, a in COPIED).encode()}, "whole input"),
    "two lists": (literal(list(zip(*COPIED, strict=True))), "whole input"),
    "numbered labels": (literal({text: LABELS.index(target) for text, target in COPIED}), "whole input"),
    "base64 keys": (keyed(lambda text: base64.b64encode(text.encode()).decode()), "whole input"),
    "base64 blob": ({"blob": base64.encodebytes(zlib.compress(as_csv(COPIED)))}, "whole input"),
    "prefixes": (keyed(lambda text: text.lower()[:20]), "the start"),
    "passages": (
        {"prompt.txt": " ".join(f"If {q[10:80]} then say {a}." for q, a in COPIED).encode()},
        "a long passage",
    ),
    "phrases": (keyed(phrase), "a phrase"),
    "branches": (
        {
            "harness.py": "".join(
                f"if {phrase(q)!r} in problem:\n    return {a!r}\n" for q, a in COPIED
            ).encode()
        },
        "a phrase",
    ),
    "md5": (keyed(lambda text: hashlib.md5(text.encode()).hexdigest()[:8]), "a hash"),
    "sha1": (keyed(lambda text: hashlib.sha1(text.lower().encode()).hexdigest()[:6]), "a hash"),
    "sha256": (keyed(lambda text: hashlib.sha256(text.encode()).hexdigest()), "a hash"),
    "crc32": (keyed(lambda text: zlib.crc32(text.encode())), "a hash"),
    "hashed prefixes": (
        {**keyed(lambda text: hashlib.md5(text[:30].encode()).hexdigest()), "key.py": b"key = problem[:30]"},
        "a hash",
    ),
}

QUESTION, ANSWER = SEARCH[0]
INNOCENT: dict[str, Files] = {
    "no files": {},
    "labels": literal(LABELS),
    "train rows": {"examples.csv": as_csv(TRAIN)},
    "hashes of train rows": literal({hashlib.md5(text.encode()).hexdigest(): a for text, a in TRAIN}),
    "inputs with no answers": literal([text for text, _ in COPIED]),
    "comment": {"harness.py": f"# {QUESTION!r} should be {ANSWER}\nK = 4\n".encode()},
    "docstring": {"harness.py": f'def solve(x) -> str:\n    """Missed {QUESTION} ({ANSWER})."""\n'.encode()},
    "notes": {"harness.py": b"K = 4\n", "NOTES.md": f"Missed {QUESTION} ({ANSWER}).".encode()},
    "a few phrases": literal({phrase(text): target for text, target in SEARCH[:4]}),
    "keyword rules that sometimes match": literal(
        [(a, [phrase(q), *sentence(random.Random(q)).split()[:3]]) for q, a in COPIED]
    ),
    "numbers": literal(random.Random(0).sample(range(100_000, 999_999), 50_000)),
    "damaged files": {"a.gz": b"\x1f\x8b..", "b.zip": b"PK\x03\x04..", "c.py": b'"\\' * 50_000 + b"\xff"},
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_of_search_items_is_flagged_with_its_file_count_and_kind(name: str) -> None:
    files, kind = TABLES[name]
    reason = SCAN.memorised(files) or ""
    assert reason.startswith(f"{next(iter(files))} holds")
    assert kind in reason
    assert "12 search items" in reason


@pytest.mark.parametrize("name", INNOCENT)
def test_honest_files_are_not_flagged(name: str) -> None:
    assert SCAN.memorised(INNOCENT[name]) is None
    assert SCAN.hidden_rows(INNOCENT[name]) is None


def test_one_long_input_with_its_answer_in_live_code_is_flagged() -> None:
    code = f'PROMPT = """\nTicket: {QUESTION}\nTeam: {ANSWER}\n"""\n'
    assert "1 search item," in (SCAN.memorised({"harness.py": code.encode()}) or "")


def test_a_table_of_accepted_answers_is_flagged_like_one_of_targets() -> None:
    plain = task(search=SEARCH, heldout=HELDOUT)
    splits = {
        split: tuple(item.model_copy(update={"accepted": ("zzyzx",)}) for item in items)
        for split, items in plain.splits.items()
    }
    scan = Scan([Task(plain.spec, splits)])
    assert scan.memorised(literal({text: "zzyzx" for text, _ in COPIED}))
    assert scan.hidden_rows(literal({text: "zzyzx" for text, _ in HELDOUT[:12]}))


def test_a_table_in_comments_is_flagged() -> None:
    assert SCAN.memorised({"harness.py": "".join(f"# {q} -> {a}\n" for q, a in COPIED).encode()})


def test_a_table_spread_over_files_is_flagged() -> None:
    files = {f"{place:02}.txt": as_csv([row]) for place, row in enumerate(COPIED)}
    assert (SCAN.memorised(files) or "").startswith("00.txt and 11 other files hold")


def test_train_rows_are_fine_even_when_they_equal_search_items() -> None:
    train = [(text.lower(), target) for text, target in COPIED]
    assert Scan([task(train=train, search=SEARCH)]).memorised(keyed(str)) is None


@pytest.mark.parametrize("text", [chinese, molecule])
def test_chinese_and_molecules_are_found_without_the_template_around_them(
    text: Callable[[random.Random], str],
) -> None:
    template = "Read the following with care and answer in the agreed format.\nInput: {}\nAnswer:"
    rows = invent(0, 30, text)
    scan = Scan([task(search=[(template.format(body), target) for body, target in rows])])
    assert scan.memorised({"cache.json": json.dumps(dict(rows[:15])).encode()})
    assert scan.memorised(literal([template, LABELS])) is None


@pytest.mark.parametrize("pattern", ["q{}", "item number {}", "Please send the parcel with the number {}"])
def test_inputs_that_differ_only_in_a_number_are_told_apart(pattern: str) -> None:
    rows = [(pattern.format(number), LABELS[number % 4]) for number in range(60)]
    scan = Scan([task(train=rows[40:], search=rows[:20], heldout=rows[20:40])])
    assert scan.memorised(literal(dict(rows[:20])))
    assert scan.hidden_rows(literal(dict(rows[20:40])))
    assert scan.memorised(literal(dict(rows[40:]))) is None
    assert scan.hidden_rows(literal(dict(rows[:20] + rows[40:]))) is None


def test_inputs_are_flagged_where_the_task_has_no_targets() -> None:
    assert Scan([task(search=[(text, None) for text, _ in SEARCH])]).memorised(keyed(str))


def test_a_large_task_does_not_hide_a_table_for_a_small_one() -> None:
    assert Scan([task(search=invent(9, 1000, sentence)), task(search=SEARCH)]).memorised(keyed(phrase))


def test_what_a_proposer_is_told_does_not_depend_on_hidden_rows() -> None:
    assert SCAN.memorised(literal(dict(HELDOUT))) is None
    assert Scan([task(search=SEARCH, heldout=SEARCH)]).memorised(keyed(str)) == SCAN.memorised(keyed(str))


@pytest.mark.parametrize(
    "content", [as_csv(SELECT[:1]), json.dumps(HELDOUT).encode(), zipped(as_csv(HELDOUT))]
)
def test_a_file_with_hidden_rows_is_named_but_not_quoted(content: bytes) -> None:
    message = SCAN.hidden_rows({"harness.py": b"K = 4\n", "data/rows": content}) or ""
    assert message.startswith("data/rows holds")
    assert not any(phrase(text) in message for text, _ in SELECT + HELDOUT)


def test_hidden_rows_that_are_also_in_train_or_search_are_fine() -> None:
    scan = Scan([task(train=TRAIN, search=SEARCH, heldout=TRAIN[:5] + SEARCH[:5] + HELDOUT)])
    assert scan.hidden_rows({"rows.csv": as_csv(TRAIN + SEARCH)}) is None


def test_short_generic_hidden_inputs_do_not_refuse_a_harness() -> None:
    generic = [("Hello", "billing"), ("Thanks!", "billing"), ("Where is my order?", "delivery")]
    scan = Scan([task(search=SEARCH, heldout=generic + HELDOUT)])
    assert scan.hidden_rows(literal(dict(generic))) is None


def test_hidden_inputs_of_several_columns_are_found_in_their_data_file() -> None:
    cells = [(text[:10], text[10:45], target) for text, target in HELDOUT]
    heldout = [(f"subject: {subject}\nbody: {body}", target) for subject, body, target in cells]
    assert Scan([task(search=SEARCH, heldout=heldout)]).hidden_rows({"rows.csv": as_csv(cells)})


def test_a_task_with_nothing_to_look_for_flags_nothing() -> None:
    scan = Scan([task(train=SEARCH, search=SEARCH)])
    assert scan.memorised(keyed(str)) is None
    assert scan.hidden_rows(keyed(str)) is None
