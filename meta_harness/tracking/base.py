"""The `Tracker` type, and the trackers that there are."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

PROJECT = "meta-harness"
"""The experiment or the project, unless the tracker's own variable names another."""
STEP = "candidate"
"""The name of the figure that charts go by: a candidate's number."""
Values = Mapping[str, str | float | bool]


class CandidateFigures(NamedTuple):
    number: int
    figures: Mapping[str, float]


class TrackerEntry(NamedTuple):
    library: str
    implementation: str
    environment: Mapping[str, str]
    """Defaults for the library's variables. They turn its usage reports off, and keep its retries short."""


TRACKERS = {
    "mlflow": TrackerEntry(
        "mlflow",
        "meta_harness.tracking.mlflow:MlflowTracker",
        {
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
            "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
        },
    ),
    "wandb": TrackerEntry(
        "wandb", "meta_harness.tracking.wandb:WandbTracker", {"WANDB_ERROR_REPORTING": "false"}
    ),
}


class Tracker(ABC):
    """The one run that stands for a sweep."""

    place: str
    """Where the user finds the run."""
    next_number: int
    """The run already has the candidates before this one."""

    @abstractmethod
    def __init__(self, sweep_id: str, name: str, settings: Values) -> None:
        """Continue the sweep's run, or begin it."""

    @abstractmethod
    def add(self, candidates: Sequence[CandidateFigures]) -> None: ...

    @abstractmethod
    def summarize(self, summary: Values) -> None:
        """Replace the figures that describe the whole sweep."""

    @abstractmethod
    def close(self, *, is_finished: bool) -> None: ...
