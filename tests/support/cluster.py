"""What must hold on any cluster, real or stood in for. A cluster has `folders` by node, and `kill(node)`."""

import re
import threading
import time
from contextlib import suppress
from pathlib import Path

from meta_harness import Sweep
from tests.support.kills import paid_for
from tests.support.lab import events, knows_when_told
from tests.support.provider import Say

LEARN = "self.word = self.ctx.model('lesson ' + examples[0].input).text"
FOLDER_ON_NODE = (
    "next(line.split()[3] for line in open('/proc/self/mountinfo') if ' /worker/scratch ' in line) "
    "if os.getcwd().startswith('/worker/') else os.getcwd()"
)
"""Under bubblewrap a worker's paths are the same on every node, but its mounts say where they really are."""
SOLVE = (
    f"""
import os, random
self.ctx.log("where", folder={FOLDER_ON_NODE})
"""
    + """\
first = self.ctx.model(f"{self.word} {random.random()} {problem}").text
print("thinking")
if "6001" in problem:
    raise ValueError("not this one")
return self.ctx.model(f"carefully, not {first}: {problem}").text
"""
)


def learner(lab):
    return lab.harness("learner", SOLVE, learn=LEARN)


def trace_of(sweep):
    (trace,) = Path(sweep).glob("traces/*/*.jsonl")
    return trace


def outcome(sweep):
    """Each item's last word, and each call that was paid for."""
    scores = [{**event, "at": 0} for event in events(trace_of(sweep), "score")]
    return sorted(scores, key=lambda e: e["item"]), paid_for(Path(sweep)), Sweep(sweep).candidates.to_json()


def node_of(cluster, path):
    """A mount's path starts at its file system, so only the end of the node's folder is looked for."""
    folders = cluster.folders.items()
    return next((name for name, f in folders if f"/{f.parent.name}/{f.name}/" in f"{path}/"), None)


def nodes_used(cluster, sweep):
    return {node_of(cluster, event["data"]["folder"]) for event in events(trace_of(sweep), "log")}


def killing(cluster, node, when):
    """A script that kills the node while the first call that matches is under way."""
    done = threading.Event()

    def script(seen):
        if re.search(when, seen.last) and not done.is_set():
            done.set()
            cluster.kill(node)
        return Say(knows_when_told(seen), delay=0.2)

    return script


def holding(pattern):
    """A script that leaves matching calls unanswered."""
    return lambda seen: Say(knows_when_told(seen), delay=600 * bool(re.search(pattern, seen.last)))


def leftovers(cluster):
    """The nodes' scratch folders, and the processes that work in them."""
    found = [path for folder in cluster.folders.values() for path in folder.glob("meta-harness-node-*")]
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            places = f"{(process / 'cwd').readlink()}/ {(process / 'mountinfo').read_text()}"
            found += [process] * bool(node_of(cluster, places))
    return found


def wait_until(happened):
    deadline = time.monotonic() + 180
    while not happened():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
