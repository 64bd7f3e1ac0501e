"""The data files that the manual's examples name, and a script that plays every model in them."""

import csv
import json
import re
import shutil
import zlib

import PIL.Image

from tests.docs.pages import ROOT
from tests.support.lab import knows_when_told
from tests.support.provider import Say

TICKETS = ROOT / "tasks/tickets/tickets.csv"
TEAMS = {row["text"]: row["team"] for row in csv.DictReader(TICKETS.read_text().splitlines())}
RULE = "Cancelled plans go to sales, and gift cards to account."
WITH_RULE = f'''from blocks.answers import read_answer
from blocks.prompts import direct_instructions

RULES = "{RULE}"


class Harness:
    def __init__(self, ctx):
        self.ctx = ctx

    def solve(self, problem):
        prompt = f"{{direct_instructions(self.ctx.task)}}\\n{{RULES}}\\n\\nInput: {{problem}}\\nAnswer:"
        return read_answer(self.ctx.model(prompt).text, self.ctx.task)
'''


def write_files(folder):
    """Fill the folder with the parts of a clone that the examples use, and with a reader's own data."""
    for name in ("tasks/tickets", "examples/sdk_script", "candidates/nearest_examples"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(TICKETS, folder)

    articles = {}
    for row in map(json.loads, (ROOT / "tasks/handbook/handbook.jsonl").read_text().splitlines()):
        qas = [{"question": qa["question"], "answers": [{"text": qa["answer"]}]} for qa in row["questions"]]
        articles.setdefault(row["article"], []).append({"context": row["passage"], "qas": qas})
    squad = [{"title": title, "paragraphs": paragraphs} for title, paragraphs in articles.items()]
    (folder / "squad.json").write_text(json.dumps({"data": squad}))

    numbers = range(1, 21)
    orders = [
        {"question": f"Where is order {n}?", "answer": f"Depot {n}", "files": {f"{n}.txt": f"Depot {n}"}}
        for n in numbers
    ]
    (folder / "orders.jsonl").write_text("".join(json.dumps(order) + "\n" for order in orders))
    for n in numbers:
        PIL.Image.new("RGB", (16, 16), (n, 0, 0)).save(folder / f"{n}.png")
    tables = {
        "invoices.csv": ["scan,question,total", *(f"{n}.png,What is the total?,{n}" for n in numbers)],
        "questions.csv": ["question,answer", *(f"When does shop {n} open?,At {n}" for n in numbers)],
        "graded.csv": ["question,answer,response,grade", "When?,At 9,At 9,pass", "Where?,Here,There,fail"],
    }
    for name, lines in tables.items():
        (folder / name).write_text("\n".join(lines) + "\n")


def write_fewer_tickets(folder):
    """A third of the tickets, for examples whose figures are not compared with a page."""
    header, *rows = TICKETS.read_text().splitlines(keepends=True)
    (folder / "tickets.csv").write_text("".join([header, *rows[: len(rows) // 3]]))


def script(seen):
    if "Use the tool to look up word" in seen.last:
        return knows_when_told(seen)
    if "Seal: " in seen.last:
        return judge(seen)
    if "opus" in seen.body["model"]:
        return proposer(seen)
    if "<instructions>" in seen.system:
        return "[END]"
    if order := re.search(r"Where is order (\d+)", seen.prompt):
        return seen.last if seen.turn else Say(calls=[("read_order", {"number": int(order[1])})])
    return router(seen)


def router(seen):
    """Knows the team of about six tickets in ten, and of nine when it is told the rule."""
    ticket = max(TEAMS, key=seen.last.rfind)
    known = 9 if RULE in seen.system + seen.prompt else 6
    return TEAMS[ticket] if ticket in seen.last and zlib.crc32(ticket.encode()) % 10 < known else "tech"


def judge(seen):
    material = json.loads(seen.last.partition("\n")[0])
    grade = 4 * (material["answer"] == material["target"])
    return json.dumps(
        {"seal": seen.last.rpartition("Seal: ")[2], "grades": {"correct": grade, "grounded": grade}}
    )


def proposer(seen):
    """Has one idea, which is to state the rule, in the first iteration."""
    brief = seen.system + seen.prompt
    if not seen.body.get("tools"):
        return f"Name: house rules\nHypothesis: State the rules.\n```python\n{WITH_RULE}```\n"
    if seen.turn or not re.search(r"This is iteration 1\b", brief):
        return "Done."
    if "triage.py" in brief:
        copy = "cp -r archive/candidates/0000-*/harness drafts/house-rules && chmod -R u+w drafts/house-rules"
        return Say(
            calls=[
                ("shell", {"command": f"{copy} && echo '{RULE}' >> drafts/house-rules/prompts/system.txt"})
            ]
        )
    files = {
        "harness.py": WITH_RULE,
        "proposal.md": "Parents: 0000\nThe model does not know the house rules.\n",
    }
    return Say(calls=[("write", {"path": f"drafts/house-rules/{n}", "content": t}) for n, t in files.items()])
