import pytest

from meta_harness.sandbox.mounted import MountedBubblewrap, ReadOnly


@pytest.mark.slow
def test_a_hidden_path_may_lie_inside_another(open_box, plant, tmp_path):
    shown = plant("tools/shown", "shown")
    outer = tmp_path / "tools/hidden"
    inner = [plant(f"tools/hidden/{number}/key") for number in range(20)]
    hide = [outer, *inner, *(key.parent for key in inner)]
    box = open_box("bubblewrap")
    sandbox = MountedBubblewrap({"app": box.scratch}, ReadOnly.in_place([shown.parent], hide))

    assert box.using(sandbox).shell(f"cat {shown}; ls -A {outer}") == "shown"
