"""The form of a task's input names its parts, and quotes no row."""

import json

import pytest

from meta_harness.archive.input_form import input_form
from meta_harness.tasks.loading import load_task


@pytest.mark.parametrize(
    ("keys", "form"),
    [
        ("input: question", "<text>"),
        ("input: [meta.title, question]", "meta.title: <meta.title>\nquestion: <question>"),
        ("input: question\nchoices: options", "<text>\nA. <option>\nB. <option>"),
        ("input: meta", '{"title": <title>}'),
        ("input: chat", '[{"role": <role>, "content": <content>}, ...]'),
    ],
)
def test_it_shows_the_layout_with_placeholders(tmp_path, keys, form):
    def row(n):
        turns = [{"role": role, "content": f"secret {n}"} for role in ("user", "assistant", "user")]
        cells = {"question": f"Note: secret {n}", "meta": {"title": f"secret {n}", f"secret {n}": 1}}
        return cells | {"chat": turns, "options": ["yes", "no"], "answer": ("yes", "no")[n % 2]}

    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row(n)) + "\n" for n in range(30)))
    (tmp_path / "task.yaml").write_text(f"description: Answer.\ndata: rows.jsonl\ntarget: answer\n{keys}\n")

    assert input_form(load_task(tmp_path)) == form
