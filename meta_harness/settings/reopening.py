"""Applies overrides to the settings of a sweep that exists. Those that its scores depend on cannot change."""

from typing import Any

from meta_harness.records.errors import InputError
from meta_harness.records.settings import ACCESS, MODEL_ROLES, Settings
from meta_harness.settings import groups
from meta_harness.settings.composing import default_tree, on_demand_role_of, validated, with_checked_proposer
from meta_harness.settings.overrides import Overrides, as_main_model, further_model_of, is_within

MAY_CHANGE = (
    *("iterations", "budget", "stop", "race", "tune", "proposer", "track"),
    *("sandbox", "executor", "python", "unfinished", "limits.tool_seconds"),
    *("harbor.variables", "harbor.concurrency"),
    *(f"{model}.{name}" for model in MODEL_ROLES for name in ACCESS),
)
PROPOSER_CHOICES = ("proposer", "proposer.model")
NEVER_FROM_THE_SWEEP = {"sandbox": "auto", "executor": "local", "unfinished": "ask"}
"""A sweep may be somebody else's, so these start from their defaults in every command."""


def reopened(stored: Settings, overrides: Overrides, *, proposing: bool) -> Settings:
    """Return the stored settings with the overrides applied, or raise if one of them is frozen."""
    overrides = _without_absent_roles(stored, overrides)
    tree: dict[str, Any] = stored.model_dump() | NEVER_FROM_THE_SWEEP
    if proposing:
        tree["proposer"] = _proposer_tree(stored, overrides)
        model = tree["proposer"]["model"]
        if model["kind"] != "local" and overrides.get("proposer.model.name", model["name"]) != model["name"]:
            model["price"] = None  # It was stated for the model that is being replaced.
    else:
        _require_same("proposer", stored.proposer.kind, overrides.get("proposer", stored.proposer.kind))
        overrides = {key: value for key, value in overrides.items() if not is_within(key, "proposer")}
    fixed_choices = _fixed_choices(stored)
    for key in overrides:
        if is_within(key, "models") and further_model_of(key) not in fixed_choices:
            raise InputError(
                f"This sweep has no {further_model_of(key) or key}. Start a new sweep to add a model."
            )
    values = {k: v for k, v in overrides.items() if k not in (*fixed_choices, *PROPOSER_CHOICES)}
    main = validated(tree, {key: value for key, value in values.items() if key.startswith("model.")}).model
    tree["models"] = {name: m.following(stored.model, main).model_dump() for name, m in stored.models.items()}
    settings = validated(tree, values)

    before, after = stored.model_dump(), settings.model_dump()
    for key, value in overrides.items():
        if key in fixed_choices:
            _require_same(key, fixed_choices[key], value)
        elif not any(is_within(as_main_model(key), name) for name in MAY_CHANGE):
            _require_same(key, _value_at(before, key), _value_at(after, key))
    return with_checked_proposer(settings, proposing)


def _proposer_tree(stored: Settings, overrides: Overrides) -> dict[str, Any]:
    """Another kind of proposer starts from its own defaults. It keeps the sweep's model if it can use that."""
    old = stored.proposer
    kind = str(overrides.get("proposer", old.kind))
    usual_model = groups.proposer_traits(kind).model if kind != old.kind or not old.model else ""
    model_kind = usual_model or (old.model.kind if old.model else groups.DEFAULTS["proposer.model"])
    model_kind = str(overrides.get("proposer.model", model_kind))
    keeps_model = old.model and old.model.kind == model_kind
    if kind == old.kind and keeps_model:
        return old.model_dump()
    choices = groups.DEFAULTS | {"proposer": kind, "proposer.model": model_kind}
    tree: dict[str, Any] = default_tree(choices, on_demand=())["proposer"]
    if kind == old.kind:
        return old.model_dump() | {"model": tree["model"]}
    # A limit on cost that the user has set must not lapse unnoticed.
    return tree | old.model_dump(include={"usd", "model"} if keeps_model else {"usd"})


def _fixed_choices(stored: Settings) -> dict[str, str]:
    """Return the kinds of model that scores depend on. A role that the sweep lacks has the default kind."""
    models = stored.all_models()
    roles = (key for key in (*groups.MODELS, *stored.harness_models()) if key not in PROPOSER_CHOICES)
    return {key: models[key].kind if key in models else groups.DEFAULTS[key] for key in roles}


def _without_absent_roles(stored: Settings, overrides: Overrides) -> Overrides:
    kept = {}
    for key, value in overrides.items():
        role = on_demand_role_of(key)
        if not role or getattr(stored, role):
            kept[key] = value
        elif value is not None:
            raise InputError(
                f"This sweep has no {role}, and its scores depend on that. Start a new sweep to add one."
            )
    return kept


def _require_same(key: str, stored: object, wanted: object) -> None:
    if stored != wanted:
        raise InputError(
            f"{key} is frozen at {stored} in this sweep, since its scores depend on it. Start a new sweep to "
            "change it. Iterations, budget, stop rules, the proposer, addresses, keys and concurrency may change."
        )


def _value_at(tree: Any, key: str) -> Any:
    for name in key.split("."):
        tree = tree.get(name) if isinstance(tree, dict) else None
    return tree
