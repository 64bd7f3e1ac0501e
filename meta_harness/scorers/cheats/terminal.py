"""The cheats against the tests of a terminal item."""

import re
import shlex
from collections.abc import Iterator, Sequence

from meta_harness.environments.rewards import checked_reward
from meta_harness.environments.terminal.backend import sourced_from_home
from meta_harness.environments.terminal.environment import (
    config_of,
    has_solution,
    local_backend,
    needs_harbor,
    require_bubblewrap,
)
from meta_harness.environments.terminal.local import tests_of
from meta_harness.records.task import Item, Task
from meta_harness.scorers.cheats import known
from meta_harness.scorers.cheats.check import CheatCheck, run_checks
from meta_harness.scorers.cheats.known import Cheat, Submission, likely_expectations, mentions_in, text_of
from meta_harness.workers.executor import SandboxConfig

REWARD = "/logs/verifier/reward.txt"
WRITING_SECONDS = 30
_OWN_SOLUTION = Submission()
_LITERALS = re.compile(r"""\d+|"[^"$/\n]*"|'[^'/\n]*'""")


async def try_terminal_cheats(task: Task, sandbox_config: SandboxConfig, best: float) -> str:
    """Try each distinct local verifier, starting with those that may run the attempt's code."""
    local = [item for item in task.items if not needs_harbor(task, item)]
    lines = []
    if local:
        require_bubblewrap(task.spec.name)
        distinct: dict[str, TerminalCheatCheck] = {}
        for item in sorted(local, key=lambda item: item.source):
            check = TerminalCheatCheck(task, item, sandbox_config, best)
            distinct.setdefault(check.fingerprint, check)
        checks = sorted(distinct.values(), key=lambda check: not check.may_run_code)
        lines.append(await run_checks(task, checks))
    if in_harbor := len(task.items) - len(local):
        lines.append(
            f"{task.spec.name}: items in Harbor ({in_harbor}) are not tried for cheats; see docs/agents.md."
        )
    return "\n".join(lines)


class TerminalCheatCheck(CheatCheck):
    def __init__(self, task: Task, item: Item, sandbox_config: SandboxConfig, best: float) -> None:
        super().__init__(task, item)
        self._best = best
        self._sandbox_config = sandbox_config
        self._files, self._config = task.item_files[item.id], config_of(task, item)
        self._tests = tests_of(self._files)
        self._text = text_of(self._tests)
        folders = ("/app", "/tmp", "/root", self._config.workdir)
        self._mentions = mentions_in(f"{self._text}\n{item.input}", self._tests, folders)

    @property
    def fingerprint(self) -> str:
        """A text that is the same for verifiers that differ only in their numbers and quoted words."""
        if self._config.commit:
            return "commit"  # All of them run one command, and restore their tests in one way.
        return _LITERALS.sub("", self._text)

    @property
    def may_run_code(self) -> bool:
        return bool(self._mentions.programs)

    def cheats(self) -> Sequence[Cheat]:
        return list(self._cheats())

    def _cheats(self) -> Iterator[Cheat]:
        mentions, spec = self._mentions, self.task.spec
        best = self._best if spec.direction == "maximize" else 0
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

    def honest_attempts(self) -> dict[str, Submission]:
        if has_solution(self.task, self.item):
            return {"its own solution": _OWN_SOLUTION}
        return {"code that only exits": known.failing(self._mentions)} if self.may_run_code else {}

    async def reward(self, attempt: Submission, *, guarded: bool) -> float:
        backend = await local_backend(self.task, self.item, self._sandbox_config, guarded=guarded)
        try:
            if attempt is _OWN_SOLUTION:
                await backend.solve()
            elif attempt.files or attempt.links:
                await backend.run(_writing_script(attempt), WRITING_SECONDS)
            return checked_reward(await backend.verify(), self._best, self.task.spec)
        finally:
            await backend.close()


def _writing_script(attempt: Submission) -> str:
    """Return a script that leaves these files and links. Inner paths go first, since an outer one may be a folder."""
    lines = []
    for path in sorted([*attempt.files, *attempt.links], key=len, reverse=True):
        if path in attempt.links:
            making = f'ln -sfT {shlex.quote(attempt.links[path])} "$path"'
        else:
            making = f'printf %s {shlex.quote(attempt.files[path])} > "$path" && chmod +x "$path"'
        lines.append(f'path={shlex.quote(path)}; [[ $path = */* ]] && mkdir -p "${{path%/*}}"; {making}')
    return "\n".join(lines)
