"""Records `sweeps.tar.xz`: small sweeps of every kind, as commit c4ab223 wrote them in format 1.

The archive is final. This file shows how it was made, and holds the scripted model that resumes it:

    git worktree add OLD c4ab223
    PYTHONPATH=OLD python tests/format1/record.py
"""

import json
import re
import shutil
import tarfile
import time
from pathlib import Path

from tests.support.lab import asking, colour_of, drafting, harness_source, temporary_lab
from tests.support.provider import Say
from tests.support.terminal import terminal_task

ARCHIVE = Path(__file__).resolve().with_name("sweeps.tar.xz")
SETTINGS = ("iterations=1", "proposals=1", "model.concurrency=1")
RUBRIC = {"criteria": [{"name": "correct", "description": "It names the target."}]}
SDK = "import anthropic\nclient = anthropic.Anthropic()"


def model(seen):
    """It is right only when the prompt says `carefully`. Format 1 graded two of its habits wrongly."""
    if "Seal: " in seen.last:
        material = json.loads(seen.last.partition("\n")[0])
        grades = {"correct": {"reason": "Compared.", "grade": 4 * (material["answer"] == material["target"])}}
        return json.dumps({"seal": seen.last.rpartition("Seal: ")[2], "grades": grades})
    is_careful = "carefully" in seen.prompt
    if "/app/done" in seen.last:
        return "echo yes > done" if is_careful else "true"
    if terms := re.search(r"What is (\d+) plus 1", seen.last):
        total = int(terms[1]) + 1
        return str(total) if is_careful or total % 3 else f"{total} million"
    if not (numbers := re.findall(r"object (\d+)", seen.last)):
        return "OK"
    colour = colour_of(numbers[-1])
    if is_careful:
        return f"<think>Is it black?</think>{colour}" if int(numbers[-1]) % 4 == 3 else colour
    return "red"


def sums(lab, name, scorer):
    folder = lab.folder / name
    folder.mkdir()
    rows = [json.dumps({"text": f"What is {n} plus 1?", "sum": str(n + 1)}) for n in range(14)]
    (folder / "rows.jsonl").write_text("\n".join(rows) + "\n")
    (folder / "task.yaml").write_text(
        f"description: Add.\ndata: rows.jsonl\ninput: text\ntarget: sum\nscorer: {scorer}\n"
        "sizes: {train: 2, search: 6, heldout: 6}\n"
    )
    return folder


def jobs(lab):
    folder = terminal_task(lab, {f"job-{n}": {} for n in range(6)}, "terminal")
    sizes = "sizes: {train: 0, search: 4, heldout: 2}"
    (folder / "task.yaml").write_text(f"description: Do the job.\nterminal: items\n{sizes}\n")
    return folder


def kinds(lab):
    """For each kind of sweep: its task, and a function from a prompt's first word to a harness's source."""

    def colours(name, extra="", files=None):
        return lab.task(name, train=4, search=6, heldout=6, extra=extra, files=files)

    def plain(word):
        return harness_source(asking(word))

    def learner(word):
        return harness_source(asking(word), learn="self.ctx.model(f'Noted: {[e.score for e in examples]}')")

    def with_tool(word):
        return harness_source(f"problem = self.ctx.tools['tidy'](text=problem)\n{asking(word)}")

    def with_shell(word):
        return harness_source(
            f"return self.ctx.tools['shell'](command=self.ctx.model('{word} ' + problem).text)"
        )

    def with_sdk(word):
        messages = f"[{{'role': 'user', 'content': '{word} ' + problem}}]"
        call = f"client.messages.create(model='claude-haiku-5-5', max_tokens=50, messages={messages})"
        return harness_source(f"return {call}.content[0].text", top=SDK)

    own = {"scorer.py": "def score(answer, item):\n    return float(answer == item.target)\n"}
    verify = {
        "verify.py": "import json, os\nitem = json.load(open(os.environ['ITEM']))\n"
        "raise SystemExit(open(os.environ['ANSWER']).read() != item['target'])\n"
    }
    tools = {"tools.py": "def tidy(text: str) -> str:\n    'Tidy a text.'\n    return text.strip()\n"}
    command = "scorer: command\nscorer_options: {command: python $TASK/verify.py}"
    return {
        "exact": (colours("exact"), plain),
        "online": (colours("online", "learning: online\nbatch_size: 2"), learner),
        "label_set": (colours("label_set", "scorer: label_set"), plain),
        "number": (sums(lab, "number", "number"), plain),
        "math": (sums(lab, "math", "math"), plain),
        "own": (colours("own", "scorer: scorer.py:score", own), plain),
        "command": (colours("command", command, verify), plain),
        "judge": (colours("judge", f"scorer: judge\nscorer_options: {json.dumps(RUBRIC)}"), plain),
        "tools": (colours("tools", "tools: tools.py", tools), with_tool),
        "terminal": (jobs(lab), with_shell),
        "gateway": (colours("gateway"), with_sdk),
    }


def script_for(source, hangs=lambda seen: False):
    proposer = drafting(lambda iteration: {f"careful{iteration}": source("so " * iteration + "carefully")})

    def script(seen):
        if "opus" in seen.body["model"]:
            return proposer(seen)
        return Say(delay=600) if hangs(seen) else model(seen)

    return script


def kill_at(lab, words, source, marker, after):
    """Kill the command during the call that follows `after` calls with `marker` in their prompt."""
    marked = []

    def hangs(seen):
        if marker in seen.prompt:
            marked.append(seen)
        return len(marked) > after

    lab.provider.script = script_for(source, hangs)
    process = lab.start(*words)
    while len(marked) <= after:
        assert process.poll() is None, process.communicate()
        time.sleep(0.05)
    time.sleep(3)
    process.kill()
    process.communicate()


def record(lab):
    for name, (task, source) in kinds(lab).items():
        start = lab.folder / "harnesses" / name / "plain"
        start.mkdir(parents=True)
        (start / "harness.py").write_text(source("quickly"))
        words = ["run", task, "--harness", start, *SETTINGS]
        lab.provider.script = script_for(source)
        lab.cli(*words, "--out", f"sweeps/{name}-finished")
        kill_at(lab, [*words, "--out", f"sweeps/{name}-interrupted"], source, "carefully", after=2)
        if name != "exact":
            continue
        kill_at(lab, [*words, "--out", "sweeps/heldout-interrupted"], source, "object 120", after=9)
        grid = [*words, "-m", "seed=0,1"]
        kill_at(lab, [*grid, "--out", "sweeps/grid-interrupted"], source, "carefully", after=2)
        lab.provider.script = script_for(source)
        lab.cli(*grid, "--out", "sweeps/grid-finished")


def anonymous(entry):
    return entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    with temporary_lab() as recording_lab:
        record(recording_lab)
        for derived in list(Path("sweeps").rglob("history.git")):
            shutil.rmtree(derived)
        with tarfile.open(ARCHIVE, "w:xz") as tar:
            for sweep in sorted(Path("sweeps").iterdir()):
                tar.add(sweep, sweep.name, filter=anonymous)
