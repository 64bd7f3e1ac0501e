"""Reads the reward that a verifier has written, and refuses one that the attempt has tampered with."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from meta_harness.records.task import Grade, TaskSpec
from meta_harness.sandbox.guarding import Guarded

MOST_REWARD_BYTES = 1 << 16
_MODULE = re.compile(r"(?<![\w/])([\w/]+)\.py\b")


class NoReward(Exception):
    """The verifier gave no usable reward.

    The message may go in a trace. `output` may quote the tests, so only `check` shows it.
    """

    def __init__(self, reason: str, output: str = "") -> None:
        super().__init__(reason)
        self.output = output


class Disqualified(Exception):
    """The attempt touched the tests or the reward, and gets the worst score whatever the tests say."""

    def __init__(self, reason: str, path: str) -> None:
        """The reason may go in a trace, and the path may not."""
        super().__init__(reason)
        self.path = path

    def grade(self, spec: TaskSpec) -> Grade:
        return Grade(score=spec.failed_score, feedback=f"The attempt gets no reward, because {self}.")


def require_no_forbidden_change(guarded: Guarded | None) -> None:
    if guarded and (forbidden_change := guarded.first_refusal()):
        raise Disqualified(*forbidden_change)


def modules_named(texts: Iterable[str]) -> set[str]:
    """Return the Python modules whose files these texts or paths name."""
    return {name for text in texts for names in _MODULE.findall(text) for name in names.split("/")}


def read_reward(file: Path, output: str) -> float:
    """Read a reward file. Sandboxed code made it, so it may be a link or a pipe, and its folder may be a link."""
    try:
        if file.parent.is_symlink() or file.is_symlink() or not file.is_file():
            raise NoReward("the verifier wrote no reward", output)
        with file.open("rb") as stream:
            content = stream.read(MOST_REWARD_BYTES)
        return reward_in(json.loads(content) if file.suffix == ".json" else float(content), output)
    except (OSError, ValueError, RecursionError):
        raise NoReward("the verifier's reward is not a finite number", output) from None


def reward_in(rewards: object, output: str) -> float:
    """Return the reward in a number, or in an object that has one entry or one named `reward`."""
    if isinstance(rewards, dict):
        if len(rewards) != 1 and "reward" not in rewards:
            raise NoReward("the verifier gave neither a single reward nor one named `reward`", output)
        rewards = rewards.get("reward", next(iter(rewards.values())))
    if not isinstance(rewards, int | float) or not abs(rewards) < 1e300:
        raise NoReward("the verifier's reward is not a finite number", output)
    return float(rewards)


def checked_reward(reward: float, best: float, spec: TaskSpec) -> float:
    """Refuse a reward that the tests cannot give, since the code under test must have written it."""
    if reward > best:
        raise NoReward(f"the reward is above {best:g}, the `best` of the task's scorer_options")
    if reward < 0 and spec.worst is None:
        raise NoReward("the reward is below 0, and the task names no `worst`")
    return reward
