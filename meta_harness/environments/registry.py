"""The kinds of environment. To add one, write a subclass of `Environment` and list it here."""

from meta_harness.environments.base import Environment
from meta_harness.environments.simulated_user import UserEnvironment
from meta_harness.environments.terminal.environment import TerminalEnvironment
from meta_harness.environments.tools import ToolEnvironment
from meta_harness.records.settings import Settings
from meta_harness.records.task import Task

ENVIRONMENTS: tuple[type[Environment], ...] = (
    TerminalEnvironment,
    UserEnvironment,
    ToolEnvironment,
)


def environment_class(task: Task) -> type[Environment] | None:
    """Return the kind of environment that the task's items run in, or None if a harness only answers."""
    return next((kind for kind in ENVIRONMENTS if kind.applies_to(task)), None)


def describe_environment(task: Task, settings: Settings) -> str:
    environment = environment_class(task)
    return environment.describe(settings) if environment else ""
