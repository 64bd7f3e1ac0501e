"""Chooses which of a task's verifiers are tried, within a bound on their number and on the time."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress

from meta_harness.environments.base import EnvironmentFault
from meta_harness.environments.terminal.shells import declared_by, require_bubblewrap
from meta_harness.records.errors import MetaHarnessError
from meta_harness.records.task import Task
from meta_harness.scorers.cheats.command import CommandTrial
from meta_harness.scorers.cheats.terminal import TerminalTrial
from meta_harness.scorers.cheats.trial import Trial
from meta_harness.scorers.command_options import COMMAND
from meta_harness.workers.executor import SandboxConfig

MOST_VERIFIERS = 12
MOST_SECONDS = 60


def has_verifiers(task: Task) -> bool:
    return task.spec.terminal or task.spec.scorer == COMMAND


async def try_known_cheats(task: Task, sandbox_config: SandboxConfig) -> str:
    """Says what was tried. Raises InputError for a verifier that pays for a cheat, or fails honest work."""
    name, cores = task.spec.name, asyncio.Semaphore(os.cpu_count() or 1)
    if task.spec.terminal:
        trials, in_harbor = _terminal_trials(task, sandbox_config, cores)
    elif sandbox_config.sandbox.name == "none":
        return f"{name}: without a sandbox, nothing keeps an answer from the target or the reward."
    else:
        trials, in_harbor = [CommandTrial(task, task.splits["search"][0], cores, sandbox_config)], 0
    tried = 0
    with suppress(TimeoutError):
        async with asyncio.timeout(MOST_SECONDS):
            for trial in trials[:MOST_VERIFIERS]:
                try:
                    await trial.run()
                except EnvironmentFault as fault:
                    raise MetaHarnessError(f"The verifier of task {name} cannot be tried: {fault}.") from None
                tried += 1
    sentences = []
    if trials and not tried:
        sentences.append(f"its verifier is too slow to be tried for cheats within {MOST_SECONDS} s.")
    elif trials:
        sentences.append(f"no known cheat pays (distinct verifiers tried: {tried} of {len(trials)}).")
    if in_harbor:
        sentences.append(f"items in Harbor ({in_harbor}) are not tried for cheats; see docs/terminal.md.")
    return "\n".join(f"{name}: {sentence}" for sentence in sentences)


def _terminal_trials(
    task: Task, sandbox_config: SandboxConfig, cores: asyncio.Semaphore
) -> tuple[Sequence[Trial], int]:
    """One for each distinct local verifier, with those that may run code first, and how many items need Harbor."""
    items = [item for split in task.splits.values() for item in split]
    local = [item for item in items if not declared_by(task, item).needs]
    if local:
        require_bubblewrap(task)
    distinct: dict[str, TerminalTrial] = {}
    for item in sorted(local, key=lambda item: item.source):
        trial = TerminalTrial(task, item, cores, sandbox_config)
        distinct.setdefault(trial.shape, trial)
    return sorted(distinct.values(), key=lambda trial: not trial.may_run_code), len(items) - len(local)
