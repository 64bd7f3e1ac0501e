"""`track=mlflow`. MLflow's own variables say where the store is."""

import os
import time
from collections.abc import Sequence

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag

from meta_harness.tracking.base import PROJECT, STEP, CandidateFigures, Tracker, Values

SWEEP_TAG = "meta_harness.sweep"


class MlflowTracker(Tracker):
    def __init__(self, sweep_id: str, name: str, settings: Values) -> None:
        self._client = MlflowClient()
        experiment = os.environ.get("MLFLOW_EXPERIMENT_NAME") or PROJECT
        run = self._run_of(sweep_id, name, experiment)
        self._id = run.info.run_id
        self.place = f"the run {self._id} of the MLflow experiment {experiment}"
        self.next_number = int(run.data.metrics.get(STEP, -1)) + 1
        self._client.update_run(self._id, status="RUNNING")
        # MLflow never changes a parameter, so a setting that a resume has changed becomes a tag.
        known, texts = run.data.params, {key: str(value) for key, value in settings.items()}
        new = [Param(key, text) for key, text in texts.items() if key not in known]
        changed = [RunTag(f"now.{key}", text) for key, text in texts.items() if known.get(key, text) != text]
        self._client.log_batch(self._id, params=new, tags=changed)

    def _run_of(self, sweep_id: str, name: str, experiment: str) -> Run:
        found = self._client.get_experiment_by_name(experiment)
        experiment_id = found.experiment_id if found else self._client.create_experiment(experiment)
        if runs := self._client.search_runs([experiment_id], f"tags.`{SWEEP_TAG}` = '{sweep_id}'"):
            return runs[0]
        return self._client.create_run(experiment_id, tags={SWEEP_TAG: sweep_id}, run_name=name)

    def add(self, candidates: Sequence[CandidateFigures]) -> None:
        metrics = [
            Metric(key, value, _milliseconds(), number)
            for number, figures in candidates
            for key, value in {**figures, STEP: number}.items()
        ]
        self._client.log_batch(self._id, metrics=metrics)

    def summarize(self, summary: Values) -> None:
        texts = {key: str(value) for key, value in summary.items() if isinstance(value, str | bool)}
        known = self._client.get_run(self._id).data.metrics
        numbers = {key: float(value) for key, value in summary.items() if key not in texts}
        self._client.log_batch(
            self._id,
            metrics=[Metric(key, n, _milliseconds(), 0) for key, n in numbers.items() if known.get(key) != n],
            tags=[RunTag(key, text) for key, text in texts.items()],
        )

    def close(self, *, is_finished: bool) -> None:
        self._client.set_terminated(self._id, "FINISHED" if is_finished else "KILLED")


def _milliseconds() -> int:
    return int(1000 * time.time())
