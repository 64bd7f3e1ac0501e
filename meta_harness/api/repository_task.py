"""`init --repo`: makes a task of the commits whose tests, in the sandbox, fail before them and pass after."""

import asyncio
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from meta_harness.api import wiring
from meta_harness.archive.editable import INSTRUCTIONS
from meta_harness.archive.files import already_exists, is_in_use, new_folder, write_folder
from meta_harness.archive.modes import entries_of, subfolder, write_with_modes
from meta_harness.environments.base import EnvironmentFault
from meta_harness.environments.rewards import Disqualified, NoReward
from meta_harness.environments.terminal.commit_backend import CommitBackend
from meta_harness.environments.terminal.environment import require_bubblewrap, require_system_git, started
from meta_harness.environments.terminal.task_config import read_task_config
from meta_harness.environments.terminal.toolchain import Toolchain, own_modules
from meta_harness.records.base import Files
from meta_harness.records.errors import InputError, MetaHarnessError
from meta_harness.records.plain import counted, listed
from meta_harness.records.progress import Progress
from meta_harness.records.repository import TREES_FILE, Repository, RepositorySettings
from meta_harness.records.settings import Limits
from meta_harness.records.task import Task
from meta_harness.sandbox.bubblewrap import Bubblewrap
from meta_harness.tasks.loading import load_task, safe_name
from meta_harness.tasks.repository import instructions, tooling, writing
from meta_harness.tasks.repository.commits import Change, Checkout
from meta_harness.tasks.terminal import MOST_BYTES
from meta_harness.workers.executor import SandboxConfig

GIVE_UP_AFTER = 10
"""If this many of the latest commits fail their own tests, and none passes, the environment is to blame."""
LEAST_ITEMS, FEW_ITEMS = 2, 40
LABEL = "trying commits"


@dataclass(frozen=True)
class RepositoryRequest:
    repo: Path
    test: str
    commits: int
    """How many are tried at most."""
    assistant: str | None = None
    python: Path | None = None
    read: Sequence[Path] = ()
    description: str | None = None


class Outcome(StrEnum):
    KEPT = "fail before and pass after"
    FAILS_AFTER = "fail even after the commit"
    PASSES_BEFORE = "pass without it"
    UNCLEAR_BEFORE = "hang or are stopped without it"


async def write_repository_task(folder: Path, request: RepositoryRequest, progress: Progress) -> Task:
    """The folder appears complete or not at all."""
    folder = folder.expanduser().resolve()
    if is_in_use(folder):
        raise already_exists(folder, "Choose another folder.")
    require_bubblewrap("a repository's items")
    require_system_git()
    checkout = Checkout(request.repo.expanduser())
    settings = tooling.settings_for(checkout, request.test, request.python, request.read)
    Toolchain(settings).require_no_installed_copy(own_modules(checkout.root))
    command = tooling.command_in_item(request.test, settings)
    assistant = instructions.choose_assistant(checkout, request.assistant)
    harness = instructions.starting_harness(checkout, assistant)
    if not (changes := checkout.changes(request.commits)):
        raise InputError(
            f"No commit of {checkout.root} changes both code and tests, so there is no item to make."
        )

    progress.say(
        f"Trying the latest {counted(len(changes), 'commit')} that change code and tests. {_tools(settings)}"
    )
    with wiring.scratch_folder("init") as scratch:
        sandbox_config = SandboxConfig(
            Bubblewrap(), scratch, wiring.paths_to_hide([checkout.root]), Limits(), {}
        )
        trial = _CommitCheck(
            sandbox_config, Repository(settings, _pack(checkout, changes)), command, progress
        )
        kept = await trial.usable_among(changes)

    description = request.description or writing.DESCRIPTION
    with new_folder(folder) as draft:
        write_folder(
            draft, writing.task_files(safe_name(folder.name), description, settings, assistant, kept, command)
        )
        (draft / TREES_FILE).write_bytes(_pack(checkout, kept))
        write_with_modes(draft / assistant, harness)
        task = load_task(draft)
    notes = [trial.summary(), _about_harness(assistant, harness), *task.notes]
    if len(kept) < FEW_ITEMS:
        notes.append(
            "So few items can show only a large gain. More --commits, or {tests} in --test, may give more."
        )
    return replace(task, notes=tuple(notes), origins=(folder,))


def _pack(checkout: Checkout, changes: list[Change]) -> bytes:
    if len(pack := checkout.pack(changes)) > MOST_BYTES:
        raise InputError("The files of these commits take over 1 GB, even packed. Give fewer --commits.")
    return pack


def _tools(settings: RepositorySettings) -> str:
    named = [*filter(None, [settings.python]), *settings.read]
    return f"The tests get the system's programs{''.join(f', {path}' for path in named)} and no network."


def _about_harness(assistant: str, harness: Files) -> str:
    if not (names := sorted(entries_of(subfolder(harness, INSTRUCTIONS)), key=len)):
        return f"The starting harness is {assistant}. The repository has no instructions for it yet."
    return f"The starting harness is {assistant}, with the repository's {listed(names, 3)}."


class _CommitCheck:
    """Runs each commit's tests just as a sweep will."""

    def __init__(
        self, sandbox_config: SandboxConfig, repository: Repository, command: str, progress: Progress
    ) -> None:
        self._sandbox_config = sandbox_config
        self._repository = repository
        self._command = command
        self._progress = progress
        self._outcomes: dict[Change, Outcome] = {}
        self._failures: dict[Change, str] = {}
        """What the tests printed, for the commits after which they fail."""

    async def usable_among(self, changes: Sequence[Change]) -> list[Change]:
        waiting = list(changes)

        async def work() -> None:
            while waiting and not self._is_hopeless():
                change = waiting.pop()
                self._outcomes[change] = await self._try(change)
                self._progress.working(LABEL, len(self._outcomes), len(changes))

        self._progress.working(LABEL, 0, len(changes))
        workers = [asyncio.create_task(work()) for _ in range(os.cpu_count() or 1)]
        try:
            await asyncio.gather(*workers)
        except EnvironmentFault as fault:
            raise MetaHarnessError(f"The commits cannot be tried: {fault}.") from None
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.wait(workers)
            self._progress.finished(LABEL)
        kept = [change for change in changes if self._outcomes.get(change) == Outcome.KEPT]
        if len(kept) < LEAST_ITEMS:
            raise InputError(f"{self.summary()} A task needs at least {LEAST_ITEMS} items.\n{self._advice()}")
        return kept

    def _is_hopeless(self) -> bool:
        return len(self._outcomes) >= GIVE_UP_AFTER and len(self._failures) == len(self._outcomes)

    async def _try(self, change: Change) -> Outcome:
        reward, output = await self._reward(change, solved=True)
        if reward != 1:
            self._failures[change] = output
            return Outcome.FAILS_AFTER
        reward, _ = await self._reward(change, solved=False)
        if reward is None:
            return Outcome.UNCLEAR_BEFORE
        return Outcome.PASSES_BEFORE if reward else Outcome.KEPT

    async def _reward(self, change: Change, *, solved: bool) -> tuple[float | None, str]:
        files = writing.item_files(change, self._command)
        config = read_task_config(files, change.id)
        backend = await started(CommitBackend(self._sandbox_config, files, config, self._repository))
        try:
            if solved:
                await backend.solve()
            return await backend.verify(), backend.verifier_output
        except NoReward as missing:
            return None, f"{missing.output}\n{missing}"
        except Disqualified as disqualified:
            return None, f"They give no reward, because {disqualified} ({disqualified.path})."
        finally:
            await backend.close()

    def summary(self) -> str:
        counts = Counter(self._outcomes.values())
        parts = [f"{counts[each]} {each}" for each in Outcome if counts[each] or each == Outcome.KEPT]
        return f"Of the tests of {counted(len(self._outcomes), 'commit')}, {', '.join(parts)}."

    def _advice(self) -> str:
        counts = Counter(self._outcomes.values())
        if counts[Outcome.PASSES_BEFORE] > counts[Outcome.FAILS_AFTER]:
            return (
                "Tests that pass without their commit may be importing another copy of the project than the item's, "
                "such as one in a folder of --read. Or --test does not run them, or ends with status 0 when they fail."
            )
        if not self._failures:
            return "Give more --commits, or use a repository with a longer history."
        latest = max(self._failures, key=lambda change: change.time)
        return (
            f"Perhaps the tests do not work in the sandbox. For commit {latest.id[:10]}, they printed:\n\n"
            f"{self._failures[latest].strip()[-1500:]}\n\n"
            "They have no network but their own loopback, none of your variables, and no file that git does not "
            "track. Name their Python environment with --python, and other programs and folders with --read. An "
            "editable install has to be of this very checkout. With {tests} in --test, only the test files that a "
            "commit changes have to pass."
        )
