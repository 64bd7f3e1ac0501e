"""A folder to work in, with a small task, a scripted provider, and the product as a user runs it."""

import json
import os
import re
import subprocess
import sys
import tempfile
import textwrap
from contextlib import chdir, contextmanager
from pathlib import Path

import meta_harness
from tests.support.forked import ForkedCommand
from tests.support.provider import Provider, Say

COLOURS = ("red", "green", "blue")
RELAY = "return self.ctx.model(problem).text"


def colour_of(number):
    return COLOURS[int(number) % 3]


def knows_when_told(seen):
    """A model that names the colour of an object only when the prompt says `carefully`, and else says red."""
    if "Use the tool to look up word" in seen.last:  # `check` asks this of a model that has to use tools.
        return Say(calls=[("look_up_word", {"number": 7})])
    numbers = re.findall(r"object (\d+)", seen.last)
    return colour_of(numbers[-1]) if numbers and "carefully" in seen.prompt else "red"


def harness_source(solve=RELAY, *, learn=None, top=""):
    def body(code):
        return textwrap.indent(textwrap.dedent(code).strip("\n"), " " * 8)

    source = f"{textwrap.dedent(top)}\nclass Harness:\n    def __init__(self, ctx):\n        self.ctx = ctx\n"
    if learn:
        source += f"\n    def learn(self, examples):\n{body(learn)}\n"
    return f"{source}\n    def solve(self, problem):\n{body(solve)}\n"


def asking(words):
    return f"return self.ctx.model({words + ' '!r} + problem).text"


def drafting(sources):
    """A script for `proposer=agent`: `sources(iteration)` gives the drafts to write, by name."""

    def script(seen):
        if seen.turn:
            return "Done."
        iteration = int(re.search(r"This is iteration (\d+)", seen.prompt)[1])
        drafts = sources(iteration).items()
        return Say(calls=[("write", {"path": f"drafts/{n}/harness.py", "content": s}) for n, s in drafts])

    return script


def with_proposer(proposer, model=knows_when_told):
    return lambda seen: proposer(seen) if "opus" in seen.body["model"] else model(seen)


class Lab:
    def __init__(self, folder, provider):
        self.folder = folder
        self.provider = provider

    def task(self, name="colours", *, train=6, search=9, heldout=12, select=0, extra="", files=None):
        """Object n is red, green or blue, by n modulo 3. Each split has its own hundreds."""
        folder, sizes = (
            self.folder / name,
            {"train": train, "search": search, "select": select, "heldout": heldout},
        )
        folder.mkdir()
        given = {split: size for split, size in sizes.items() if size}
        for split, size in given.items():
            first = 3000 * (1 + list(sizes).index(split))
            rows = [
                {"text": f"What colour is object {n}?", "colour": colour_of(n)}
                for n in range(first, first + size)
            ]
            (folder / f"{split}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        data = ", ".join(f"{split}: {split}.jsonl" for split in given)
        definition = (
            f"description: Name the colour.\ndata: {{{data}}}\ninput: text\ntarget: colour\n{extra}\n"
        )
        for path, text in {"task.yaml": definition, **(files or {})}.items():
            (folder / path).write_text(textwrap.dedent(text))
        return folder

    def harness(self, name, solve=RELAY, **parts):
        folder = self.folder / "harnesses" / name
        folder.mkdir(parents=True)
        (folder / "harness.py").write_text(harness_source(solve, **parts))
        return folder

    def evaluate(self, task, harnesses, *overrides, **options):
        return meta_harness.evaluate(task, harnesses, overrides=overrides, **options)

    def optimize(self, task, harnesses, *overrides, **options):
        return meta_harness.optimize(task, harnesses, overrides=overrides, **options)

    def start(self, *words, **options):
        """Start the command in a new Python. That takes two seconds, so use `fork` unless the start matters."""
        command = [sys.executable, "-m", "meta_harness", *map(str, words)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, text=True, **pipes | options)

    def fork(self, *words):
        return ForkedCommand(list(map(str, words)))

    def cli(self, *words, status=0):
        done = self.fork(*words).finish()
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *words, status=0):
        return json.loads(self.cli(*words, "--json", status=status).stdout)


@contextmanager
def temporary_lab():
    """For scripts. It takes over the process's working directory and environment."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder), Provider(knows_when_told) as provider:
        os.environ.update(ANTHROPIC_BASE_URL=provider.url, ANTHROPIC_API_KEY="unused", XDG_STATE_HOME=folder)
        os.environ.update(
            XDG_CACHE_HOME=folder, XDG_DATA_HOME=folder, PYTHONPATH=str(Path(__file__).parents[2])
        )
        yield Lab(Path(folder), provider)


def events(path, kind=None):
    lines = [json.loads(line) for line in Path(path).read_bytes().splitlines()]
    return [event for event in lines if kind in (None, event["event"])]


def all_text(folder):
    return "".join(
        path.read_text(errors="replace") for path in sorted(Path(folder).rglob("*")) if path.is_file()
    )
