"""Opt-in, on real Ray: scripts/with-loopback-only pytest tests/workers/cluster/test_ray.py"""

import pytest

import meta_harness
from tests.support import cluster as on
from tests.support.lab import events, knows_when_told
from tests.support.ray_cluster import RayCluster, sealed

pytestmark = pytest.mark.skipif(not sealed(), reason="Ray starts only under scripts/with-loopback-only")


def test_scores_equal_the_local_ones_also_when_a_node_is_killed(lab, monkeypatch):
    command = ("evaluate", lab.task(search=16), "--harness", on.learner(lab), "--out")
    lab.cli(*command, "local")
    calls = len(lab.provider.seen)
    with RayCluster(lab.folder) as cluster:
        monkeypatch.setenv("RAY_ADDRESS", cluster.address)
        assert lab.json(*command, "spread", "executor=ray")[0]["status"] == "scored"
        assert on.nodes_used(cluster, "spread") == {"head", "second"}
        assert on.outcome("spread") == on.outcome("local")
        assert not on.leftovers(cluster)

        def script(seen):
            if on.nodes_used(cluster, "broken") == {"head", "second"}:
                cluster.kill("second")
            return knows_when_told(seen)

        lab.provider.script, lab.provider.seen, lab.provider.latency = script, [], 0.2
        assert "was lost" in lab.cli(*command, "broken", "executor=ray").stderr
        starts = [event["item"] for event in events(on.trace_of("broken"), "start")]
        assert len(starts) > len(set(starts))
        assert on.outcome("broken") == on.outcome("local")
        assert len(lab.provider.seen) == calls
        assert not cluster.usage_reports.seen
    assert lab.json("reproduce", "broken")["reproduced"]


def test_a_killed_host_leaves_no_worker_and_resumes_on_another_cluster(lab, monkeypatch):
    command = ("evaluate", lab.task(), "--harness", on.learner(lab), "--out")
    lab.cli(*command, "local")
    lab.provider.script, lab.provider.seen = on.holding("carefully"), []
    with RayCluster(lab.folder) as first:
        monkeypatch.setenv("RAY_ADDRESS", first.address)
        host = lab.start(*command, "s", "executor=ray")
        on.wait_until(lambda: sum("carefully" in seen.last for seen in lab.provider.seen) == 8)
        assert on.leftovers(first)
        host.kill()
        host.communicate()
        on.wait_until(lambda: not on.leftovers(first))
    lab.provider.script = knows_when_told
    assert "cannot be joined" in lab.cli("resume", "s", "executor=ray", status=1).stderr
    with RayCluster(lab.folder) as second:
        monkeypatch.setenv("RAY_ADDRESS", second.address)
        lab.cli("resume", "s", "executor=ray")
    assert on.outcome("s") == on.outcome("local")


def test_nodes_that_lack_the_optimizer_are_refused(lab, monkeypatch):
    with RayCluster(unshared=meta_harness.__path__[0]) as cluster:
        monkeypatch.setenv("RAY_ADDRESS", cluster.address)
        stderr = lab.cli("evaluate", lab.task(), "executor=ray", status=1).stderr
    assert "the optimizer does not start there" in stderr and "No module named" in stderr
