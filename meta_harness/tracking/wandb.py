"""`track=wandb`. W&B's own variables say whose project it is, and whether it is offline."""

import os
from collections.abc import Sequence

import wandb

from meta_harness.tracking.base import PROJECT, STEP, CandidateFigures, Tracker, Values


class WandbTracker(Tracker):
    def __init__(self, sweep_id: str, name: str, settings: Values) -> None:
        # An offline run cannot learn what an earlier one holds, so it is written again in full, under the same id.
        is_offline = wandb.setup().settings.mode in ("offline", "dryrun")
        self._run = wandb.init(
            project=os.environ.get("WANDB_PROJECT") or PROJECT,
            id=sweep_id,
            name=name,
            resume=None if is_offline else "allow",
            # By default W&B also uploads the console, the command line, the code and the state of git.
            settings=wandb.Settings(
                console="off",
                save_code=False,
                disable_git=True,
                x_disable_meta=True,
                x_disable_stats=True,
                x_save_requirements=False,
                init_timeout=20,
            ),
        )
        self._run.config.update(dict(settings), allow_val_change=True)
        self._run.define_metric("*", step_metric=STEP)
        self.place = self._run.url or f"{os.path.dirname(self._run.dir)}, for `wandb sync`"
        self.next_number = int(self._run.summary.get(STEP, -1)) + 1

    def add(self, candidates: Sequence[CandidateFigures]) -> None:
        for number, figures in candidates:
            self._run.log({**figures, STEP: number})

    def summarize(self, summary: Values) -> None:
        self._run.summary.update(dict(summary))

    def close(self, *, is_finished: bool) -> None:
        self._run.finish(exit_code=0 if is_finished else 1)
