"""The real MLflow and W&B, in a network that has only loopback."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from meta_harness import InputError
from meta_harness.tracking import base
from meta_harness.tracking.process import require_installed

ISOLATED = Path(__file__).parents[2] / "scripts/with-loopback-only"
SCORES = [[0, pytest.approx(1 / 3)], [1, 1], [2, 1]]


def tracked_sweep(kind):
    if subprocess.run([ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("allow network namespaces, and install iproute2")
    done = subprocess.run(
        [ISOLATED, sys.executable, "-m", "tests.tracking.tracked_sweep", kind], capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def require_settings_and_verdict(found):
    values, result = found["runs"][-1]["values"], found["result"]
    assert (values["verdict"], values["gain"], values["winner/heldout"]) == ("better", result["gain"], 1)
    assert values["spent/proposer/usd"] == result["spent"]["proposer"]["usd"] > 0
    assert (values["proposer.kind"], values["tasks.colours.metric"]) == ("agent", "mean")
    assert found["leaked"] == []


@pytest.mark.slow
def test_mlflow_catches_up_after_an_outage_and_a_resume_continues_its_run():
    found = tracked_sweep("mlflow")

    assert "does not affect the sweep" in found["said"][0] and "`resume` sends the rest" in found["said"][0]
    (run,) = found["runs"]
    assert run["id"] in found["said"][1] and "resume` sends" not in found["said"][1]
    assert run["scores"] == SCORES
    assert [run["values"][key] for key in ("iterations", "now.iterations", "status")] == [
        "1",
        "2",
        "FINISHED",
    ]
    require_settings_and_verdict(found)


@pytest.mark.slow
def test_each_offline_wandb_run_holds_the_whole_sweep_under_one_id():
    found = tracked_sweep("wandb")

    assert len({run["id"] for run in found["runs"]}) == 1
    assert [run["scores"] for run in found["runs"]] == [SCORES[:1], SCORES[:2], SCORES]
    assert found["runs"][-1]["values"]["iterations"] == 2
    require_settings_and_verdict(found)


def test_a_tracker_that_is_not_installed_is_named_with_its_extra(monkeypatch):
    monkeypatch.setitem(base.TRACKERS, "wandb", base.TRACKERS["wandb"]._replace(library="not_installed"))
    with pytest.raises(InputError, match=r"\.\[wandb\]"):
        require_installed("wandb")
