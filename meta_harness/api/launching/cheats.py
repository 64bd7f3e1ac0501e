"""Refuses a new sweep whose verifiers can be cheated. A sweep that exists is never tried again."""

from collections.abc import Sequence

from meta_harness.api import wiring
from meta_harness.api.blocking import block_on
from meta_harness.records.settings import Limits
from meta_harness.records.task import Task
from meta_harness.sandbox.base import Sandbox
from meta_harness.scorers.registry import scorer_class, scorer_for
from meta_harness.workers.executor import SandboxConfig

_passed: dict[tuple[str, str], str] = {}
"""What was said of each task, by its hash and the sandbox. The sweeps of a grid share their tasks."""


def has_verifier(task: Task) -> bool:
    return scorer_class(task.spec.scorer).has_verifier


async def try_cheats(task: Task, sandbox_config: SandboxConfig) -> str:
    return await scorer_for(task.spec).try_cheats(task, sandbox_config)


def require_sound_verifiers(tasks: Sequence[Task], sandbox: Sandbox, limits: Limits) -> list[str]:
    """Returns notes on what was tried."""
    notes = []
    for task in filter(has_verifier, tasks):
        if (key := (task.grading_hash, sandbox.name)) not in _passed:
            with wiring.scratch_folder("cheats") as scratch:
                sandbox_config = SandboxConfig(
                    sandbox, scratch, wiring.paths_to_hide(task.origins), limits, {}
                )
                _passed[key] = block_on(try_cheats(task, sandbox_config))
        notes.append(_passed[key])
    return notes
