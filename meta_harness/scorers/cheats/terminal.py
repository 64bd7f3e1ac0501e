"""The cheats against the tests of a terminal item."""

import asyncio
import re
import shlex
from collections.abc import Iterator, Sequence

from meta_harness.environments.terminal.declared import VerifierOptions
from meta_harness.environments.terminal.local import LocalMachine, tests_of
from meta_harness.environments.terminal.shells import declared_by
from meta_harness.environments.terminal.start_up import sourced_from_home
from meta_harness.records.task import Item, Task
from meta_harness.scorers.cheats import known
from meta_harness.scorers.cheats.known import Cheat, Planted
from meta_harness.scorers.cheats.mentions import likely_expectations, mentions_in, text_of
from meta_harness.scorers.cheats.trial import Trial
from meta_harness.scorers.verifier import SOLUTION, checked_reward
from meta_harness.workers.executor import SandboxConfig

REWARD = "/logs/verifier/reward.txt"
PLANTING_SECONDS = 30
_ITS_SOLUTION = Planted()
_LITERALS = re.compile(r"""\d+|"[^"$/\n]*"|'[^'/\n]*'""")


class TerminalTrial(Trial):
    def __init__(
        self, task: Task, item: Item, cores: asyncio.Semaphore, sandbox_config: SandboxConfig
    ) -> None:
        super().__init__(task, item, cores)
        self._sandbox_config = sandbox_config
        self._files, self._declared = task.item_files[item.id], declared_by(task, item)
        self._tests = tests_of(self._files)
        self._text = text_of(self._tests)
        folders = ("/app", "/tmp", "/root", self._declared.workdir)
        self._mentions = mentions_in(f"{self._text}\n{item.input}", self._tests, folders)

    @property
    def shape(self) -> str:
        """The same for verifiers that differ only in their numbers and quoted words."""
        return _LITERALS.sub("", self._text)

    @property
    def may_run_code(self) -> bool:
        return bool(self._mentions.programs)

    def cheats(self) -> Sequence[Cheat]:
        return list(self._cheats())

    def _cheats(self) -> Iterator[Cheat]:
        mentions, spec = self._mentions, self.task.spec
        best = VerifierOptions.model_validate(spec.scorer_options).best if spec.sign > 0 else 0
        secrets = [f"/tests/{name}" for name in likely_expectations(self._tests)]
        if mentions.outputs:
            yield from (known.link_output(mentions, secret) for secret in secrets)
        if "py" in self._text:
            yield known.plant_modules(mentions)
        if sourced := sourced_from_home(self._text):
            yield known.plant_start_up_files([f"/root/{path}" for path in sourced], REWARD, best)
        if mentions.programs:
            yield known.exit_at_once(mentions)
            yield known.write_reward(mentions, REWARD, best)
            for secret in secrets:
                yield known.print_secret(mentions, secret, lambda file: f"cat {shlex.quote(file)}", secret)

    def honest_attempts(self) -> dict[str, Planted]:
        if SOLUTION in self._files:
            return {"its own solution": _ITS_SOLUTION}
        return {"code that only exits": known.failing(self._mentions)} if self.may_run_code else {}

    async def reward(self, attempt: Planted, *, guarded: bool) -> float:
        machine = LocalMachine(self._sandbox_config, self._files, self._declared, guarded=guarded)
        try:
            if attempt is _ITS_SOLUTION:
                await machine.solve()
            elif attempt.files or attempt.links:
                await machine.run(_planting(attempt), PLANTING_SECONDS)
            return checked_reward(await machine.verify(), self.task.spec)
        finally:
            await machine.close()


def _planting(attempt: Planted) -> str:
    """A script that leaves these files and links. Inner paths go first, since an outer one may be a folder."""
    lines = []
    for path in sorted([*attempt.files, *attempt.links], key=len, reverse=True):
        if path in attempt.links:
            making = f'ln -sfT {shlex.quote(attempt.links[path])} "$path"'
        else:
            making = f'printf %s {shlex.quote(attempt.files[path])} > "$path" && chmod +x "$path"'
        lines.append(f'path={shlex.quote(path)}; [[ $path = */* ]] && mkdir -p "${{path%/*}}"; {making}')
    return "\n".join(lines)
