"""Where each file lies in a sweep's folder. docs/architecture.md describes what they hold.

Paths are relative to the sweep. No proposer or harness can read anything under `private`.
"""

from meta_harness.records.stage import SEARCH
from meta_harness.records.task import Split

MANIFEST = "sweep.json"
BLOCKS = "blocks"
TASKS = "tasks"
CANDIDATES = "candidates"
SEARCH_TRACES = "traces"
TRAIN_IMAGES = "images/train"
SEARCH_IMAGES = "images/search"
EARLIER = "earlier"
HISTORY = "history.git"

PROPOSER = "proposer"
NOTES = "proposer/notes.md"
SCRIPTS = "proposer/scripts.json"
ADVICE = "proposer/advice"

PRIVATE = "private"
LOCK = "private/lock"
INBOX = "private/inbox"
BRIEF_TEMPLATE = "private/brief.md.j2"
EXPOSURE = "private/exposure.json"
HIDDEN_TRACES = "private/traces"
PRIVATE_IMAGES = "private/images"
OTHER_TRACES = "private/calls"
INHERITED_REPLIES = "private/calls/inherited.jsonl"
ITERATION_STARTS = "private/iterations"
PICKS = "private/picks"
RESULTS = "private/results"
CURRENT_RESULT = "private/result.json"
REGRADED = "private/regraded"


def task_spec(task: str) -> str:
    return f"{TASKS}/{task}/task.json"


def examples(task: str) -> str:
    """This file has the train rows as harnesses get them. Their other columns are in `rows`."""
    return f"{TASKS}/{task}/train.jsonl"


def resource(task: str, name: str) -> str:
    return f"{TASKS}/{task}/resources/{name}"


def private_task(task: str) -> str:
    return f"{PRIVATE}/tasks/{task}"


def rows(task: str, split: Split) -> str:
    return f"{private_task(task)}/{split}.jsonl"


def harness(candidate: str) -> str:
    return f"{CANDIDATES}/{candidate}/harness"


def proposal(candidate: str) -> str:
    return f"{CANDIDATES}/{candidate}/proposal.md"


def candidate_result(candidate: str) -> str:
    return f"{CANDIDATES}/{candidate}/result.json"


def summary(candidate: str) -> str:
    return f"{CANDIDATES}/{candidate}/summary.md"


def trace(candidate: str, task: str, stage: str) -> str:
    if stage == SEARCH:
        return f"{SEARCH_TRACES}/{candidate}/{task}.jsonl"
    return f"{HIDDEN_TRACES}/{candidate}/{stage}/{task}.jsonl"


def item_order(candidate: str) -> str:
    return f"{PRIVATE}/orders/{candidate}.json"


def iteration_folder(iteration: int) -> str:
    return f"{PROPOSER}/iteration-{iteration:03}"


def iteration_start(iteration: int) -> str:
    return f"{ITERATION_STARTS}/{iteration:03}.json"


def brief(iteration: int) -> str:
    return f"{iteration_folder(iteration)}/brief.md"


def transcript(iteration: int) -> str:
    return f"{iteration_folder(iteration)}/transcript.jsonl"


def batch(iteration: int) -> str:
    return f"{iteration_folder(iteration)}/batch.json"


def pick(opening: int) -> str:
    return f"{PICKS}/{opening:03}.json"


def result(opening: int) -> str:
    return f"{RESULTS}/{opening:03}.json"
