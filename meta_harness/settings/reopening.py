"""Applies overrides to a sweep that exists. Settings that its scores depend on cannot change."""

from typing import Any

from meta_harness.records.errors import InputError
from meta_harness.records.settings import MODEL_ROLES, Settings
from meta_harness.settings import groups
from meta_harness.settings.composing import judge_of, validated
from meta_harness.settings.overrides import Overrides

ACCESS = ("base_url", "key_env", "folder", "concurrency", "retries", "timeout")
"""How a model is reached. None of these decides its replies."""
MAY_CHANGE = (
    *("iterations", "budget", "stop", "sandbox", "executor", "python", "unfinished", "limits.tool_seconds"),
    *("harbor.variables", "harbor.concurrency"),
    *(f"proposer.{name}" for name in ("turns", "usd", "context_tokens", "shell_seconds")),
    *(f"proposer.{name}" for name in ("command", "read", "seconds", "idle_seconds")),
    *(f"{model}.{name}" for model in MODEL_ROLES for name in ACCESS),
)
NEVER_FROM_THE_SWEEP = {"sandbox": "auto", "executor": "local", "unfinished": "ask"}
"""A sweep may be somebody else's, so these start from their defaults in every command."""


def reopened(stored: Settings, overrides: Overrides, *, has_proposed: bool) -> Settings:
    """Return the stored settings with the overrides applied, or raise if one of them is frozen.

    Until the proposer's model `has_proposed`, a mistake in its settings can still be put right.
    """
    overrides = _without_absent_judges(stored, overrides)
    fixed_choices = _fixed_choices(stored)
    values = {key: value for key, value in overrides.items() if key not in fixed_choices}
    if not stored.proposer.model:
        values = {key: value for key, value in values.items() if not key.startswith("proposer.model.")}
    settings = validated(stored.model_dump() | NEVER_FROM_THE_SWEEP, values)

    changeable = MAY_CHANGE if has_proposed else (*MAY_CHANGE, "proposer.model")
    before, after = stored.model_dump(), settings.model_dump()
    for key, value in overrides.items():
        if key in fixed_choices:
            _require_same(key, fixed_choices[key], value)
        elif not any(f"{key}.".startswith(f"{name}.") for name in changeable):
            _require_same(key, _value_at(before, key), _value_at(after, key))
    return settings


def _fixed_choices(stored: Settings) -> dict[str, str]:
    """The kinds of proposer and model. A role that the sweep lacks counts as having the default kind."""
    kinds = {key: groups.DEFAULTS[key] for key in groups.MODELS}
    kinds |= {key: model.kind for key, model in stored.models().items() if key in groups.MODELS}
    return kinds | {"proposer": stored.proposer.kind}


def _without_absent_judges(stored: Settings, overrides: Overrides) -> Overrides:
    kept = {}
    for key, value in overrides.items():
        judge = judge_of(key)
        if not judge or getattr(stored, judge):
            kept[key] = value
        elif value is not None:
            raise InputError(
                f"This sweep has no {judge}, and its scores depend on that. Start a new sweep to add one."
            )
    return kept


def _require_same(key: str, stored: object, wanted: object) -> None:
    if stored != wanted:
        raise InputError(
            f"{key} is frozen at {stored} in this sweep, since its scores depend on it. Start a new sweep to "
            "change it. Iterations, budget, stop rules, addresses, keys and concurrency may change."
        )


def _value_at(tree: Any, key: str) -> Any:
    for name in key.split("."):
        tree = tree.get(name) if isinstance(tree, dict) else None
    return tree
