import pytest

from meta_harness.environments.terminal.task_config import read_task_config
from meta_harness.records.errors import InputError
from meta_harness.tasks.loading import load_task
from tests.support.terminal import terminal_task, typist


@pytest.mark.parametrize(
    ("toml", "needs"),
    [
        ('version = "1.0"\n[metadata]\nx = 1\n[agent]\ntimeout_sec = 5\n[verifier.env]\nA = "b"', ()),
        ('[environment]\nallow_internet = false\ngpus = 0\nworkdir = "/home/user"\nmcp_servers = []', ()),
        ('[environment]\ndocker_image = "some/image"', ("environment.docker_image",)),
        ("[environment]\nallow_internet = true", ("environment.allow_internet",)),
        ('[verifier]\nnetwork_mode = "public"', ("verifier.network_mode",)),
        ("[environment]\ncpus = 2\ngpus = 1", ("environment.cpus", "environment.gpus")),
        ('[environment]\nworkdir = "/app/../usr/src"', ("environment.workdir",)),
        ('[verifier.env]\nKEY = "${KEY}"', ("verifier.env",)),
        ("[environment]\ninvented_later = 1", ("environment.invented_later",)),
    ],
)
def test_whatever_the_local_shell_cannot_provide_is_a_need(toml, needs):
    assert read_task_config({"task.toml": toml.encode()}, "job").needs == needs


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"tests/test.sh": None}, "has no tests/test.sh"),
        ({"task.toml": "[agent"}, "job/task.toml is not valid TOML"),
        ({"task.toml": '[agent]\ntimeout_sec = "long"'}, "wrong kind"),
        ({"task.toml": '[[steps]]\nname = "one"'}, "declares steps"),
        ({"instruction.md": " "}, "'instruction' is empty"),
    ],
)
def test_a_faulty_folder_is_named(lab, files, message):
    with pytest.raises(InputError, match=message):
        load_task(terminal_task(lab, {"job": files}))


def test_a_link_is_not_followed_into_a_sweep(lab):
    task = terminal_task(lab, {"job": {}})
    (task / "items/job/tests/more").symlink_to(task / "task.yaml")
    with pytest.raises(InputError, match="is a link"):
        load_task(task)


def test_data_points_the_bundled_task_at_other_folders_and_canaries_are_dropped(lab):
    task = terminal_task(lab, {"job": {"instruction.md": "<!-- canary 123 -->\n\nDo it.\n"}})
    (item,) = load_task("terminal", data=task / "items").splits["search"]
    assert item.input == "Do it."


def test_tests_and_modes_are_part_of_the_hash(lab):
    task = terminal_task(lab, {"job": {"environment/tool": "true"}})
    hashes = {load_task(task).grading_hash}
    (task / "items/job/environment/tool").chmod(0o755)
    hashes.add(load_task(task).grading_hash)
    (task / "items/job/tests/test.sh").write_text("exit")
    assert len(hashes | {load_task(task).grading_hash}) == 3


def test_a_task_that_needs_an_image_is_refused_before_a_sweep_exists(lab, monkeypatch):
    task = terminal_task(lab, {"plain": {}, "built": {"environment/Dockerfile": "FROM scratch"}})
    harness, out = typist(lab, "idle"), lab.folder / "sweep"
    with pytest.raises(InputError, match=r"1 of the 2 .* built declares environment/Dockerfile\. Choose"):
        lab.evaluate(task, [harness], out=out)
    monkeypatch.setenv("META_HARNESS_HARBOR_PYTHON", str(lab.folder / "no-python"))
    with pytest.raises(InputError, match="Harbor is not installed"):
        lab.evaluate(task, [harness], "harbor.environment=docker", out=out)
    assert not out.exists()
