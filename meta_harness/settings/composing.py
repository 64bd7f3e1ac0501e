"""Turns a user's overrides into the checked settings of a new sweep."""

import copy
import os
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from pydantic import ValidationError

from meta_harness.models.endpoint import address, is_loopback
from meta_harness.models.prices import Prices
from meta_harness.records.errors import InputError
from meta_harness.records.manifest import CostUnit
from meta_harness.records.settings import FURTHER, ModelSettings, Settings
from meta_harness.settings import groups
from meta_harness.settings.overrides import Overrides, as_main_model, further_model_of, is_within

PATH_KEYS = ("python", *(f"{model}.folder" for model in groups.MODELS))
RESERVED_REQUEST_FIELDS = {
    *("model", "messages", "input", "system", "tools", "stream", "n"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens"),
}


def compose(
    overrides: Overrides, *, proposing: bool = True, judged: bool = False, with_user: bool = False
) -> Settings:
    """Build a new sweep's settings from the defaults, the chosen config entries and the user's overrides.

    Only a `judged` sweep has judges, and only one `with_user` a model for the user. One that is not `proposing`
    gets a proposer that needs nothing.
    """
    _check_unused_roles(overrides)
    roles = list(_judges_wanted(overrides)) if judged else []
    if with_user:
        roles.append("user")
    overrides = {key: value for key, value in overrides.items() if on_demand_role_of(key) in (None, *roles)}
    choices = _choices(overrides, proposing)
    values = {key: value for key, value in overrides.items() if key not in choices}
    of_further = {key: value for key, value in values.items() if is_within(key, "models")}
    of_others = {key: value for key, value in values.items() if key not in of_further}
    settings = _with_further_models(validated(default_tree(choices, roles), of_others), of_further)
    return with_checked_proposer(settings, proposing)


def _with_further_models(settings: Settings, overrides: Overrides) -> Settings:
    """Add the models under `models`. One whose kind is not given has the main model's provider and address."""
    if "models" in overrides:
        raise InputError("Give each further model a short name, as in models.cheap.name=claude-haiku-5-5.")
    further = {}
    for key in dict.fromkeys(filter(None, map(further_model_of, overrides))):
        if key in overrides:
            own = _section(key, str(overrides[key]))
        elif f"{key}.name" in overrides:
            keeps_price = settings.model.is_local
            own = settings.model.model_dump(exclude=set() if keeps_price else {"price"})
        else:
            raise InputError(f"Say which model {key} is, with {key}.name=MODEL.")
        further[key.removeprefix(FURTHER)] = own
    if not further:
        return settings
    values = {key: value for key, value in overrides.items() if key != further_model_of(key)}
    tree = {"model": dict(settings.model), "proposer": {"kind": "any"}, "models": further}
    return settings.model_copy(update={"models": validated(tree, values).models})


def model_of_kind(kind: str, name: str) -> ModelSettings:
    """Return the settings of a model that has its provider's defaults."""
    return ModelSettings.model_validate(_section("model", kind) | {"name": name})


def cost_unit(settings: Settings) -> CostUnit:
    """A sweep counts dollars if it can, where it has several models or its goal is to save money."""
    saves = settings.goal == "cheaper"
    models = [*settings.harness_models().values(), settings.embedding if saves else None]
    prices = [Prices(model) for model in models if model]
    are_known = all(price.known for price in prices)
    are_priced = are_known and any(price.at_most(1000, 1000).usd for price in prices)
    return "usd" if (settings.models or saves) and are_priced else "tokens"


def with_checked_proposer(settings: Settings, proposing: bool) -> Settings:
    """Refuse settings that the proposer cannot follow, and drop its model if nothing would call that."""
    proposer, traits = settings.proposer, groups.proposer_traits(settings.proposer.kind)
    if proposing and proposer.command and traits.ignores_command:
        raise InputError(f"proposer={proposer.kind} runs no proposer.command. Add proposer=command.")
    if proposing and proposer.kind == "external" and (proposer.parallel or 1) > 1:
        raise InputError("proposer=external works on one iteration at a time. Remove proposer.parallel.")
    writes_summaries = proposing and settings.feedback == "summaries"
    if traits.uses_model or writes_summaries:
        return settings
    return settings.model_copy(update={"proposer": proposer.model_copy(update={"model": None})})


def _judges_wanted(overrides: Overrides) -> tuple[str, ...]:
    """A second judge is used as soon as any override names it."""
    given = {on_demand_role_of(key) for key, value in overrides.items() if value is not None}
    return groups.JUDGES if "heldout_judge" in given else ("judge",)


def _choices(overrides: Overrides, proposing: bool) -> dict[str, str]:
    choices = {
        group: str(overrides.get(group, default) or "none") for group, default in groups.DEFAULTS.items()
    }
    if not proposing:
        choices["proposer"] = "external"
    if "proposer.model" not in overrides and (usual := groups.proposer_traits(choices["proposer"]).model):
        choices["proposer.model"] = usual
    return choices


def default_tree(choices: dict[str, str], on_demand: Sequence[str]) -> dict[str, Any]:
    groups.chosen(choices)  # Hydra loads all the entries faster in one call.

    def section(group: str, role_key: str = "") -> dict[str, Any]:
        return _section(group, choices[group], role_key)

    return {
        "model": section("model"),
        "proposer": {**section("proposer"), "model": section("proposer.model", "_as_proposer_")},
        # A simulated user that ignores its instructions spoils a score, so it gets the judge's capable default.
        **{role: section(role, "_as_judge_") for role in on_demand},
        "sandbox": choices["sandbox"],
        "executor": choices["executor"],
    }


def _section(setting: str, choice: str, role_key: str = "") -> dict[str, Any]:
    entry = groups.chosen({setting: choice})[setting]
    own = {key: value for key, value in entry.items() if not key.startswith("_")}
    return {"kind": choice, **own, **entry.get(role_key, {})}


def _check_unused_roles(overrides: Overrides) -> None:
    """A mistake is an error also in the settings of a judge, user or proposer that this command has no use for."""
    named = {group: str(overrides[group]) for group in groups.DEFAULTS if overrides.get(group) is not None}
    groups.chosen(groups.DEFAULTS | named)
    of_roles = {key: value for key, value in overrides.items() if on_demand_role_of(key) and key not in named}
    if of_roles:
        models = {role: {"kind": "any", "name": "any"} for role in ("model", *groups.ON_DEMAND)}
        validated({**models, "proposer": {"kind": "any"}}, of_roles)


def on_demand_role_of(key: str) -> str | None:
    """Return the judge or the simulated user that a setting belongs to, if any."""
    group = key.partition(".")[0]
    return group if group in groups.ON_DEMAND else None


def validated(defaults: dict[str, Any], values: Overrides) -> Settings:
    """Apply `values`, whose keys are dotted, to a tree of defaults, and check the result."""
    tree = copy.deepcopy(defaults)
    for key, value in values.items():
        *path, name = key.split(".")
        node = tree
        for step in path:
            if not isinstance(node.get(step), dict):
                node[step] = {}
            node = node[step]
        is_path = as_main_model(key) in PATH_KEYS and isinstance(value, str)
        node[name] = os.path.abspath(os.path.expanduser(value)) if is_path else value
    if isinstance(tree.get("embedding"), dict):
        tree["embedding"]["kind"] = "openai"
    try:
        settings = Settings.model_validate(tree)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        given = "" if first["type"] == "missing" else f"={first['input']}"
        raise InputError(f"The setting {key}{given} cannot be used: {first['msg']}.") from None
    for key, model in settings.all_models().items():
        _check_model(key, model)
    if settings.goal == "cheaper" and settings.stop.target is not None and not 0 < settings.stop.target <= 1:
        raise InputError(
            "With goal=cheaper, stop.target is the share of the baseline's cost to save, such as 0.5 for half."
        )
    return settings


def local_paths(settings: Settings) -> dict[str, str]:
    """Return the settings that are paths. This machine remembers them, because a sweep must not hold any."""
    paths = {f"{key}.folder": model.folder for key, model in settings.all_models().items()}
    return {key: path for key, path in {**paths, "python": settings.python}.items() if path}


def _check_model(key: str, model: ModelSettings) -> None:
    if taken := sorted(RESERVED_REQUEST_FIELDS & model.extra.keys()):
        raise InputError(f"{key}.extra cannot set {taken[0]}: calls could then not be metered or replayed.")
    url = urlsplit(model.base_url or "")
    if url.username or url.password or url.query:
        raise InputError(
            f"{key}.base_url is stored in the sweep, so it takes no key or query. Use {key}.key_env."
        )
    if model.is_local and model.name.startswith(("/", "~", ".")):
        raise InputError(
            f"{key}.name is stored in the sweep. Give a name there, and the path as {key}.folder."
        )


def require_caps_that_hold(settings: Settings) -> None:
    """A dollar cap means nothing for a paid model whose price is unknown."""
    for key, model in settings.all_models().items():
        # A plug-in provider may have no address, and nothing says that it is free.
        is_on_this_machine = is_loopback(address(model) or "")
        if not is_on_this_machine and settings.budget.tokens is None and not Prices(model).known:
            raise InputError(
                f"The price of {model.name} is unknown, so budget.usd cannot hold. State it in dollars per "
                f"million tokens, with {key}.price.input= and {key}.price.output=, or set budget.tokens."
            )
    for key, model in settings.harness_models().items():
        if settings.winner.max_usd is not None and not Prices(model).known:
            raise InputError(f"winner.max_usd needs a price: set {key}.price.input and {key}.price.output.")
