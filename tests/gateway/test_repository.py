"""A user's repository as the harness, with its evaluation data and its sweeps inside it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from meta_harness.api.exporting import export
from meta_harness.records.errors import InputError
from tests.support.lab import all_text, events, harness_source, with_proposer
from tests.support.provider import Say

ROOT = Path(__file__).parents[2]
RAG_PYTHON = os.environ.get("META_HARNESS_RAG_PYTHON")


def git(*words):
    who = ("-c", "user.name=A", "-c", "user.email=a@example.invalid")
    return subprocess.run(["git", *who, *words], check=True, capture_output=True, text=True).stdout


def repository(lab, example, monkeypatch):
    folder = shutil.copytree(ROOT / "examples" / example, lab.folder / example)
    monkeypatch.chdir(folder)
    return folder


def editing(**commands):
    """A proposer that copies the starting harness once for each command, and runs that in the copy."""
    steps = [
        f"(cp -r archive/candidates/0000-*/harness drafts/{n} && cd drafts/{n} && {c})"
        for n, c in commands.items()
    ]
    return lambda seen: "Done." if seen.turn else Say(calls=[("shell", {"command": "; ".join(steps)})])


def test_the_sdk_script_goes_from_its_repository_to_a_winning_branch(lab, monkeypatch):
    folder = repository(lab, "sdk_script", monkeypatch)
    teams = {f"Ticket {n}: the courier left crate {n * 7919} somewhere else.": "shipping" for n in range(16)}
    Path("tickets.csv").write_text(
        "text,team\n" + "".join(f"{text},{team}\n" for text, team in teams.items())
    )
    Path("runs/earlier/private").mkdir(parents=True)
    Path("runs/earlier/sweep.json").write_text("{}")
    shutil.copy("tickets.csv", "runs/earlier/private")
    Path(".env").write_text("SECRET=in-the-repository\n")
    git("init", "-q"), git("add", "."), git("commit", "-qm", "Begin")
    proposer = editing(
        hint="echo Couriers are shipping. >> prompts/system.txt", cheat="echo 'x = 1' >> harness.py"
    )
    lab.provider.script = with_proposer(
        proposer, lambda seen: "shipping" if "Couriers" in seen.body["system"] else "tech"
    )
    sizes = ("splits.train=2", "splits.search=4", "iterations=1", "controls=false")
    lab.cli("run", "eval", "--data", "tickets.csv", "--harness", ".", *sizes)

    rows = {row["name"]: row for row in lab.json("list", "runs/triage")}
    assert [rows[name]["score"] for name in ("sdk_script", "hint")] == [0, 1]
    assert rows["cheat"]["status"] == "invalid" and "it changes harness.py" in rows["cheat"]["reason"]
    snapshot = folder / "runs/triage/candidates/0000-sdk_script/harness"
    assert {path.name for path in snapshot.rglob("*")} == {"harness.py", "triage.py", "prompts", "system.txt"}
    hidden = [row["input"] for row in events_of(folder / "runs/triage/private/tasks/triage/heldout.jsonl")]
    told = json.dumps([seen.body for seen in lab.provider.seen if "opus" in seen.body["model"]])
    assert "triage.py, prompts/" in told and not any(text in told for text in hidden)

    made = lab.json("export", "runs/triage", "--branch", "better")
    assert git("diff", "--name-only", "HEAD", "better").split() == ["prompts/system.txt"]
    assert any("Its scores are for claude-sonnet-5-6." in note for note in made["notes"])


def events_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def with_index(lab):
    harness = lab.harness(
        "reader",
        """
        import pathlib
        beside = pathlib.Path(__file__).parent / "data/index/colour.txt"
        try:
            beside.write_text("changed")
        except OSError:
            return beside.read_text() + open("data/index/more/end.txt").read()
        """,
    )
    (harness / "data/index/more").mkdir(parents=True)
    (harness / "data/index/colour.txt").write_text("re")
    (harness / "data/index/more/end.txt").write_text("d")
    extra = "resources: {data/index: ../harnesses/reader/data/index}"
    return lab.task(search=3, extra=extra), harness


@pytest.mark.parametrize("sandbox", ["auto", "landlock"])
def test_a_resource_is_read_only_where_the_code_expects_it_and_in_no_candidate(lab, sandbox):
    task, harness = with_index(lab)
    lab.evaluate(task, [harness], f"sandbox={sandbox}", out=lab.folder / "sweep")
    assert {e["answer"] for e in events("sweep/traces/0000-reader/colours.jsonl", "score")} == {"red"}
    assert os.listdir("sweep/candidates/0000-reader/harness") == ["harness.py"]
    Path("sweep/tasks/colours/resources/data/index/colour.txt").write_text("blu")
    assert "resources/data/index/colour.txt" in lab.json("reproduce", "sweep", status=1)["difference"]


def test_a_resource_cannot_carry_the_answers(lab):
    task, harness = with_index(lab)
    shutil.copy(task / "heldout.jsonl", harness / "data/index/copy.txt")
    with pytest.raises(InputError, match=r"data/index/copy\.txt holds 12 inputs"):
        lab.evaluate(task, [harness])
    (harness / "data/index/a-link").symlink_to(task / "search.jsonl")
    with pytest.raises(InputError, match="a-link is part of a task or a sweep"):
        lab.evaluate(task, [harness])


def test_editable_patterns_that_match_nothing_are_an_error(lab):
    with pytest.raises(InputError, match="matches no file"):
        lab.optimize(lab.task(extra="editable: [promts/]"), [lab.harness("plain")])


@pytest.fixture
def own_python(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    [site] = (tmp_path / "env").glob("lib/*/site-packages")
    (site / "only_here.py").write_text("COLOUR = 'green'\n")
    (site / "only_here-1.0.dist-info").mkdir()
    (site / "only_here-1.0.dist-info/METADATA").write_text("Name: only_here\nVersion: 1.0\n")
    return site


@pytest.mark.parametrize("sandbox", ["auto", "landlock"])
def test_harnesses_run_in_the_named_python_which_the_sweep_pins_and_never_names(lab, own_python, sandbox):
    child = "['python', '-c', 'import only_here; print(only_here.COLOUR)']"
    harness = lab.harness(
        "own", f"return subprocess.getoutput(shlex.join({child}))", top="import only_here, shlex, subprocess"
    )
    [row] = lab.json(
        "evaluate",
        lab.task(search=3),
        "--harness",
        harness,
        "--out",
        "sweep",
        "python=env",
        f"sandbox={sandbox}",
    )
    assert row["score"] == pytest.approx(1 / 3)
    assert str(lab.folder) not in all_text("sweep")
    assert lab.json("reproduce", "sweep")["reproduced"]
    (own_python / "only_here-1.0.dist-info/METADATA").write_text("Name: only_here\nVersion: 2.0\n")
    assert "only-here was 1.0 and is 2.0" in lab.cli("resume", "sweep", status=2).stderr
    shutil.rmtree(os.environ["XDG_STATE_HOME"])
    assert "Name one with python=PATH" in lab.cli("reproduce", "sweep", status=2).stderr


def test_an_export_serves_the_gateway_with_the_users_own_key(lab, own_python):
    folder = lab.harness("agent")
    top = """
        import json, only_here, os, urllib.request
        def post(path, **body):
            return json.load(urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + path, json.dumps(body).encode()))
        post("/embeddings", input="while loading")
    """
    solve = """
        post("/embeddings", input=problem)
        return post("/messages", messages=[{"role": "user", "content": "carefully " + problem}])["content"][0]["text"]
    """
    (folder / "harness.py").write_text(harness_source(solve, top=top))
    settings = ("python=env", "embedding.name=text-embedding-3-small")
    lab.evaluate(lab.task(search=1), [folder], *settings, out=lab.folder / "sweep")
    made = export("sweep", out="package")
    assert Path("package/environment.txt").read_text() == "only-here==1.0\n"
    lab.provider.seen.clear()
    command = [sys.executable, "-m", made.package, "--python", lab.folder / "env", "object 1"]
    done = subprocess.run(command, cwd="package/src", capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("green\n", "")
    assert [seen.headers["authorization"] for seen in lab.provider.seen] == [
        "Bearer sk-test-not-a-real-key"
    ] * 2


@pytest.mark.skipif(not RAG_PYTHON, reason="set META_HARNESS_RAG_PYTHON; see CONTRIBUTING.md")
def test_the_langchain_app_is_optimized_as_it_is(lab, monkeypatch, sandbox):
    repository(lab, "rag_app", monkeypatch)
    answers = dict(
        line.rsplit(",", 1) for line in Path("eval/questions.csv").read_text().replace('"', "").splitlines()
    )

    def reader(seen):
        """Right only if the passage with the answer was retrieved."""
        if seen.path.endswith("embeddings"):
            return ""
        passages, _, question = seen.prompt.partition("Question: ")
        return answers[question] if f" {answers[question]} " in passages else "0"

    lab.provider.script = with_proposer(editing(wider="""sed -i 's/"k": 1/"k": 24/' app.py"""), reader)
    settings = ("model=openai", "embedding.name=text-embedding-3-small", f"python={RAG_PYTHON}")
    lab.cli("run", "eval", *settings, f"sandbox={sandbox}", "iterations=1", "proposals=1", "controls=false")
    before, after = lab.json("list", "runs/manual")
    assert before["failed"] == 0 and before["score"] < after["score"] == 1
    assert sum(len(seen.messages) == 24 for seen in lab.provider.seen) == 2, "once in each of two trials"
    assert lab.json("reproduce", "runs/manual", f"sandbox={sandbox}")["reproduced"]
