"""Gives the files of a task that is made from commits."""

import shlex
from collections.abc import Sequence

import yaml

from meta_harness.archive.files import under
from meta_harness.records.base import Files
from meta_harness.records.repository import TREES_FILE, RepositorySettings
from meta_harness.tasks.repository.commits import Change
from meta_harness.tasks.repository.tooling import PLACEHOLDER

DESCRIPTION = (
    "Make the change that the following commit message describes, in the repository in the working folder."
)
AGENT_SECONDS, VERIFIER_SECONDS = 1800, 600

_TASK_TOML = """\
[agent]
timeout_sec = {agent_seconds}

[verifier]
timeout_sec = {verifier_seconds}

# Commit {change.id}. These are its parent's tree and its own, in {trees}.
[commit]
before = "{change.before}"
after = "{change.after}"
date = "{change.date}"
"""
_TEST_SH = """\
#!/bin/bash
# By now the commit's own tests have been put in place.
if (
{command}
); then reward=1; else reward=0; fi
echo $reward > /logs/verifier/reward.txt
"""


def item_files(change: Change, command: str) -> Files:
    texts = {
        "instruction.md": f"{change.message}\n",
        "task.toml": _TASK_TOML.format(
            change=change, trees=TREES_FILE, agent_seconds=AGENT_SECONDS, verifier_seconds=VERIFIER_SECONDS
        ),
        "tests/test.sh": _TEST_SH.format(command=command.replace(PLACEHOLDER, shlex.join(change.test_files))),
    }
    return {name: text.encode(errors="surrogateescape") for name, text in texts.items()}


def task_files(
    name: str,
    description: str,
    settings: RepositorySettings,
    harness: str,
    changes: Sequence[Change],
    command: str,
) -> dict[str, bytes]:
    definition = {
        "name": name,
        "description": description,
        "terminal": "items",
        "harnesses": [harness],
        "repository": settings.model_dump(mode="json", exclude_defaults=True),
    }
    files = {"task.yaml": yaml.safe_dump(definition, sort_keys=False, allow_unicode=True).encode()}
    for number, change in enumerate(changes, 1):
        files |= under(f"items/{number:04}-{change.id[:10]}", item_files(change, command))
    return files
