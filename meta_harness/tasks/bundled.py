"""Finds a task or a harness by its path or by its bundled name."""

import os
from pathlib import Path
from typing import Literal

from meta_harness.records.errors import InputError, suggestion

Kind = Literal["tasks", "candidates"]

_MARKERS = {"tasks": "task.yaml", "candidates": "harness.py"}
_NOUNS = {"tasks": "task", "candidates": "harness"}


def bundled_root(kind: Kind) -> Path:
    """Return the folder of bundled tasks or harnesses: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parent.parent
    in_wheel = package / "bundled" / kind
    return in_wheel if in_wheel.is_dir() else package.parent / kind


def locate(kind: Kind, name_or_path: str | Path, *, base: Path | None = None) -> Path:
    """Return the absolute folder. A path, taken relative to `base`, wins over a bundled name."""
    marker, noun = _MARKERS[kind], _NOUNS[kind]
    path = (base or Path()) / os.path.expanduser(name_or_path)
    if os.path.isfile(path / marker):
        return path.resolve()
    if path.name == marker and os.path.isfile(path):
        return path.parent.resolve()

    name = str(name_or_path)
    bundled = {file.parent.name: file.parent for file in bundled_root(kind).glob(f"*/{marker}")}
    if name in bundled:
        return bundled[name]
    if os.path.isdir(path):
        raise InputError(f"The folder {name} has no {marker}, so it is not a {noun}.")
    if os.path.exists(path):
        raise InputError(f"{name} is not a {noun}. Give a folder that holds a file named {marker}.")
    raise InputError(f"There is no folder or bundled {noun} named {name!r}. {suggestion(name, bundled)}")
