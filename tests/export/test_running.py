import asyncio
import json
import subprocess
import zipfile

import pytest
from mcp import Client, StdioServerParameters

from meta_harness.api.exporting import export
from meta_harness.runtime.images import hash_of, hashes_in
from tests.support.lab import all_text, asking
from tests.support.provider import Refuse
from tests.support.vision import picture_task, sees

LEARN = """
    self.seen += [(e.input, e.target, e.answer, e.score, random.random()) for e in examples]
    self.rules = self.ctx.parallel(lambda: self.ctx.model(f"rule {self.seen}").text, lambda: self.ctx.model("b").text)
"""
SOLVE = """
    self.seen = self.seen + [problem]
    state = (self.seen, self.rules, random.random(), hash("word"), self.ctx.task)
    first = self.ctx.model(f"{state} {problem}", system="carefully", stop="x")
    return self.ctx.model([{"role": "user", "content": problem}, first.message, {"role": "user", "content": "?"}]).text
"""


def learner(lab):
    folder = lab.harness("learner", SOLVE, learn=LEARN, top="import random")
    with (folder / "harness.py").open("a") as file:
        file.write("\n    seen, rules = [], []\n")
    return folder


def bodies(seen):
    return sorted(json.dumps(request.body, sort_keys=True) for request in seen)


@pytest.mark.parametrize(("model", "learning"), [("anthropic", "offline"), ("openai", "online")])
def test_it_starts_without_a_call_and_sends_the_sweeps_requests(lab, using, model, learning):
    lab.provider.script = lambda seen: (
        f"reply {len(lab.provider.seen)}" if "object 6" not in seen.last else "red"
    )
    task = lab.task(train=4, search=3, extra=f"learning: {learning}\nbatch_size: 2")
    sweep = lab.evaluate(task, learner(lab), f"model={model}", "seed=7")
    in_sweep = [seen for seen in lab.provider.seen if "object 6" in seen.prompt]
    exported, items = export(sweep.path, out="out"), sweep.items.query("split == 'search'")
    lab.provider.seen.clear()

    pairs = list(zip(items.input, items["item"], strict=True))[::-1]
    using(exported, f"h = Harness(); result = [h.solve(problem, item=item) for problem, item in {pairs}]")

    assert len(in_sweep) == 6
    assert bodies(lab.provider.seen) == bodies(in_sweep)


def test_the_wheel_answers_from_its_command_and_as_an_mcp_tool(lab, python_with):
    sweep = lab.evaluate(lab.task(), lab.harness("careful", asking("carefully")))
    exported = lab.json("export", sweep.path, "--out", "out", "--wheel", "--name", "my-colours")
    with zipfile.ZipFile(exported["wheel"]) as wheel:
        wheel.extractall("site")
    assert (
        "my-colours=my_colours.__main__:main" in next(lab.folder.glob("site/*/entry_points.txt")).read_text()
    )
    command = python_with("site", "from my_colours.__main__ import main; main()")

    done = subprocess.run([*command, "--lines"], input=b"object 1\nobject 2\n", capture_output=True)
    assert (done.stdout, done.stderr) == (b"green\nblue\n", b"")

    async def ask():
        words = [*command[1:], "--mcp", "--base-url", lab.provider.url]
        async with Client(StdioServerParameters(command=command[0], args=words)) as client:
            (tool,) = (await client.list_tools()).tools
            return tool.description, (await client.call_tool("solve", {"problem": "object 2"})).content[
                0
            ].text

    assert asyncio.run(ask()) == ("Name the colour.", "blue")


def test_a_crash_or_an_outage_fails_one_problem_only(lab, using):
    solve = "assert problem != 'crash', 'no good'\nreturn self.ctx.model(problem).text"
    exported = export(lab.evaluate(lab.task(), lab.harness("h", solve)).path, out="out")
    lab.provider.script = lambda seen: Refuse(401) if seen.last == "outage" else "fine"
    code = """
result = []
with Harness() as harness:
    for problem in ("crash", "outage", "other"):
        try:
            result.append(harness.solve(problem))
        except HarnessError as error:
            result.append(str(error))
"""
    crash, outage, other = using(exported, code)
    assert "AssertionError: no good" in crash
    assert "refused the key" in outage
    assert "resume" not in outage
    assert other == "fine"


def test_a_dict_is_answered_as_json(lab, using):
    exported = export(lab.evaluate(lab.task(), lab.harness("h", "return {'a': [1]}")).path, out="out")
    assert using(exported, "with Harness() as harness:\n    result = harness.solve('?')") == '{"a": [1]}'


def test_the_users_tools_reach_the_harness(lab, using):
    solve = "return ' '.join(f'{t.description} {t(word=problem)}' for t in self.ctx.tools.values())"
    exported = export(lab.evaluate(lab.task(), lab.harness("h", solve)).path, out="out")
    code = """
def shout(word):
    "Louder:"
    return word.upper()
shout.parameters = {"type": "object", "properties": {"word": {"type": "string"}}}
result = Harness(tools=[shout]).solve("hey")
"""
    assert using(exported, code) == "Louder: HEY"


def test_a_tasks_tools_are_asked_for_and_described_as_in_the_sweep(lab, using):
    tools = 'def look(word: str) -> str:\n    """Look a word up."""\n    return "private code"\n'
    task = lab.task(search=1, extra="tools: tools.py", files={"tools.py": tools})
    solve = "self.ctx.model(problem, tools=self.ctx.tools)\nreturn self.ctx.tools['look'](word='x')"
    sweep = lab.evaluate(task, lab.harness("h", solve))
    exported = export(sweep.path, out="out")
    code = f"""
try:
    Harness()
except HarnessError as error:
    result = [str(error), Harness(tools={{"look": lambda word: word * 2}}).solve({sweep.items.input[0]!r})]
"""
    refusal, answer = using(exported, code)
    assert refusal.endswith("Pass tools= with: look.")
    assert answer == "xx"
    in_sweep, in_export = lab.provider.seen
    assert in_sweep.body == in_export.body
    assert "private code" not in all_text("out")


def test_a_harness_of_several_tasks_is_told_which(lab, using):
    tasks = [lab.task("first"), lab.task("second")]
    exported = export(lab.evaluate(tasks, lab.harness("h", "return self.ctx.task.name")).path, out="out")
    code = """
try:
    Harness()
except HarnessError as error:
    result = [str(error), Harness("second").solve("")]
"""
    assert using(exported, code) == ["Name one of the harness's tasks. Choose from: first, second.", "second"]


def test_learning_that_strays_from_the_sweep_is_an_error_and_not_a_call(lab, using):
    sweep = lab.evaluate(lab.task(), lab.harness("h", learn="self.ctx.model('as it was')"))
    exported = export(sweep.path, out="out")
    source = lab.folder / "out/src/colours_harness/harness/harness.py"
    source.write_text(source.read_text().replace("as it was", "changed"))
    lab.provider.seen.clear()
    message = using(exported, "try:\n    Harness()\nexcept HarnessError as error:\n    result = str(error)")
    assert "did not make in the sweep" in message
    assert not lab.provider.seen


def test_it_carries_the_corpus(lab, using):
    rows = json.dumps({"text": "Why is the sky so very blue today?", "colour": "scattering"})
    task = lab.task(search=1, extra="corpus: corpus.jsonl", files={"corpus.jsonl": rows})
    sweep = lab.evaluate(task, lab.harness("reader", "return self.ctx.corpus[0].target"))

    assert using(export(sweep.path, out="out"), "result = Harness().solve('anything')") == "scattering"


def test_a_tasks_own_tools_give_the_same_text_as_in_the_sweep(lab, using):
    tools = "def look(n: int) -> object:\n    return {'next': n + 1, 'ok': True} if n else None\n"
    task = lab.task(search=1, extra="tools: tools.py", files={"tools.py": tools})
    solve = "return '|'.join(self.ctx.tools['look'](n=n) for n in ('3', 0, 'x'))"
    sweep = lab.evaluate(task, lab.harness("h", solve))
    answer = using(export(sweep.path, out="out"), f"{tools}result = Harness(tools=[look]).solve('')")
    assert answer == sweep.items.answer[0]
    assert answer.startswith('{"next":4,"ok":true}|Done.|Error: wrong arguments')


def test_it_takes_images_and_sends_what_the_sweep_sent(lab, using, python_with):
    lab.provider.script = sees
    task = picture_task(lab.folder / "pictures", extra="input: question", kind="BMP")
    sweep = lab.evaluate(task, "few_shot")
    in_sweep, files = (
        bodies(lab.provider.seen),
        {hash_of(p.read_bytes()): str(p) for p in task.rglob("*.bmp")},
    )
    searched = [files[hashes_in(text)[0]] for text in sweep.items.input]
    exported = export(sweep.path, out="package")
    lab.provider.seen.clear()

    answers = using(exported, f"result = Harness().solve_all(['Which colour is it?'] * 3, images={searched})")

    assert (answers, bodies(lab.provider.seen)) == (list(sweep.items.target), in_sweep)
    assert len(list((lab.folder / "package").rglob("*.png"))) == 3, "only the train images"
    command = python_with(
        "package/src", f"import runpy; runpy.run_module('{exported.package}', run_name='__main__')"
    )
    given, missing = (
        subprocess.run([*command, *words], capture_output=True, text=True)
        for words in (["--image", searched[0]], ["?"])
    )
    assert (given.stdout.strip(), given.stderr) == (sweep.items.target[0], "")
    assert "needs an image" in missing.stderr
