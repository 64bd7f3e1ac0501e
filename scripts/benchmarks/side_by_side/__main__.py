"""`agent`, `reflect` and GEPA on one task, with the same model, splits and proposer. docs/experiments.md has the plan.

    python -m scripts.benchmarks.side_by_side arm agent FOLDER --data xquad.en.json --proposer URL
    python -m scripts.benchmarks.side_by_side arm reflect FOLDER --data xquad.en.json --proposer URL
    python -m scripts.benchmarks.side_by_side arm gepa FOLDER --data xquad.en.json --proposer URL
    python -m scripts.benchmarks.side_by_side heldout FOLDER --data xquad.en.json
    python -m scripts.benchmarks.side_by_side report FOLDER

Each step goes on from where it was interrupted. GEPA and the plot need the `bench` extra.
"""

import argparse
import asyncio
from pathlib import Path

from scripts.benchmarks.side_by_side.arms import ARMS, Experiment
from scripts.benchmarks.side_by_side.report import curves_in, markdown_table, plot

CONFIG = Path(__file__).parents[3] / "experiments/open_book/xquad.yaml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    steps = parser.add_subparsers(dest="step", required=True)
    arm, heldout, reporting = map(steps.add_parser, ("arm", "heldout", "report"))
    arm.add_argument("name", choices=ARMS)
    arm.add_argument(
        "--proposer", metavar="URL", help="a relay's address; by default Anthropic's API is used"
    )
    for step in (arm, heldout, reporting):
        step.add_argument("folder", type=Path)
    for step in (arm, heldout):
        step.add_argument("--config", type=Path, default=CONFIG)
        step.add_argument("--data", type=Path, action="append", default=[])
    arguments = parser.parse_args()
    if arguments.step == "report":
        print(markdown_table(arguments.folder))
        plot(curves_in(arguments.folder), arguments.folder / "calls.svg")
        return
    experiment = Experiment(arguments.folder, arguments.config, arguments.data)
    if arguments.step == "arm":
        asyncio.run(experiment.run_arm(arguments.name, arguments.proposer))
    else:
        asyncio.run(experiment.open_heldout())


if __name__ == "__main__":
    main()
