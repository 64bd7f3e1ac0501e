"""Hydra's config groups: which models, proposers, sandboxes and executors there are to choose from."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import MissingConfigException
from hydra.utils import get_object
from omegaconf import OmegaConf

from meta_harness.records.errors import InputError, suggestion
from meta_harness.records.settings import MODEL_ROLES, Settings

JUDGES = tuple(key for key, role in MODEL_ROLES.items() if role == "judge")
MODELS = tuple(key for key in MODEL_ROLES if key != "embedding")
"""These all choose from the group `model`. Embeddings always come through the OpenAI provider."""
DEFAULTS = {**dict.fromkeys(MODELS, "anthropic"), "proposer": "agent", "sandbox": "auto", "executor": "local"}
_hydra_is_ours = threading.Lock()


@contextmanager
def _own_hydra() -> Iterator[GlobalHydra]:
    """The caller may be a Hydra application itself, and gets its own state back."""
    with _hydra_is_ours:
        theirs = GlobalHydra.instance().hydra
        GlobalHydra.instance().clear()
        try:
            with initialize_config_dir(str(Path(__file__).with_name("conf")), version_base="1.3"):
                yield GlobalHydra.instance()
        finally:
            GlobalHydra.instance().hydra = theirs


@cache
def _composed(choices: tuple[tuple[str, str], ...]) -> dict[str, Any]:
    with _own_hydra() as hydra:
        try:
            overrides = [f"{'model@' * (group in MODELS[1:])}{group}={choice}" for group, choice in choices]
            if all(choice.isidentifier() for _, choice in choices):
                tree: Any = OmegaConf.to_container(compose("config", overrides), resolve=False)
                return {
                    group: tree["proposer"]["model"] if "." in group else tree[group] for group in DEFAULTS
                }
        except MissingConfigException:
            pass
        for group, choice in choices:
            if choice not in (
                known := hydra.config_loader().get_group_options("model" if group in MODELS else group)
            ):
                hint = f" To name a model, use {group}.name={choice}." if group in MODELS else ""
                raise InputError(f"There is no {group}={choice}. {suggestion(choice, known)}{hint}")
    raise InputError(f"These cannot be chosen together: {' '.join(overrides)}.")


def chosen(choices: dict[str, str]) -> dict[str, dict[str, Any]]:
    """Each group's file, as chosen. Nothing is interpolated, so no text can reach into the environment."""
    return _composed(tuple({**DEFAULTS, **choices}.items()))


def choices_of(settings: Settings) -> dict[str, str]:
    models = settings.models()
    return {
        **{key: models[key].kind if key in models else DEFAULTS[key] for key in MODELS},
        "proposer": settings.proposer.kind,
        "sandbox": settings.sandbox,
        "executor": settings.executor,
    }


def implementation(group: str, choices: dict[str, str]) -> Any:
    """A sweep names only a choice. The class comes from what is installed here, never from the sweep."""
    return get_object(chosen(choices)[group]["_target_"])
