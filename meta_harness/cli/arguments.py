"""The arguments and flags that commands share."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from meta_harness.cli.terminal import Terminal

if TYPE_CHECKING:
    from meta_harness.api.wiring import OpenOptions

Words = list[str] | None
SweepPath = Annotated[Path, Argument(metavar="SWEEP", help="A sweep's folder.")]
CandidateName = Annotated[str, Argument(metavar="CANDIDATE", help="An id, a number, a name or `best`.")]
TasksAndSettings = Annotated[
    Words, Argument(metavar="TASK... [KEY=VALUE]...", help="Paths or bundled names.")
]
SettingWords = Annotated[Words, Argument(metavar="[KEY=VALUE]...", help="Settings to change.")]
Harnesses = Annotated[
    Words, Option("--harness", help="A starting harness, by path or bundled name; repeatable.")
]
Out = Annotated[Path | None, Option(help="A new folder for the sweep. [default: runs/<task>]")]
Data = Annotated[list[Path] | None, Option(help="A local copy of the task's data; once for each task.")]
Config = Annotated[Path | None, Option(help="A YAML file of settings, tasks and harnesses.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON on stdout.")]
Yes = Annotated[bool, Option("--yes", help="Agree to the addresses and grants of a sweep from elsewhere.")]
Format = Annotated[str, Option("--format", help="text, csv, markdown or latex.")]

SETTING = re.compile(r"\+{0,2}[A-Za-z_][\w.]*=")


def names_and_settings(words: Words) -> tuple[list[str], list[str]]:
    settings = [word for word in words or () if SETTING.match(word) and not os.path.exists(word)]
    return [word for word in words or () if word not in settings], settings


def terminal_of(context: Context) -> Terminal:
    terminal: Terminal = context.obj
    return terminal


def open_options(context: Context, sweep: Path | None, settings: Words, yes: bool = False) -> "OpenOptions":
    from meta_harness.api.wiring import OpenOptions
    from meta_harness.settings.overrides import parse

    terminal = terminal_of(context)
    terminal.resumes(sweep, settings or [])
    return OpenOptions(parse(settings or []), terminal, lambda question: yes or terminal.confirm(question))
