"""Makes one sweep of each larger kind. The tests of several modules share them."""

import json
import re

from tests.support.lab import asking, colour_of, drafting, harness_source, knows_when_told, with_proposer
from tests.support.provider import Say
from tests.support.vision import picture_task, sees

FORMULA = '=HYPERLINK("x","<b>é</b>"), what colour is object 6001?'
UNSEEN = "a\u200bb\U000e0041 👩\u200d💻"
WRONG_LABELS = {6001: "blue", 12001: "red"}
"""Both objects are green."""
WAYS = ("input", "output")
CRASHES = 'if "6002" in problem:\n    raise ValueError("no such shade")\n' + asking("Look carefully.")


def two_tasks(lab):
    """Two tasks with macro F1 and two proposers at once. Only `colours` has wrong labels.

    0000-half is right on the even objects and on 6001 and 12001, and else says red. 0001-fragile crashes on 6002.
    """

    def model(seen):
        number = int(re.findall(r"object (\d+)", seen.last or "object 0")[-1])
        return colour_of(number) if number % 2 == 0 or number in WRONG_LABELS else knows_when_told(seen)

    def proposer(seen):
        said = drafting(lambda n: {f"idea{n}": harness_source(asking(f"Look carefully, {n} times."))})(seen)
        return said if seen.turn else Say(calls=said.calls, delay=0.5)

    lab.provider.script = with_proposer(proposer, model)
    tasks = [
        lab.task(name, train=3, search=8, heldout=heldout, extra="metric: macro_f1")
        for name, heldout in (("colours", 8), ("shades", 6))
    ]
    for path in lab.folder.glob("*/*.jsonl"):
        rows = [json.loads(line) for line in path.read_text().splitlines()]
        for row in rows:
            number = int(re.search(r"\d+", row["text"])[0])
            row["region"] = "north" if number % 4 < 2 else "south"
            if path.parent.name == "colours":
                row["colour"] = WRONG_LABELS.get(number, row["colour"])
                row["text"] = {6001: FORMULA, 6004: f"{UNSEEN} {row['text']}"}.get(number, row["text"])
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    start = ["--harness", lab.harness("half"), "--harness", lab.harness("fragile", CRASHES)]
    settings = [
        "iterations=2",
        "proposals=1",
        "proposer.parallel=2",
        "race=false",
        "controls=false",
        "seed=7",
    ]
    lab.cli("run", *tasks, *start, "--baseline", "half", *settings, "--out", "two")
    lab.cli("transfer", "two", "model.name=claude-sonnet-5-6", "--out", "elsewhere")


TOOLS = '''
def look(number: int) -> str:
    """Look at an object."""
    if number < 0:
        raise ValueError("there is no such object")
    return "It is red."


def paint(number: int) -> str:
    """Paint an object."""
    return "Painted."
'''
AGENT = """
from blocks.agent import Agent

wish = self.ctx.user("How can I help?")
answer = Agent(self.ctx, "Help the user.", self.ctx.tools).ask(wish)
self.ctx.user(answer)
return answer
"""
LOSS = "def loss(answer, item):\n    return 0.25 if answer == item.target else 1.0\n"


def agent(lab):
    """Tools, a simulated user and a loss that is never zero. The agent makes three calls at once, and says red."""

    def model(seen):
        if not seen.body.get("tools"):
            return "I would like to know the colour."
        calls = [("look", {"number": 1}), ("look", {"number": -1}), ("paint", {"number": 1})]
        return "red" if seen.turn else Say("Let me see.", calls=calls)

    lab.provider.script = model
    keys = "tools: {python: tools.py, irreversible: [paint]}\nscorer: loss.py:loss\ndirection: minimize\nworst: 2"
    files = {"tools.py": TOOLS, "loss.py": LOSS}
    task = lab.task("shop", train=3, search=3, heldout=3, extra=f"{keys}\nuser: wish", files=files)
    for path in task.glob("*.jsonl"):
        path.write_text(path.read_text().replace("}", ', "wish": "You are in a hurry."}'))
    lab.cli("evaluate", task, "--harness", lab.harness("agent", AGENT), "--out", "agent")


def cheaper(lab):
    """A task of images, on which a second model is as good as the main one at a tenth of the price."""
    lab.provider.script = lambda seen: Say(sees(seen), usage={"input_tokens": 90, "output_tokens": 10})
    task = picture_task(lab.folder / "pictures", rows=24)
    (task / "task.yaml").write_text((task / "task.yaml").read_text().replace("heldout: 3", "heldout: 18"))
    small = lab.harness("small", 'return self.ctx.model(problem, model="cheap").text')
    models = ["model.name=claude-sonnet-5-6", "models.cheap.name=claude-haiku-5-5"]
    prices = [f"{key}.price.{way}={usd}" for key, usd in (("model", 10), ("models.cheap", 1)) for way in WAYS]
    settings = ["goal=cheaper", "margin=0.4", "controls=false", "iterations=0"]
    start = ["--harness", lab.harness("large"), "--harness", small]
    lab.cli("run", task, *start, *models, *prices, *settings, "--out", "cheaper")
