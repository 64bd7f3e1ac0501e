"""The version of each scorer. Raise one whenever a change can give some answer another score."""

from meta_harness.records.task import TaskSpec

BUILT_IN = {"exact": 2, "label_set": 2, "number": 2, "math": 2, "judge": 2, "command": 2, "verifier": 2}
USERS_OWN = 2
"""A user's scorer is frozen in the sweep, so this is the version of what it is given as the answer."""


def current_version(spec: TaskSpec) -> int:
    return BUILT_IN.get(spec.scorer, USERS_OWN)
