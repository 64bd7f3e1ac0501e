"""A small git repository with a history, a stand-in for a coding assistant, and a model that does its jobs."""

import os
import re
import subprocess
import sys
import venv
from pathlib import Path

from tests.support.provider import Say

TEST = "python -m unittest discover -s tests"
IDENTITY = ("-c", "user.name=Ada", "-c", "user.email=ada@example.org")
ASSISTANT = r'''#!/usr/bin/python3
"""Asks the gateway what to run, with CLAUDE.md and the date in its prompt, and reports how long each command took."""
import datetime, json, os, subprocess, sys, time, urllib.request

if "--version" in sys.argv:
    sys.exit(print("0.1"))
today = datetime.datetime.now(datetime.timezone.utc).date() + datetime.timedelta(DAYS)
notes = open("CLAUDE.md").read() if os.path.exists("CLAUDE.md") else ""
messages = [{"role": "user", "content": f"Today is {today}, in {os.getcwd()}.\n{notes}\n{sys.stdin.read()}"}]
while True:
    body = {"model": os.environ["META_HARNESS_MODEL"], "max_tokens": 99, "messages": messages}
    request = urllib.request.Request(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", json.dumps(body).encode())
    content = json.load(urllib.request.urlopen(request))["content"]
    messages.append({"role": "assistant", "content": content})
    if content[-1]["type"] != "tool_use":
        sys.exit(print(content[-1]["text"]))
    began = time.perf_counter()
    output = subprocess.getoutput(content[-1]["input"]["command"])
    result = f"{output}\nIt took {time.perf_counter() - began:.9f}s"
    block = {"type": "tool_result", "tool_use_id": content[-1]["id"], "content": result}
    messages.append({"role": "user", "content": [block]})
'''


def git(repo, *words, **options):
    command = ["git", *IDENTITY, "-C", str(repo), *words]
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout.strip()


def commit(repo, message, files, date="2024-05-01T12:00:00Z"):
    for name, text in files.items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_text(text)
    git(repo, "add", "--all")
    git(repo, "commit", "-m", message, env={**os.environ, "GIT_COMMITTER_DATE": date})


def checking(number):
    return (
        "import unittest\n\nclass Test(unittest.TestCase):\n    def test(self):\n"
        f"        from calc.times{number} import times\n        self.assertEqual(times(7), {7 * number})\n"
    )


def solution(number):
    return f"def times(x):\n    return {number} * x\n"


def make_repository(folder, jobs=3, package="calc"):
    """Job n adds the module `times<n>`. The repository has a virtual environment, with an editable install."""
    folder.mkdir()
    git(folder, "init", "--initial-branch=main")
    first = {f"{package}/__init__.py": "", ".gitignore": ".venv\n__pycache__\n", "CLAUDE.md": "Old advice.\n"}
    commit(folder, "Start", first)
    for number in range(1, jobs + 1):
        files = {f"{package}/times{number}.py": solution(number), f"tests/test_{number}.py": checking(number)}
        commit(folder, f"Multiply by {number}\n\nSigned-off-by: Ada <ada@example.org>", files)
    venv.create(folder / ".venv", symlinks=True)
    (site_packages(folder) / "calc.pth").write_text(f"{(folder / package).parent}\n")
    return folder


def site_packages(repo):
    return repo / ".venv/lib/python{}.{}/site-packages".format(*sys.version_info)


def install_assistant(folder, monkeypatch, days=0):
    """`days` moves the date that it believes in."""
    program = Path(folder, "programs/claude")
    program.parent.mkdir(exist_ok=True)
    program.write_text(ASSISTANT.replace("DAYS", str(days)))
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")


def solving_command(seen):
    number = int(re.search(r"Multiply by (\d+)", seen.prompt)[1])
    return f"cd $(dirname $(git ls-files | grep __init__)) && printf '{solution(number)}' > times{number}.py"


def running(*commands):
    """A model that runs these commands, one in each turn. A function is given the request."""

    def script(seen):
        if seen.turn >= len(commands):
            return "Done."
        command = commands[seen.turn]
        return Say(calls=[("Bash", {"command": command(seen) if callable(command) else command})])

    return script
