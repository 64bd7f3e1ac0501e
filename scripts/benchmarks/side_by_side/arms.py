"""Runs the arms, each in a sweep of its own, and then their winners on the held-out items."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from meta_harness.api import operations
from meta_harness.api.launching.creating import create
from meta_harness.api.launching.launch import ConfigFile, Launch, load_tasks
from meta_harness.api.wiring import OpenOptions, open_session
from meta_harness.archive.files import write_folder
from meta_harness.archive.proposals import read_proposal
from meta_harness.archive.reader import Archive
from meta_harness.cli.terminal import Terminal
from meta_harness.evaluation.session import run_stage
from meta_harness.records.stage import Stage
from meta_harness.settings.composing import compose
from meta_harness.verdict.controls import STAND_INS
from scripts.benchmarks.side_by_side.gepa_arm import GepaArm

ARMS = ("agent", "reflect", "gepa")
HELDOUT, BLANK = Stage.on("heldout", 1), Stage("blank", "heldout", range(1))
SECONDS_FOR_A_REPLY = 7200


class Experiment:
    """Its folder has a sweep for each arm, each arm's winner in `winners`, and the sweep `heldout`."""

    def __init__(self, folder: Path, config: Path, data: Sequence[Path]) -> None:
        launch = ConfigFile.of_one_sweep(config).apply_to(Launch((), data=data))
        (self._task,) = load_tasks(launch, compose(launch.overrides))
        self._launch = replace(launch, data=())
        self._folder = folder

    async def run_arm(self, name: str, proposer_url: str | None) -> None:
        """An arm's sweep does not hold the held-out items."""
        if (self._folder / "heldout").exists():
            raise SystemExit("The held-out items have been opened, so no arm may run again.")
        proposer = {"proposer": "reflect" if name == "gepa" else name}
        if proposer_url:
            proposer |= {
                "proposer.model.base_url": proposer_url,
                "proposer.model.timeout": SECONDS_FOR_A_REPLY,
            }
        task = replace(self._task, splits={**self._task.splits, "heldout": ()})
        root = self._sweep(name, tasks=[task], overrides={**self._launch.overrides, **proposer})
        options = OpenOptions({}, Terminal())
        if name == "gepa":
            async with open_session(root, options) as session:
                winner = await GepaArm(session).winner()
        else:
            result = await operations.run_to_end(root, options)
            archive = Archive(root)
            winner = archive.harness(archive.find(result.winner))
        write_folder(self._folder / "winners" / name, winner)

    async def open_heldout(self) -> None:
        """Score the starting harness and each winner on the held-out items, and the winners with blank replies."""
        winners = [self._folder / "winners" / name for name in ARMS]
        if missing := [folder.name for folder in winners if not folder.exists()]:
            raise SystemExit(f"These arms have not ended: {', '.join(missing)}.")
        harnesses = [*self._launch.harnesses, *map(read_proposal, winners)]
        root = self._sweep("heldout", tasks=[self._task], harnesses=harnesses, command="evaluate")
        async with open_session(root, OpenOptions({}, Terminal())) as session:
            start, *found = session.archive.candidates()
            # One at a time, so that a local model keeps each harness's shared prefix.
            for candidate in (start, *found):
                await run_stage(session, [candidate], HELDOUT)
            await run_stage(session, found, BLANK, STAND_INS["blank"])

    def _sweep(self, name: str, **changes: object) -> Path:
        root = self._folder / name
        if not root.exists():
            create(replace(self._launch, out=root, **changes))
        return root
