"""Hydra's config groups: which models, proposers, sandboxes and executors there are to choose from.

An entry in `conf/` names its class as `_target_`, and any defaults that differ from `records/settings.py`.
Other keys that start with an underscore describe the choice, and are not settings.
"""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.utils import get_object
from omegaconf import OmegaConf

from meta_harness.records.errors import InputError, suggestion
from meta_harness.records.settings import FURTHER, MODEL_ROLES

JUDGES = tuple(key for key, role in MODEL_ROLES.items() if role == "judge")
ON_DEMAND = (*JUDGES, "user")
"""A sweep has these models only if its tasks need them."""
MODELS = tuple(key for key in MODEL_ROLES if key != "embedding")
"""These all choose from the group `model`. Embeddings always come through the OpenAI provider."""
DEFAULTS = {**dict.fromkeys(MODELS, "anthropic"), "proposer": "agent", "sandbox": "auto", "executor": "local"}
_hydra_lock = threading.Lock()
_entries: dict[str, dict[str, Any]] = {}


@dataclass(frozen=True)
class ProposerTraits:
    """What a proposer's config entry says about it, in keys such as `_uses_model_`."""

    uses_model: bool = False
    model: str = ""
    """The kind of model that it uses unless the user chooses one."""
    harnesses: Sequence[str] = ()
    """Bundled starting harnesses that it needs."""
    ignores_command: bool = False
    """If true, setting `proposer.command` is an error."""
    parallel: bool = False
    """Whether the plan may run several of its iterations at once without being asked to."""
    turns: int = 25
    """How many calls one of its iterations typically makes."""
    turn: Mapping[str, int] | None = None
    """The tokens of a typical one of those calls, as the fields of a `Usage`, if they have been measured."""
    single_call: bool = False
    """Whether it makes one call for each proposal, in place of a conversation."""


def proposer_traits(kind: str) -> ProposerTraits:
    entry = chosen({"proposer": kind})["proposer"]
    keys = {trait.name: f"_{trait.name}_" for trait in fields(ProposerTraits)}
    return ProposerTraits(**{name: entry[key] for name, key in keys.items() if key in entry})


def chosen(choices: dict[str, str]) -> dict[str, dict[str, Any]]:
    """Return the config entry of each choice, by the setting that made it."""
    names = {setting: f"{_group_of(setting)}/{choice}" for setting, choice in choices.items()}
    if new := {setting: choices[setting] for setting, name in names.items() if name not in _entries}:
        _entries.update({names[setting]: entry for setting, entry in _compose(new).items()})
    return {setting: _entries[name] for setting, name in names.items()}


def implementation(setting: str, choice: str) -> Any:
    """Return the class behind a choice. It comes from what is installed here, so a sweep can never name one."""
    return get_object(chosen({setting: choice})[setting]["_target_"])


def _group_of(setting: str) -> str:
    return "model" if setting in MODELS or setting.startswith(FURTHER) else setting


def _compose(choices: dict[str, str]) -> dict[str, dict[str, Any]]:
    """Load the entries in one call, which is slow. Nothing is interpolated, so none can read the environment."""
    with _own_hydra() as hydra:
        for setting, choice in choices.items():
            known = hydra.config_loader().get_group_options(_group_of(setting))
            if choice not in known:
                hint = (
                    f" To name a model, use {setting}.name={choice}." if _group_of(setting) == "model" else ""
                )
                raise InputError(f"There is no {setting}={choice}. {suggestion(choice, known)}{hint}")
        packages = {setting: f"choice{number}" for number, setting in enumerate(choices)}
        overrides = [f"+{_group_of(setting)}@{packages[setting]}={choices[setting]}" for setting in choices]
        tree: Any = OmegaConf.to_container(compose(overrides=overrides), resolve=False)
    return {setting: tree[package] for setting, package in packages.items()}


@contextmanager
def _own_hydra() -> Iterator[GlobalHydra]:
    """The caller may be a Hydra application itself, so its global state is put back afterwards."""
    with _hydra_lock:
        callers = GlobalHydra.instance().hydra
        GlobalHydra.instance().clear()
        try:
            with initialize_config_dir(str(Path(__file__).with_name("conf")), version_base="1.3"):
                yield GlobalHydra.instance()
        finally:
            GlobalHydra.instance().hydra = callers
