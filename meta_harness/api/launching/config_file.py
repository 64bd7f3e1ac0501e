"""`--config FILE`: tasks, harnesses, settings and a grid, in YAML."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from meta_harness.api.launching.launch import Launch
from meta_harness.records.errors import InputError
from meta_harness.settings.groups import MODELS
from meta_harness.settings.overrides import Axes, Overrides, checked, flatten, is_open_ended, values_of


class _Loader(yaml.SafeLoader):
    """Numbers, booleans and dates come out as written, and are typed once their setting is known."""


for _tag in ("bool", "int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: node.value)


@dataclass(frozen=True)
class ConfigFile:
    tasks: tuple[str, ...] = ()
    harnesses: tuple[str, ...] = ()
    overrides: Overrides = field(default_factory=dict)
    axes: Axes = field(default_factory=dict)

    @classmethod
    def read(cls, place: str | Path | None) -> "ConfigFile":
        if not place:
            return cls()
        path = Path(place).expanduser()
        try:
            as_text, typed = (yaml.load(path.read_bytes(), each) or {} for each in (_Loader, yaml.SafeLoader))
        except (OSError, yaml.YAMLError) as error:
            raise InputError(f"The configuration {path} cannot be read: {error}") from None
        if not isinstance(as_text, dict):
            raise InputError(f"{path} must hold settings as `key: value` lines.")
        tasks, harnesses, grid = (as_text.pop(key, None) for key in ("tasks", "harnesses", "grid"))
        typed = {key: value for key, value in typed.items() if key in as_text}
        options = {key: value for key, value in flatten(typed).items() if is_open_ended(key)}
        return cls(
            _beside(path, tasks), _beside(path, harnesses), flatten(as_text) | options, _axes(path, grid)
        )

    @classmethod
    def of_one_sweep(cls, place: str | Path | None) -> "ConfigFile":
        if (file := cls.read(place)).axes:
            raise InputError(f"{place} holds a grid of sweeps. Run it with `meta-harness run --config`.")
        return file

    def axes_without(self, fixed: Overrides) -> Axes:
        return {key: values for key, values in self.axes.items() if key not in fixed}

    def apply_to(self, launch: Launch) -> Launch:
        """Fill in what the launch leaves open. If it picks another kind of model, the file's settings for it go."""
        given, own = launch.overrides, self.overrides
        swapped = tuple(f"{key}." for key in MODELS if key in given and key in own and given[key] != own[key])
        return replace(
            launch,
            tasks=launch.tasks or self.tasks,
            harnesses=launch.harnesses or self.harnesses,
            overrides={key: value for key, value in own.items() if not key.startswith(swapped)} | given,
        )


def _beside(path: Path, entries: Any) -> tuple[str, ...]:
    names = map(str, entries if isinstance(entries, list) else [entries] if entries else [])
    return tuple(str(path.parent / name) if (path.parent / name).exists() else name for name in names)


def _axes(path: Path, grid: Any) -> Axes:
    if grid and not (isinstance(grid, dict) and all(isinstance(v, list) and v for v in grid.values())):
        raise InputError(f"`grid` in {path} must give each setting a list, such as `seed: [0, 1, 2]`.")
    axes = {checked(str(key)): values for key, values in (grid or {}).items()}
    return {
        key: [one for value in values for one in values_of(key, _word(value), several=False)]
        for key, values in axes.items()
    }


def _word(value: Any) -> str:
    return "null" if value is None else str(value)
