import os
import stat

import pytest


def test_nothing_outside_can_be_created_changed_or_removed(box, plant, tmp_path):
    file, other = str(plant("view/a")), str(plant("view/b"))
    view = tmp_path / "view"
    box.refuses(
        {
            "append": f"open({file!r}, 'a')",
            "create": f"open('{view}/new', 'w')",
            "create beside": f"open('{tmp_path}/new', 'w')",
            "mkdir": f"os.mkdir('{view}/folder')",
            "symlink": f"os.symlink('a', '{view}/link')",
            "truncate": f"os.truncate({file!r}, 0)",
            "truncate on opening": f"os.open({file!r}, os.O_RDONLY | os.O_TRUNC)",
            "reopen": f"open('/proc/self/fd/%d' % os.open({file!r}, os.O_RDONLY), 'w')",
            "hard link": f"os.link({file!r}, 'mine')",
            "move": f"os.rename({other!r}, 'moved')",
            "remove": f"os.remove({file!r})",
        },
        read=(view,),
    )


@pytest.mark.parametrize("readable", [True, False])
def test_attributes_outside_cannot_be_changed(box, plant, readable):
    path = plant("scratch-2/a")  # Its name begins like the writable folder's.
    (box.scratch / "link").symlink_to(path)
    targets = [repr(str(path)), "'link'", "'../scratch-2/a'", f"os.open({str(path)!r}, os.O_RDONLY)"]
    changes = ["os.chmod({}, 0o600)", "os.chown({}, -1, os.getgid())", "os.utime({}, (1, 1))"]
    attempts = [change.format(target) for change in changes for target in targets]
    attempts.append(
        "checked(libc.syscall(280 if os.uname().machine == 'x86_64' else 88, -100, b'link', 0, 0))"
    )
    box.refuses({attempt: attempt for attempt in attempts}, read=(path.parent,) * readable)


@pytest.mark.parametrize(
    "attempt",
    [
        "os.setxattr(path, 'user.note', b'x')",
        "checked(libc.syscall(452, -100, path.encode(), 0o600, 0))",
        "fd = os.open(path, 0); fcntl.ioctl(fd, 0x40086602, fcntl.ioctl(fd, 0x80086601, bytes(8)))",
        "fcntl.fcntl(os.open(path, 0), fcntl.F_SETLEASE, fcntl.F_RDLCK)",
    ],
    ids=["xattr", "fchmodat2", "flags", "lease"],
)
def test_rarer_ways_to_touch_a_file_are_closed(box, control, plant, attempt):
    path = plant("view/a")
    attempts = {"attempt": f"path = {str(path)!r}; {attempt}"}
    if not control.succeeding(attempts):
        pytest.skip("needs a kernel and a file system that offer this call outside the sandbox")
    assert not box.succeeding(attempts, read=(path,))


@pytest.mark.skipif(
    os.geteuid() != 0, reason="run as root, who alone owns the devices that every sandbox has open"
)
def test_root_cannot_change_a_file_through_its_standard_input(box, plant):
    with plant("device").open() as file:
        box.refuses({"chmod": "os.fchmod(0, 0o600)"}, stdin=file)


def test_a_read_only_folder_can_be_copied_with_its_modes_and_times(box, plant):
    script = plant("view/deep/run.sh", "echo ran")
    script.chmod(0o750)
    os.utime(script, (1000, 1000))
    (script.parent / "link").symlink_to("run.sh")
    view = (script.parents[1],)
    box.shell(
        "cp -r ../view plain; cp -a ../view kept; mkdir tar; tar -cC ../view . | tar -xC tar", read=view
    )
    copy = "import shutil; shutil.copytree('../view', 'tree', True); shutil.copy('../view/deep/run.sh', '.')"
    box.python(copy, read=view)
    assert box.shell("./run.sh; plain/deep/link") == "ran\nran\n"
    for name in ("kept", "tar", "tree"):
        copied = (box.scratch / name / "deep/run.sh").stat()
        assert (stat.S_IMODE(copied.st_mode), copied.st_mtime) == (0o750, 1000)


def test_ordinary_work_in_a_writable_folder_succeeds(box):
    box.shell(
        "mkdir a b; echo 'echo ran' > a/x; chmod +x a/x; ln a/x b/y; touch b/y; mktemp; echo >/dev/null"
    )
    box.python("import os; os.rename('a/x', 'b/x'); os.truncate('b/x', 6); os.rmdir('a')")
    assert box.shell("b/y") == "r\n"


def test_a_bad_request_fails_without_harming_the_keeper(box):
    attempts = {
        "missing": "os.chmod('missing', 0o600)",
        "wild pointer": "checked(libc.chmod(ctypes.c_long(-8), 0))",
        "unmapped": "checked(libc.chmod(ctypes.c_long(8), 0))",
        "closed": "os.fchmod(99, 0o600)",
        "long": "os.chmod('a' * 9000, 0o600)",
        "fine": "os.chmod('.', 0o700)",
    }
    assert box.succeeding(attempts) == {"fine"}
