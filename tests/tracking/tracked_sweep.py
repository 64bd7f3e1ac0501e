"""Runs a sweep and a resume with a real tracker, and prints what the tracker holds. It needs a network of its own."""

import gc
import json
import os
import sys
from pathlib import Path

from meta_harness import Sweep
from tests.support.lab import asking, drafting, harness_source, temporary_lab, with_proposer


def read_mlflow():
    from mlflow import MlflowClient

    client = MlflowClient()
    runs = client.search_runs([client.get_experiment_by_name("meta-harness").experiment_id])
    return [
        {
            "id": run.info.run_id,
            "values": run.data.params | run.data.metrics | run.data.tags | {"status": run.info.status},
            "scores": [[m.step, m.value] for m in client.get_metric_history(run.info.run_id, "score")],
        }
        for run in runs
    ]


def read_wandb():
    """An offline run is a log of protocol buffers, in blocks of 32 kB, each with a header of seven bytes."""
    from wandb.proto.wandb_internal_pb2 import Record

    runs = []
    for file in sorted(Path("wandb").glob("offline-run-*/*.wandb")):
        content, place, run = file.read_bytes(), 7, {"values": {}, "scores": []}
        assert len(content) < 32_768
        while place < len(content):
            end = place + 7 + int.from_bytes(content[place + 4 : place + 6], "little")
            record, place = Record.FromString(content[place + 7 : end]), end
            run["id"] = record.run.run_id or run.get("id")
            run["values"] |= values_in([*record.config.update, *record.summary.update])
            if "score" in (row := values_in(record.history.item)):
                run["scores"].append([row["candidate"], row["score"]])
        runs.append(run)
    return runs


def values_in(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def main(kind):
    with temporary_lab() as lab:
        store = f"sqlite:///{lab.folder}/store.db"
        os.environ.update(WANDB_MODE="offline", WANDB_API_KEY="unused", MLFLOW_DISABLE_TELEMETRY="true")
        drafts = drafting(lambda n: {"object-6000": harness_source(asking("carefully " * n))})
        lab.provider.script = with_proposer(drafts)
        words = [
            lab.task(),
            "--harness",
            lab.harness("relay"),
            "--out",
            "sweep",
            "controls=false",
            "proposals=1",
        ]
        # Nothing listens there, so MLflow is down during the first command.
        os.environ["MLFLOW_TRACKING_URI"] = "http://127.0.0.1:9"
        said = [
            lab.cli(
                "run", *words, f"track={kind}", "iterations=0", f"model.base_url={lab.provider.url}"
            ).stderr
        ]
        os.environ["MLFLOW_TRACKING_URI"] = store
        said += [lab.cli("resume", "sweep", f"iterations={n}").stderr for n in (1, 2)]
        files = [path for path in [Path("store.db"), *Path("wandb").rglob("*")] if path.is_file()]
        stored = b"".join(path.read_bytes() for path in files)
        found = {
            "said": said,
            "runs": {"mlflow": read_mlflow, "wandb": read_wandb}[kind](),
            "leaked": [
                text for text in ("What colour", "object-6000", lab.provider.url) if text.encode() in stored
            ],
            "result": Sweep("sweep").result.model_dump(),
        }
    print(json.dumps(found))


if __name__ == "__main__":
    gc.set_threshold(50_000)  # The default spends much of each import collecting.
    main(sys.argv[1])
    gc.freeze()  # Or Python would collect once more as it exits.
