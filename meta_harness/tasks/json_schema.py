"""Reads the `schema` of the scorer `json`, in task.yaml or in a file of its own.

The rest of task.yaml is read as text, but in a schema `minimum: 0` has to be a number.
"""

import json
from pathlib import Path
from typing import Any

import yaml

from meta_harness.records.errors import InputError


def with_typed_schema(options: dict[str, Any], task_file: Path) -> dict[str, Any]:
    if "schema" not in options:
        return options
    if not isinstance(options["schema"], str):
        return {
            **options,
            "schema": _typed(yaml.compose(task_file.read_bytes(), yaml.BaseLoader))["scorer_options"][
                "schema"
            ],
        }
    file = task_file.parent / options["schema"]
    try:
        content = file.read_bytes()
        is_json = file.suffix.lower() == ".json"
        return {
            **options,
            "schema": json.loads(content) if is_json else _typed(yaml.compose(content, yaml.BaseLoader)),
        }
    except OSError as error:
        raise InputError(f"{task_file}: cannot read the schema {file}: {error.strerror}.") from error
    except (ValueError, yaml.YAMLError) as error:
        raise InputError(f"The schema {file} cannot be read: {error}") from error


def _typed(node: yaml.Node | None, key: str = "") -> Any:
    """Give an unquoted value the type that it has in JSON. So `no` stays text, as does the `null` of `type: null`."""
    if isinstance(node, yaml.MappingNode):
        return {name.value: _typed(value, name.value) for name, value in node.value}
    if isinstance(node, yaml.SequenceNode):
        return [_typed(entry, key) for entry in node.value]
    if not isinstance(node, yaml.ScalarNode):
        return None
    try:
        is_text = node.style or key in ("type", "required", "pattern")
        return node.value if is_text else json.loads(node.value, parse_constant=str)
    except ValueError:
        return node.value
