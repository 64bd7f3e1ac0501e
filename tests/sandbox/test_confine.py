from pathlib import Path

import pytest

from meta_harness.runtime import confine
from meta_harness.sandbox.keeper.kernel import landlock_version

SOURCE = Path(confine.__file__)
LOAD = f"item = {{}}; exec(open({str(SOURCE)!r}).read(), item)"
CONFINE = f"{LOAD}; item['confine_writes']('items/1')"

pytestmark = pytest.mark.skipif(landlock_version() < 3, reason="needs Landlock from Linux 6.2 or later")


@pytest.fixture
def succeeding(any_box, plant):
    for name in ("items/1/own", "items/2/other", "learn/state"):
        plant(f"scratch/{name}")
    return lambda first, attempts: any_box.succeeding(
        {attempt: f"{first}; {attempt}" for attempt in attempts}, read=(SOURCE,)
    )


def test_an_item_writes_only_in_its_own_folder(succeeding):
    allowed = {
        "os.mkdir('items/1/a'); open('items/1/a/b', 'w'); os.rename('items/1/a/b', 'items/1/b')",
        "open('items/1/own', 'w')",
        "open('learn/state').read()",
        "open(os.devnull, 'w')",
    }
    denied = [
        "open('learn/state', 'a')",
        "os.truncate('learn/state', 0)",
        "os.link('learn/state', 'items/1/link')",
        "os.mkdir('items/3')",
        "os.remove('items/2/other')",
    ]
    assert succeeding(CONFINE, [*allowed, *denied]) == allowed
    assert succeeding(LOAD, denied) == set(denied)


@pytest.mark.skipif(landlock_version() < 6, reason="needs Landlock from Linux 6.12 or later")
def test_an_item_signals_itself_but_not_its_parent(succeeding):
    itself, parent = "os.kill(os.getpid(), signal.SIGCONT)", "os.kill(os.getppid(), signal.SIGCONT)"
    assert succeeding(CONFINE, [itself, parent]) == {itself}
    assert succeeding(LOAD, [parent]) == {parent}


def test_without_landlock_an_item_is_left_alone(succeeding):
    write = "open('learn/state', 'a')"
    assert succeeding(f"{LOAD}; item['_VERSION'] = 0; item['confine_writes']('items/1')", [write]) == {write}
