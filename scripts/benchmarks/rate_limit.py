"""Times a sweep on a key that allows 50 requests a minute, against the time that the limit itself takes.

The harness and the judge use two models on the one account. The runs mostly wait, so they go side by side, and
start a few seconds apart.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.hosts import HOSTS
from tests.support.lab import Lab
from tests.support.limits import FixedWindow, Limit, SlidingWindow, TokenBucket
from tests.support.provider import Provider, Say, Seen

REQUESTS_A_MINUTE, LATENCY, STAGGER = 50, 0.5, 8
CASES = {
    "anthropic": TokenBucket,
    "openai": TokenBucket,
    "azure": SlidingWindow,
    "gemini": FixedWindow,
    "openrouter": FixedWindow,
    "bedrock": TokenBucket,
    "vertex": SlidingWindow,
}
RUBRIC = "scorer: judge\nscorer_options: {criteria: [{name: correct, description: It names the target.}]}"


def answer(seen: Seen) -> Say:
    grade = json.dumps({"seal": seen.last.rpartition("Seal: ")[2], "grades": {"correct": 4}})
    return Say(grade if "Seal: " in seen.last else "red", delay=LATENCY)


def measure(name: str, items: int) -> str:
    host = HOSTS[name]
    limit: Limit = CASES[name](REQUESTS_A_MINUTE)
    with tempfile.TemporaryDirectory() as folder, Provider(host.serving(answer, limit)) as provider:
        lab = Lab(Path(folder), provider)
        words = [lab.task(search=items, extra=RUBRIC), "--harness", lab.harness("relay")]
        words += [f"{key}={value}" for key, value in host.overrides("model", "judge").items()]
        # The scripted OpenAI refuses a temperature, and those refusals would count against the limit.
        words += ["model.temperature=null"]
        env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(Path(__file__).parents[2]), "HOME": folder}
        env |= {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true", **host.environment(provider.url)}
        began = time.monotonic()
        command = [sys.executable, "-m", "meta_harness", "evaluate", *map(str, words)]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        elapsed = time.monotonic() - began
    if done.returncode or len(provider.answered) != 2 * items:
        sys.exit(
            f"{name} answered {len(provider.answered)} calls, and not {2 * items}.\n{done.stderr[-2000:]}"
        )
    least = limit.least_seconds(2 * items)
    notice = next((line for line in done.stderr.splitlines() if "rate limit" in line), "It did not say why.")
    return (
        f"{name:11}{type(limit).__name__:14}{elapsed:6.1f} s of {least:5.1f} s {elapsed / least:5.2f} x "
        f"{limit.refusals:4} refused, first request after {limit.admitted[0] - began:.1f} s\n    {notice}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=60, help="each makes two calls")
    parser.add_argument("--only", choices=list(CASES))
    arguments = parser.parse_args()
    if 2 * arguments.items <= REQUESTS_A_MINUTE:
        parser.error("so few items never reach the limit")
    with ThreadPoolExecutor(len(CASES)) as pool:
        runs = []
        for name in [arguments.only] if arguments.only else CASES:
            runs.append(pool.submit(measure, name, arguments.items))
            time.sleep(STAGGER)
        for run in runs:
            print(run.result(), flush=True)


if __name__ == "__main__":
    main()
