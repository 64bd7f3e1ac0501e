"""Stands in for Claude Code, Codex or any other program. A test appends the lines that it is to run."""

import json
import os
import subprocess
import sys
import time
import tomllib
import urllib.error
import urllib.request
from pathlib import Path

HARNESS = """class Harness:
    def __init__(self, ctx):
        self.ctx = ctx

    def solve(self, problem):
        return self.ctx.model("carefully " + problem).text
"""


def emit(**event):
    print(json.dumps(event), flush=True)


def draft(name="careful"):
    Path("drafts", name).mkdir(exist_ok=True)
    Path("drafts", name, "harness.py").write_text(HARNESS)


def shell(command):
    return subprocess.run(command, shell=True, text=True, stdout=-1, stderr=subprocess.STDOUT).stdout


def post(url, **body):
    """The status, and the body."""
    headers = {"content-type": "application/json", "x-api-key": os.environ["ANTHROPIC_API_KEY"]}
    headers["authorization"] = f"Bearer {os.environ['OPENAI_API_KEY']}"
    try:
        with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as reply:
            return reply.status, json.load(reply)
    except urllib.error.HTTPError as error:
        return error.code, json.load(error)


def ask(messages, model="claude-opus-5-6", **more):
    url = f"{os.environ['ANTHROPIC_BASE_URL']}/v1/messages"
    messages = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
    return post(url, model=model, max_tokens=128_000, messages=messages, **more)


def converse(today="2027-01-01"):
    """Like the real programs, it tells the model where and when it is, and its results are never the same twice."""
    messages = [{"role": "user", "content": f"You are in {os.getcwd()} on {today}.\n{brief}"}]
    while True:
        content = ask(messages, tools=[{"name": "Bash", "input_schema": {"type": "object"}}])[1]["content"]
        emit(type="assistant", message={"content": content})
        results = [
            {
                "type": "tool_result",
                "tool_use_id": use["id"],
                "content": f"{shell(use['input']['command'])}\nat {time.time_ns()}",
            }
            for use in content
            if use["type"] == "tool_use"
        ]
        if not results:
            return succeed()
        emit(type="user", message={"content": results})
        messages += [{"role": "assistant", "content": content}, {"role": "user", "content": results}]


def codex_config():
    return tomllib.loads((Path.home() / ".codex/config.toml").read_text())


def succeed():
    emit(type="result", subtype="success", is_error=False, result="Done.")


if "--version" in sys.argv:
    print("9.9.9 (fake)")
    sys.exit()
brief = sys.stdin.read()
if "--append-system-prompt-file" in sys.argv:
    brief = Path(sys.argv[sys.argv.index("--append-system-prompt-file") + 1]).read_text() + brief
