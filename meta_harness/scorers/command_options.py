"""The options of the `command` scorer."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveFloat

from meta_harness.records.base import Files, Record, to_json
from meta_harness.records.validation import validated

COMMAND = "command"
OPTIONS_FILE = ".command.json"
"""They are frozen with the task's code, not in its spec: a command may hold what the answer should be."""


class CommandOptions(Record):
    command: str = Field(min_length=1)
    reward: Literal["status", "file"] = "status"
    seconds: PositiveFloat = 60
    show_output: bool = False


def frozen_options(given: Mapping[str, object], file: Path) -> Files:
    options = validated(CommandOptions, given, f"{file}, scorer_options")
    return {OPTIONS_FILE: to_json(options.model_dump(exclude_defaults=True))}
