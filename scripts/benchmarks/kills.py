"""Kills sweeps with SIGKILL 50 times, and checks that each resumes to the result of an unbroken run.

Run from the repository's root: python -m scripts.benchmarks.kills [--parallel 4]
"""

import argparse
import random

from tests.support.kills import Kills
from tests.support.lab import temporary_lab

KILLS = 50


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parallel", type=int, default=1, help="iterations in flight")
    parallel = parser.parse_args().parallel
    dice, done, sweeps = random.Random(0), 0, 0
    with temporary_lab() as lab:
        kills = Kills(lab, iterations=parallel + 2, parallel=parallel)
        while done < KILLS:
            done += kills.run(f"killed-{sweeps}", dice, KILLS - done)
            sweeps += 1
            lab.cli("reproduce", f"killed-{sweeps - 1}")
            print(
                f"{done} kills over {sweeps} sweeps of {kills.calls} calls: same result, no reply paid for twice"
            )


if __name__ == "__main__":
    main()
