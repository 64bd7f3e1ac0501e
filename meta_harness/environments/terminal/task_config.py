"""Reads the `task.toml` of a terminal item, which says what environment the item needs."""

import posixpath
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from meta_harness.records.base import Files
from meta_harness.records.errors import InputError

TERMINAL_SCORER = "verifier"
"""Every terminal task has this scorer and no other task may, so it marks such a task in a stored sweep."""
SOLUTION = "solution/solve.sh"

_IMAGE_FILES = ("environment/Dockerfile", "environment/docker-compose.yaml")
_WORK_FOLDERS = ("app", "data", "home", "mnt", "opt", "root", "srv", "tmp", "work", "workspace")
_SECTIONS = ("environment", "agent", "verifier", "solution")
_DESCRIPTIVE = ("version", "schema_version", "task", "metadata", "source", "artifacts")
_UNSUPPORTED = ("steps", "environment.mcp_servers", "environment.skills_dir")
_SUPPORTED_LOCALLY = ("timeout_sec", "build_timeout_sec", "env", "workdir")
_LOCAL_VALUES = {
    "network_mode": "no-network",
    "allow_internet": False,
    "os": "linux",
    "gpus": 0,
    "environment_mode": "shared",
}


class Commit(NamedTuple):
    """The `[commit]` of an item that was made from one. The ids are those of trees in the task's pack."""

    before: str
    after: str
    date: str


@dataclass(frozen=True)
class TaskConfig:
    needs: tuple[str, ...]
    """The files and keys that the local backend cannot provide for. If there is any, the item runs in Harbor."""
    workdir: str
    agent_seconds: float | None
    verifier_seconds: float
    env: dict[str, dict[str, str]]
    """The environment variables of each section of task.toml."""
    commit: Commit | None


def read_task_config(files: Files, name: str) -> TaskConfig:
    try:
        toml = tomllib.loads(files.get("task.toml", b"").decode())
    except ValueError as error:
        raise InputError(f"{name}/task.toml is not valid TOML: {error}.") from None
    try:
        commit = _commit(toml.pop("commit", None))
        given = dict(_dotted_keys(toml))
        config = TaskConfig(
            needs=(*(file for file in _IMAGE_FILES if file in files), *_needs(given)),
            workdir=posixpath.normpath(given.get("environment.workdir", "/app")),
            agent_seconds=_seconds(given.get("agent.timeout_sec")),
            verifier_seconds=_seconds(given.get("verifier.timeout_sec")) or 600,
            env={section: dict(given.get(f"{section}.env", {})) for section in _SECTIONS},
            commit=commit,
        )
    except (AttributeError, TypeError, ValueError):
        raise InputError(
            f"{name}/task.toml has a value of the wrong kind. Sections are tables, timeout_sec is a positive "
            "number, workdir is text, env is a table of texts, and [commit] is as `init` wrote it."
        ) from None
    if unsupported := [key for key in _UNSUPPORTED if given.get(key)]:
        raise InputError(
            f"{name} declares {unsupported[0]}, but a harness gets one instruction and a shell. "
            "Move that folder out."
        )
    return config


def _commit(table: dict[str, Any] | None) -> Commit | None:
    if table is None:
        return None
    commit = Commit(**table)
    if not all(re.fullmatch(r"[0-9a-f]{40}", tree) for tree in (commit.before, commit.after)):
        raise ValueError(commit)
    return commit


def _dotted_keys(toml: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in toml.items():
        if key in _SECTIONS:
            yield from ((f"{key}.{inner}", setting) for inner, setting in value.items())
        elif key not in _DESCRIPTIVE:
            yield key, value


def _needs(given: dict[str, Any]) -> Iterator[str]:
    """Yield the keys that ask for something which the local backend cannot provide."""
    for key, value in given.items():
        name = key.rpartition(".")[2]
        if name == "env":
            is_met = not any(text.startswith("${") for text in value.values())
        elif name == "workdir":
            is_met = f"{posixpath.normpath(value)}/".startswith(tuple(f"/{top}/" for top in _WORK_FOLDERS))
        else:
            is_met = name in _SUPPORTED_LOCALLY or value in ([], {}) or value == _LOCAL_VALUES.get(name)
        if not is_met:
            yield key


def _seconds(value: Any) -> float | None:
    if value is not None and not 0 < value < float("inf"):
        raise ValueError(value)
    return None if value is None else float(value)
