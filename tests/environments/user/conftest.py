import json
import re
import textwrap

import pytest

from tests.support.lab import colour_of

SECRET = "Deep down you have always longed for this colour because it reminds you of the shed behind your aunt's house"
TOOLS = '''
from pathlib import Path

def paint(colour: str) -> str:
    """Paint the wall."""
    Path("wall.txt").write_text(colour)
    return "Painted."
'''
SCORER = """
def score(answer, item):
    told = any("done" in said["content"] for said in item.conversation if said["role"] == "assistant")
    return float(told and item.files["wall.txt"].decode() == item.row["wish"])
"""
ASKS = """
wish = self.ctx.user(self.ctx.model("Which colour?").text) or ""
self.ctx.tools["paint"](colour=wish.strip("."))
self.ctx.user("It is done.")
return wish
"""
GUESSES = """
self.ctx.tools["paint"](colour="red")
self.ctx.user("It is done.")
return "red"
"""


def is_user(seen):
    return "<instructions>" in seen.system


def customer(seen):
    """The user names the colour when asked, and then leaves. The harness's model repeats its prompt."""
    if not is_user(seen):
        return seen.last
    return re.search(r"You want (\w+)", seen.system)[1] + "." if "colour" in seen.last else "[END]"


@pytest.fixture
def painting(lab):
    """Every user opens with the same words, and wants a wall painted in a colour that only they know."""
    lab.provider.script = customer

    def make(
        *, search=3, heldout=0, train=0, scorer=SCORER, tools="tools.py", code=TOOLS, keys="input: opening"
    ):
        folder = lab.folder / "painting"
        folder.mkdir(exist_ok=True)
        sizes = {
            split: size
            for split, size in {"train": train, "search": search, "heldout": heldout}.items()
            if size
        }
        for place, (split, size) in enumerate(sizes.items()):
            rows = [
                {
                    "opening": "Please paint my wall.",
                    "persona": f"You are customer {n}. You want {colour_of(n)}. {SECRET}.",
                    "wish": colour_of(n),
                    "files": {"wall.txt": "bare"},
                }
                for n in range(300 * place, 300 * place + size)
            ]
            (folder / f"{split}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        lines = [
            "description: Paint the wall.",
            f"data: {{{', '.join(f'{split}: {split}.jsonl' for split in sizes)}}}",
            "user: persona\nitem_files: files",
            f"tools: {tools}" if tools else "",
            "scorer: score.py:score" if scorer else "",
            keys,
        ]
        (folder / "task.yaml").write_text("\n".join(lines))
        (folder / "tools.py").write_text(textwrap.dedent(code))
        (folder / "score.py").write_text(textwrap.dedent(scorer or ""))
        return folder

    return make
