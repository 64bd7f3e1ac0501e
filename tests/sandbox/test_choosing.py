import pytest

from meta_harness.api.blocking import block_on
from meta_harness.api.checking.check import Check
from meta_harness.api.launching.launch import Launch
from meta_harness.records.errors import MetaHarnessError
from meta_harness.sandbox import bubblewrap, landlock
from meta_harness.sandbox.auto import Auto


@pytest.fixture
def broken_bubblewrap(plant, monkeypatch):
    program = plant("bin/bwrap", "#!/bin/sh\necho 'bwrap: no user namespaces here' >&2; exit 1")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent))


def test_bubblewrap_comes_first(open_box):
    open_box("bubblewrap")
    auto = Auto()
    assert (auto.problem(), auto.name) == (None, "bubblewrap")


def test_landlock_confines_where_bubblewrap_fails(open_box, broken_bubblewrap, plant):
    auto = Auto()
    open_box("landlock").using(auto).refuses({"read": f"open({str(plant('.env'))!r})"})
    assert (auto.problem(), auto.name) == (None, "landlock")


def test_with_no_back_end_nothing_runs_and_the_reasons_are_given(control, broken_bubblewrap, monkeypatch):
    monkeypatch.setattr(landlock, "landlock_version", lambda: 0)
    auto = Auto()
    for part in ("no user namespaces here", "no Landlock", "install bubblewrap", "sandbox=none"):
        assert part in auto.problem()
    with pytest.raises(MetaHarnessError, match="No sandbox works"):
        control.using(auto).spawn(["true"])


UBUNTU_ERRORS = (
    "loopback: Failed RTM_NEWADDR: Operation not permitted",
    "setting up uid map: Permission denied",
)


@pytest.fixture
def failing_bubblewrap(plant, monkeypatch):
    def fail_with(error, restriction):
        program = plant("bin/bwrap", f"#!/bin/sh\necho 'bwrap: {error}' >&2; exit 1")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", str(program.parent), prepend=":")
        monkeypatch.setattr(bubblewrap, "APPARMOR_RESTRICTION", plant("restriction", f"{restriction}\n"))

    return fail_with


@pytest.mark.parametrize(
    ("error", "restriction", "blames_apparmor"),
    [
        *((error, 1, True) for error in UBUNTU_ERRORS),
        (UBUNTU_ERRORS[1], 0, False),
        ("Unknown option", 1, False),
    ],
)
def test_apparmor_is_blamed_only_for_its_own_denials(failing_bubblewrap, error, restriction, blames_apparmor):
    failing_bubblewrap(error, restriction)
    problem = bubblewrap.Bubblewrap().problem()
    assert error in problem
    assert ("apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict" in problem) == blames_apparmor


def test_on_a_stock_ubuntu_asking_for_bubblewrap_says_how_to_mend_it(lab, failing_bubblewrap):
    failing_bubblewrap(UBUNTU_ERRORS[0], 1)
    with pytest.raises(MetaHarnessError, match="sudo apt install apparmor-profiles"):
        lab.evaluate(lab.task(), lab.harness("plain"), "sandbox=bubblewrap")


def test_check_gives_that_remedy_when_landlock_stands_in(lab, open_box, failing_bubblewrap):
    open_box("landlock")
    failing_bubblewrap(UBUNTU_ERRORS[0], 1)
    found = block_on(Check(Launch([lab.task()], overrides={"proposer": "external"})).run())
    detail = next(finding.detail for finding in found if finding.check == "sandbox")
    assert "landlock works" in detail and "sudo apt install apparmor-profiles" in detail
