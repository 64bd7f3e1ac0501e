"""Which torch scripts/install asks for on each kind of machine. The programs that it runs are stand-ins."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PINNED = next(line for line in (ROOT / "constraints.txt").read_text().split() if line.startswith("torch=="))
PIP = """
echo "pip $*" >>"$CALLS"
case "$*" in
  *+cpu) exit $PIP_STATUS ;;
  *--target*) mkdir -p "$4/bin" && cp "$(dirname "$CALLS")/stand-in-uv" "$4/bin/uv" ;;
esac
"""


@pytest.fixture
def install(tmp_path):
    def program(path, body):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / path).chmod(0o755)

    def run(
        extras="local", *, mac=None, processor="arm64", gpu=False, pip_has_cpu=False, uv_works=True, **env
    ):
        (tmp_path / "scripts").mkdir()
        for name in ("scripts/install", "pyproject.toml", "constraints.txt"):
            shutil.copy(ROOT / name, tmp_path / name)
        program(".venv/bin/pip", PIP)
        program("stand-in-uv", f'echo "uv $*" >>"$CALLS"; exit {int(not uv_works)}')
        program("bin/uname", f'[ "$1" = -m ] && echo {processor} || echo {"Darwin" if mac else "Linux"}')
        program("bin/sw_vers", f"echo {mac}")
        program("bin/nvidia-smi", f"exit {int(not gpu)}")
        calls = tmp_path / "calls"
        calls.touch()
        env |= {
            "PATH": f"{tmp_path}/bin:{os.defpath}",
            "CALLS": str(calls),
            "PIP_STATUS": str(int(not pip_has_cpu)),
        }
        ended = subprocess.run(
            [tmp_path / "scripts/install", extras], env=env, capture_output=True, text=True
        )
        assert (ended.returncode == 0) == ("--editable" in calls.read_text()), ended.stderr
        return ended, calls.read_text()

    return run


@pytest.mark.parametrize(
    ("machine", "asks_pip", "asks_uv", "warns"),
    [
        ({}, True, True, False),
        ({"pip_has_cpu": True}, True, False, False),
        ({"uv_works": False}, True, True, True),
        ({"gpu": True}, False, False, True),
        ({"gpu": True, "TORCH_BUILD": "cpu"}, True, True, False),
        ({"extras": "dev"}, False, False, False),
    ],
)
def test_linux_gets_the_cpu_build_or_is_told_the_size(install, machine, asks_pip, asks_uv, warns):
    ended, calls = install(**machine)
    assert ended.returncode == 0
    assert (f"{PINNED}+cpu" in calls, f"--torch-backend cpu {PINNED}" in calls) == (asks_pip, asks_uv)
    assert ("3 GB" in ended.stderr) == warns


def test_who_asks_for_the_cpu_build_never_gets_cuda(install):
    assert install(uv_works=False, TORCH_BUILD="cpu")[0].returncode == 1


@pytest.mark.parametrize(("mac", "torch"), [("15.1", PINNED), ("13.6.1", "torch==2.10.0")])
def test_a_mac_gets_a_torch_that_has_a_build_for_it(install, tmp_path, mac, torch):
    assert "cpu" not in install(mac=mac)[1].replace(str(tmp_path), "")
    assert torch in (tmp_path / ".venv/constraints.txt").read_text().split()


@pytest.mark.parametrize("machine", [{"mac": "11.7"}, {"mac": "15.1", "processor": "x86_64"}])
def test_a_mac_with_no_builds_is_told_before_anything_is_downloaded(install, machine):
    ended, calls = install(**machine)
    assert "Apple silicon and macOS 12" in ended.stderr and not calls
