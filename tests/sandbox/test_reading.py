import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

import meta_harness
from meta_harness.records.errors import InputError
from meta_harness.sandbox.base import Grants
from meta_harness.sandbox.layout import Layout

PACKAGE = Path(meta_harness.__file__).parent


def reads(*paths):
    return {str(path): f"open({str(path)!r}, 'rb').read()" for path in paths}


def test_only_granted_files_can_be_read(box, plant):
    granted = (plant("view/trace.jsonl").parent, plant("sweep/sweep.json"))
    assert box.shell("cat ../view/trace.jsonl ../sweep/sweep.json", read=granted) == "secretsecret"
    secret = plant("sweep/private/rows.jsonl")
    (box.scratch / "link").symlink_to(secret)
    attempts = reads(secret, plant(".env"), "link", "../view/../.env", f"/proc/self/root{secret}")
    attempts["list"] = f"os.listdir({str(secret.parent)!r})"
    attempts["hard link"] = f"os.link({str(secret)!r}, 'mine')"
    box.refuses(attempts, read=granted)


def test_the_innermost_grant_decides(box, plant, tmp_path):
    seen = reads(plant("task/tools.py"), plant("task/sweep/traces/a"))
    unseen = reads(plant("task/rows.csv"), plant("task/sweep/private/a"))
    out = plant("task/sweep/traces/out/a")
    task = tmp_path / "task"
    grants = {
        "read": (task, task / "sweep/traces"),
        "hide": (tmp_path, task / "rows.csv", task / "sweep", task / "not there"),
        "write": (box.scratch, out.parent),
    }
    seen["write"] = f"open({str(out)!r}, 'w')"
    assert box.succeeding(seen, **grants) == set(seen)
    box.refuses(unseen, **grants)


def test_grants_may_go_through_links_and_have_odd_names(box, plant, tmp_path):
    real = plant("real/--café (1)/rows\n.csv").parent
    (tmp_path / "first").symlink_to("real")
    (tmp_path / "second").symlink_to(tmp_path / "first")
    alias = tmp_path / "second" / real.name
    assert (
        box.shell(f"cat '{alias}'/rows* rows*", read=(alias, tmp_path / "missing"), cwd=alias) == "secret" * 2
    )


def test_hiding_inside_a_writable_folder_is_refused(box, plant):
    with pytest.raises(InputError, match="must stay hidden"):
        box.spawn(["true"], hide=(plant("scratch/rows.csv"),))


def test_the_optimizer_is_unreadable_except_for_a_granted_part(box):
    part = {"read": (PACKAGE / "runtime",), "hide": (PACKAGE.parent,)}
    assert box.succeeding(reads(PACKAGE / "runtime/confine.py"), **part)
    box.refuses(reads(PACKAGE / "__init__.py", __file__), read=part["read"])


def test_places_that_hold_secrets_are_not_granted(tmp_path):
    layout = Layout(Grants(cwd=tmp_path))
    places = [
        "/etc/shadow",
        "/etc/pip.conf",
        "/etc/ssh",
        "/usr/src/app",
        "/run/secrets",
        "~/.ssh",
        "~/.cache",
    ]
    assert {layout.access(Path(place).expanduser()) for place in places} == {"hide"}


def test_the_hosts_environment_stays_out(any_box, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "made-up")
    seen = dict(line.split("=", 1) for line in any_box.run(["env"], env={"SEED": "1"}).splitlines())
    assert set(seen) - {"PWD"} <= {"PATH", "LANG", "HOME", "TMPDIR", "SEED", "JOBLIB_MULTIPROCESSING"}
    assert seen["HOME"] == seen["TMPDIR"] == str(any_box.scratch)
    assert seen["SEED"] == "1"


def test_other_processes_cannot_be_looked_into(box, bystander):
    folders = (f"/proc/{bystander.pid}", f"/proc/self/../{bystander.pid}")
    box.refuses(reads(*(f"{folder}/{name}" for folder in folders for name in ("environ", "cmdline", "maps"))))


def test_a_forked_process_reads_its_own_entries_in_proc(box):
    attempts = {
        "maps": "assert 'python' in open('/proc/self/maps').read()",
        "stat": "assert int(open('/proc/self/stat').read().split()[0]) == os.getpid()",
        "children": "assert open(f'/proc/self/task/{os.getpid()}/children').read() == ''",
    }
    assert box.succeeding(attempts) == set(attempts)


def test_the_shell_and_installed_packages_work_in_a_hidden_project(box):
    fit = "from sklearn.cluster import KMeans; print(len(set(KMeans(2).fit([[1], [2], [9]]).labels_)))"
    script = f"python -c '{fit}' | grep 2 | sort | sed s/2/two/ | awk '{{print $1}}'"
    assert box.shell(script, hide=(PACKAGE.parent, Path(sys.prefix))) == "two\n"


HOST = """
import json, subprocess, sys
from pathlib import Path
import meta_harness
from meta_harness.sandbox import base, bubblewrap, landlock, none
assert meta_harness.__file__.startswith(sys.prefix)
name, scratch, hidden, *paths = sys.argv[1:]
script = 'python -c "import neighbour" && for path; do if cat "$path" >/dev/null; then echo "$path"; fi; done'
grants = base.Grants(cwd=Path(scratch), write=(Path(scratch),), hide=(Path(hidden),))
kinds = {kind.name: kind for kind in (bubblewrap.Bubblewrap, landlock.Landlock, none.NoSandbox)}
runs = [kinds[n]().spawn(["sh", "-c", script, "sh", *paths], grants, stdout=-1) for n in (name, "none")]
print(json.dumps([run.popen.communicate()[0].decode().splitlines() for run in runs]))
"""


def test_a_wheel_install_shows_its_neighbours_but_no_labels_or_keys(box, plant, tmp_path):
    root = tmp_path / "home/project"
    venv.create(root, symlinks=True)
    packages = next(root.glob("lib/*/site-packages"))
    shutil.copytree(PACKAGE, packages / "meta_harness")
    plant(packages / "dependencies.pth", sysconfig.get_path("purelib"))
    neighbour = plant(packages / "neighbour/__init__.py", "")
    secrets = [
        plant(packages / "meta_harness/bundled/tasks/tickets/rows.csv"),
        plant(packages / "neighbour/data/rows.csv"),
        plant(packages / "hub/rows.arrow"),
        plant(root / ".env"),
        plant(root / "bin/activate"),
        plant("home/.cache/huggingface/token"),
    ]
    paths = [str(path) for path in (neighbour, *secrets)]
    host = subprocess.run(
        [root / "bin/python", "-c", HOST, box.sandbox.name, box.scratch, secrets[1].parent, *paths],
        env={"HOME": str(root.parent), "HF_HOME": str(packages / "hub"), "PATH": str(_bwrap_folder())},
        cwd=root,
        capture_output=True,
    )
    assert host.returncode == 0, host.stderr.decode()
    assert json.loads(host.stdout) == [[str(neighbour)], paths]


def _bwrap_folder():
    return Path(shutil.which("bwrap") or "/usr/bin/bwrap").parent
