"""The plug-in in the real Claude Code and Gemini CLI. CONTRIBUTING.md says how to run these."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.lab import asking, harness_source, knows_when_told
from tests.support.provider import Say

ROOT = Path(__file__).parents[2]
PROGRAMS = os.environ.get("META_HARNESS_PLUGIN_PATH")
pytestmark = pytest.mark.skipif(
    not PROGRAMS, reason="see CONTRIBUTING.md to try the plug-in in the real assistants"
)
GEMINI_SETTINGS = {
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
}
DRAFT = {"name": "careful", "files": [{"path": "harness.py", "content": harness_source(asking("carefully"))}]}
STEPS = [
    ("list_sweeps", {}),
    ("open_sweep", {"folder": "runs/asked"}),
    ("ask", {}),
    ("tell", {"harnesses": [DRAFT]}),
]


@pytest.fixture
def shell(lab, monkeypatch):
    """Runs a command in the project of a new user, who has a clone whose packages are installed."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "use scripts/with-loopback-only"
    home, clone = lab.folder / "home", lab.folder / "clone"
    for name in ("XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    for name in ("plugin", ".claude-plugin", "scripts"):
        shutil.copytree(ROOT / name, clone / name)
    files = {
        home / ".gemini/settings.json": json.dumps(GEMINI_SETTINGS),
        home / ".gemini/trustedFolders.json": json.dumps({str(lab.folder): "TRUST_FOLDER"}),
        clone / "scripts/install": "#!/bin/sh\n",
        clone
        / ".venv/bin/meta-harness": f'#!/bin/sh\nPYTHONPATH="{ROOT}" exec "{sys.executable}" -m meta_harness "$@"',
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
    env = {
        "HOME": str(home),
        "PATH": f"{PROGRAMS}:{os.defpath}",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    env |= {"ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": lab.provider.url, "GEMINI_API_KEY": "dummy"}

    def run(*words):
        ended = subprocess.run(words, env=env, input="", capture_output=True, text=True, timeout=120)
        assert ended.returncode == 0, ended.stdout + ended.stderr
        return ended.stdout + ended.stderr

    return run


def waiting_sweep(lab):
    settings = "proposer=external", "model=openai", f"model.base_url={lab.provider.url}/v1"
    return lab.optimize(lab.task(), lab.harness("plain"), *settings, out="runs/asked")


def test_claude_code_loads_the_skill_and_proposes(lab, shell):
    sweep, prefix = waiting_sweep(lab), "mcp__plugin_meta-harness_meta-harness"
    calls = [("Skill", {"skill": "meta-harness:improve-harness"})]
    calls += [(f"{prefix}__{name}", arguments) for name, arguments in STEPS]

    def script(seen):
        if "messages" not in seen.path:
            return knows_when_told(seen)
        return Say(calls=[calls[seen.turn]]) if seen.body.get("tools") and seen.turn < len(calls) else "Done."

    lab.provider.script = script
    for _ in range(2):
        shell("clone/scripts/install-plugin", "claude")
    assert "Validation passed" in shell("claude", "plugin", "validate", "clone/plugin")
    shell(
        "claude",
        "-p",
        "Improve the harness.",
        "--permission-mode",
        "dontAsk",
        "--allowedTools",
        f"Skill,{prefix}",
    )

    assert "Never open, search or print" in json.dumps([seen.body for seen in lab.provider.seen])
    assert sweep.candidates.score.tolist() == [pytest.approx(1 / 3), 1]


def test_gemini_cli_loads_the_skill_and_proposes(lab, shell):
    sweep = waiting_sweep(lab)
    calls = [("activate_skill", {"name": "improve-harness"})]
    calls += [(f"mcp_meta-harness_{name}", arguments) for name, arguments in STEPS]
    parts = [
        *({"functionCall": {"name": name, "args": arguments}} for name, arguments in calls),
        {"text": "Done."},
    ]
    replies = [
        {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
        for part in parts
    ]
    lines = [json.dumps({"method": "generateContentStream", "response": [reply]}) for reply in replies]
    (lab.folder / "replies.jsonl").write_text("\n".join(lines))

    for _ in range(2):
        shell("clone/scripts/install-plugin", "gemini", "--consent")
    assert "improve-harness" in shell("gemini", "skills", "list")
    assert "Connected" in shell("gemini", "mcp", "list")
    said = shell(
        "gemini", "-m", "gemini-2.5-flash", "--yolo", "--fake-responses", "replies.jsonl", "-p", "Improve it."
    )

    assert sweep.candidates.score.tolist() == [pytest.approx(1 / 3), 1], said
