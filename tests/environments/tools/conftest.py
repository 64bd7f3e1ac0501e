import json
import textwrap

import pytest


@pytest.fixture
def tool_task(lab):
    """Every item has the same question, and a file `note.txt` that holds its answer."""

    def make(source, tools="tools.py", *, items=2, extra="", files=None):
        folder = lab.folder / "notes"
        rows = [{"q": "What is noted?", "a": f"note-{n}", "dir": f"items/{n}"} for n in range(items)]
        definition = (
            "description: Read it.\ndata: {search: rows.jsonl}\ninput: q\ntarget: a\nitem_files: dir\n"
        )
        written = {
            "task.yaml": f"{definition}tools: {tools}\n{extra}\n",
            "rows.jsonl": "".join(json.dumps(row) + "\n" for row in rows),
            "tools.py": textwrap.dedent(source),
            **{f"{row['dir']}/note.txt": row["a"] for row in rows},
            **(files or {}),
        }
        for path, text in written.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text)
        return folder

    return make
