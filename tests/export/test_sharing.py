"""`share`: a copy of a sweep with no row, prompt, reply or image."""

import ast
import json
import re
import shutil
import subprocess

import pytest

from meta_harness import InputError, Sweep
from meta_harness.archive.reader import Archive
from meta_harness.records.base import digest_files
from meta_harness.records.result import SliceComparison
from tests.report.conftest import own_lab
from tests.support.lab import all_text, harness_source, knows_when_told, with_proposer
from tests.support.provider import Say
from tests.support.vision import picture, picture_task

MUSING = "Seen in the light of the late afternoon sun it is hard to tell for certain."
EVIDENCE = f"To 'What colour is object 6005?' it said: {MUSING}"
QUOTING = harness_source(
    "return self.ctx.model(f'{SHOT} Look carefully. {problem}').text.split()[-1]",
    top="SHOT = 'What colour is object 3001? green.'  # It fails on object 6004.",
)
FILES = {
    "drafts/fix-6004/harness.py": QUOTING,
    "drafts/fix-6004/proposal.md": f"Parents: 0000-plain\nCare helps. {EVIDENCE}",
    "drafts/crash/harness.py": harness_source(learn="raise KeyError(examples[0].input[-9:])"),
    "notes/notes.md": "Being careful worked. Next, What colour is object 6007?",
}


def proposer(seen):
    return (
        "Done." if seen.turn else Say(calls=[("write", {"path": p, "content": c}) for p, c in FILES.items()])
    )


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    with own_lab(tmp_path_factory.mktemp("sharing")) as lab:
        lab.provider.script = with_proposer(proposer, lambda seen: f"{MUSING} {knows_when_told(seen)}")
        plain = lab.harness("plain", "return self.ctx.model(problem).text.split()[-1]")
        (plain / "logo.png").write_bytes(picture())
        sweep = lab.optimize(lab.task(), plain, "iterations=1", "race=false", "controls=false", out="sweep")
        said = lab.cli("share", "sweep", "--out", "public").stdout
    return sweep, Sweep(lab.folder / "public"), " ".join(said.split())


def test_nothing_private_is_left_in_a_file_or_in_the_history(made):
    sweep, copy, _ = made
    git = ["git", "-C", copy.path / "history.git", "cat-file", "--batch-all-objects", "--batch"]
    history = subprocess.run(git, capture_output=True, check=True).stdout.decode(errors="replace")
    names = "\n".join(
        str(path.relative_to(copy.path)) for path in copy.path.rglob("*") if ".git" not in str(path)
    )
    everything, original = all_text(copy.path) + history + names, Archive(sweep.path)

    assert "Care helps" in history and "Look carefully" in history
    assert not re.findall(r"\b(?:300\d|600\d|120[01]\d)\b|afternoon|colour is object|IHDR", everything)
    assert "afternoon" in all_text(sweep.path / "candidates")
    changed = [c for c in original.candidates() if "crash" not in c.id]
    for secret in (original.manifest.tasks[0].hash, *(h for c in changed for h in (c.source, c.fingerprint))):
        assert secret not in everything


def test_code_scores_lineage_and_verdict_are_kept_and_removals_are_named(made):
    sweep, copy, said = made
    archive, figures = Archive(copy.path), ["score", "status", "tokens_per_item", "parents"]
    winner = archive.find("best")

    assert copy.candidates[figures].equals(sweep.candidates[figures])
    assert copy.result.model_dump_json() == sweep.result.model_dump_json().replace("fix-6004", "candidate")
    assert (winner.id, winner.parents) == ("0001-candidate", ("0000-plain",))
    assert winner.hypothesis == "Care helps. To '[removed]' it said: [removed]."
    assert winner.source == digest_files(archive.harness(winner))
    assert "SHOT = '[removed]? green.'" in ast.unparse(ast.parse(copy.source()["harness.py"]))
    assert archive.proposer_notes()["notes.md"] == "Being careful worked. Next, [removed]?"
    assert (
        "Removed 2 quotes from 0001-candidate/harness.py" in said and "Left out 0000-plain/logo.png" in said
    )
    assert json.loads((copy.path / "removed.json").read_text())["removed"]["the proposer's notes"] == 1


def test_the_cell_that_names_a_slice_is_removed_unless_it_is_a_label(made, tmp_path):
    figures = {"items": 9, "score": 0, "against_score": 1, "gain": -1}
    slices = [SliceComparison(column="ward", value=value, **figures) for value in ("no", "red")]
    result = made[0].result.model_copy(update={"worse_slices": tuple(slices)})
    sweep = shutil.copytree(made[0].path, tmp_path / "sweep")
    (sweep / "private" / "result.json").write_text(result.model_dump_json())

    Sweep(sweep).share(tmp_path / "public")

    shared = Sweep(tmp_path / "public").result
    assert [named.value for named in shared.worse_slices] == ["[removed]", "red"]


def test_list_show_and_report_read_it_and_say_what_it_lacks(made, lab):
    copy = made[1].path

    for words, shown in (
        (["list"], "0001-candidate"),
        (["show"], "Verdict: better"),
        (["show", "best"], "SHOT"),
    ):
        done = lab.cli(words[0], copy, *words[1:])
        assert shown in done.stdout and "This is a shared copy" in done.stderr
    lab.cli("report", copy, "--out", "report.html")
    assert "This is a shared copy" in (lab.folder / "report.html").read_text()


@pytest.mark.parametrize(
    "words",
    ["resume", "reproduce", "trace best", "compare best", "list --items", "export --out x", "share --out x"],
)
def test_commands_that_need_the_rows_refuse_it(made, lab, words):
    name, *rest = words.split()

    assert "is a shared copy, which has no rows" in lab.cli(name, made[1].path, *rest, status=2).stderr


def test_no_image_is_shared_and_nothing_is_overwritten(lab):
    sweep = lab.evaluate(picture_task(lab.folder / "pictures"), "zero_shot")

    copy = sweep.share("public")

    assert (copy.candidates, copy.removed, copy.withheld) == (1, {}, [])
    public = all_text(lab.folder / "public")
    assert "IHDR" not in public and not any(found in public for found in Archive(sweep.path).images)
    with pytest.raises(InputError, match="already exists"):
        sweep.share("public")
    with pytest.raises(InputError, match="inside the sweep"):
        sweep.share(sweep.path / "public")
