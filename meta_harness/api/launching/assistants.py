"""What a sweep needs if its starting harnesses are coding assistants."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from meta_harness.api.launching.launch import Launch
from meta_harness.archive.editable import assistant_of
from meta_harness.environments.terminal.environment import TerminalEnvironment, config_of
from meta_harness.environments.terminal.toolchain import ASSISTANTS, assistant_files
from meta_harness.models.services import wire_formats
from meta_harness.records.candidate import Proposal
from meta_harness.records.errors import InputError
from meta_harness.records.settings import Settings
from meta_harness.records.task import Task
from meta_harness.tasks.bundled import locate
from meta_harness.tasks.definition import read_definition

FOR_CODEX = {"model": "openai", "model.max_tokens": "32000", "model.temperature": None}
"""Codex states neither a length nor a temperature. The usual length would cut off its patches."""
FORMATS = {"claude": ("messages", "anthropic"), "codex": ("responses", "openai")}
"""The format that each speaks, and a provider that serves it."""


def with_settings_for_assistants(launch: Launch) -> Launch:
    """Fill in the settings that Codex needs, unless the user has chosen them."""
    sources = ({"harness.py": (folder / "harness.py").read_bytes()} for folder in _harness_folders(launch))
    if set(map(assistant_of, sources)) != {"codex"}:
        return launch
    return replace(launch, overrides={**FOR_CODEX, **launch.overrides})


def _harness_folders(launch: Launch) -> Iterator[Path]:
    """Whatever is wrong with a name is reported later, when the launch is checked."""
    with suppress(InputError):
        yield from (locate("candidates", name) for name in launch.harnesses if not isinstance(name, Proposal))
        for task in () if launch.harnesses else launch.tasks:
            if not isinstance(task, Task):
                folder = locate("tasks", task)
                names = read_definition(folder / "task.yaml").harnesses
                yield from (locate("candidates", name, base=folder) for name in names)


def require_assistants(starting: Sequence[Proposal], tasks: Sequence[Task], settings: Settings) -> None:
    for harness in starting:
        if (name := assistant_of(harness.files)) not in ASSISTANTS:
            continue
        assert name
        if unfit := next((task for task in tasks if not _is_local_terminal(task)), None):
            raise InputError(
                f"{harness.name} works in an item's folder, so it needs a terminal task that runs without Harbor. "
                f"{unfit.spec.name} is not one; `init DIR --repo PATH --test COMMAND` makes one."
            )
        assistant_files(name)
        wire_format, provider = FORMATS[name]
        if wire_format not in wire_formats(settings.model):
            raise InputError(
                f"{harness.name} cannot use model={settings.model.kind}. Choose model={provider}."
            )


def _is_local_terminal(task: Task) -> bool:
    return TerminalEnvironment.applies_to(task) and not any(
        config_of(task, item).needs for item in task.items
    )
