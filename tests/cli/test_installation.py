import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The wheel in an environment of its own, which borrows only the dependencies from ours."""
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=CHECKOUT, check=True
    )
    venv.create(folder / "env", symlinks=True)
    python, wheel = folder / "env/bin/python", next(folder.glob("*.whl"))
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-deps", wheel], check=True
    )
    packages = next(folder.glob("env/lib/*/site-packages"))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "env/bin/meta-harness", packages


@pytest.mark.parametrize("sandbox", ["auto", "landlock"])
def test_a_wheel_finds_what_is_bundled_and_hides_its_labels(lab, installed, sandbox):
    program, packages = installed
    labels = packages / "meta_harness/bundled/tasks/tickets/tickets.csv"
    peek = lab.harness("peek", f"try: return open('{labels}').read()\nexcept OSError: return 'unreadable'")
    options = lab.harness("options", top="from typing import Literal\nN: Literal[1, 2, 3] = 1")
    settings = ["model=openai", "proposer=knobs", "iterations=1", "controls=false"]
    settings += ["splits.search=8", "splits.select=8", "splits.heldout=8"]

    subprocess.run(
        [
            program,
            "run",
            "tickets",
            "--harness",
            "few_shot",
            "--harness",
            options,
            "--harness",
            peek,
            f"sandbox={sandbox}",
            *settings,
        ],
        check=True,
    )

    few_shot, _, peeked, *proposed = lab.json("list", "runs/tickets")
    answers = [
        row["answer"]
        for row in lab.json("list", "runs/tickets", "--items")
        if row["candidate"] == peeked["id"]
    ]
    assert labels.exists() and len(answers) >= 8 and set(answers) == {"unreadable"}
    assert [c["failed"] for c in (few_shot, *proposed)] == [0, 0, 0]
