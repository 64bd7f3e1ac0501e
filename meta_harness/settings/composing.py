"""Turns overrides into settings, for a new sweep or for one that is opened again."""

import copy
import os
from typing import Any
from urllib.parse import urlsplit

from pydantic import ValidationError

from meta_harness.archive.reader import Archive
from meta_harness.models.endpoint import address, is_loopback
from meta_harness.models.prices import Prices
from meta_harness.records.errors import InputError
from meta_harness.records.settings import MODEL_ROLES, ModelSettings, Settings
from meta_harness.settings import groups
from meta_harness.settings.overrides import Overrides

ACCESS = ("base_url", "key_env", "folder", "concurrency", "retries", "timeout")
MAY_CHANGE = (
    *("iterations", "budget", "stop", "sandbox", "executor", "unfinished", "limits.tool_seconds"),
    *("harbor.variables", "harbor.concurrency"),
    *(f"proposer.{name}" for name in ("turns", "usd", "context_tokens", "shell_seconds")),
    *(f"proposer.{name}" for name in ("command", "read", "seconds", "idle_seconds")),
    *(f"{model}.{name}" for model in MODEL_ROLES for name in ACCESS),
    "python",
)
PATHS = ("python", *(f"{model}.folder" for model in groups.MODELS))
OURS = {"model", "messages", "input", "system", "tools", "stream", "n"} | {
    f"max_{kind}tokens" for kind in ("", "completion_", "output_")
}


def compose(overrides: Overrides, *, proposing: bool = True, judged: bool = False) -> Settings:
    """A judged sweep has a judge, and a second one if any override names it. Any other has neither."""
    _check_unused_roles(overrides)
    second = any(_judge_of(key) == "heldout_judge" and value is not None for key, value in overrides.items())
    judges = groups.JUDGES[: 1 + second] if judged else ()
    overrides = {key: value for key, value in overrides.items() if _judge_of(key) in (None, *judges)}
    choices = {
        group: str(overrides.get(group, default) or "none") for group, default in groups.DEFAULTS.items()
    }
    if not proposing:
        choices["proposer"] = "external"
    if "proposer.model" not in overrides and (usual := groups.chosen(choices)["proposer"].get("_model_")):
        choices["proposer.model"] = usual
    files = groups.chosen(choices)

    def section(group: str) -> dict[str, Any]:
        return {"kind": choices[group], **{k: v for k, v in files[group].items() if k[0] != "_"}}

    own = section("proposer.model") | files["proposer.model"].get("_as_proposer_", {})
    tree = {
        "model": section("model"),
        "proposer": {**section("proposer"), "model": own},
        **{key: section(key) | files[key].get("_as_judge_", {}) for key in judges},
        "sandbox": choices["sandbox"],
        "executor": choices["executor"],
    }
    settings = _validated(tree, {key: value for key, value in overrides.items() if key not in choices})
    if proposing and settings.proposer.command and settings.proposer.kind in ("agent", "knobs", "external"):
        raise InputError(f"proposer={settings.proposer.kind} runs no proposer.command. Add proposer=command.")
    if not files["proposer"].get("_uses_model_") and not (proposing and settings.feedback == "summaries"):
        settings = settings.model_copy(
            update={"proposer": settings.proposer.model_copy(update={"model": None})}
        )
    return settings


def _check_unused_roles(overrides: Overrides) -> None:
    """A slip is an error also in the settings of a judge or a proposer that this command has no use for."""
    named = {group: str(overrides[group]) for group in groups.DEFAULTS if overrides.get(group) is not None}
    groups.chosen(named)
    of_judges = {key: value for key, value in overrides.items() if _judge_of(key) and key not in named}
    if of_judges:
        any_model = {"kind": "any", "name": "any"}
        tree = {role: dict(any_model) for role in ("model", *groups.JUDGES)} | {"proposer": {"kind": "any"}}
        _validated(tree, of_judges)


def _judge_of(key: str) -> str | None:
    return group if (group := key.partition(".")[0]) in groups.JUDGES else None


def reopened(archive: Archive, overrides: Overrides) -> Settings:
    """The sweep's own settings with what may change changed. The sandbox is never taken from the sweep."""
    stored = archive.manifest.settings
    for key, value in overrides.items():
        if (judge := _judge_of(key)) and not getattr(stored, judge) and value is not None:
            raise InputError(
                f"This sweep has no {judge}, and its scores depend on that. Start a new sweep to add one."
            )
    overrides = {
        key: value
        for key, value in overrides.items()
        if not (judge := _judge_of(key)) or getattr(stored, judge)
    }
    choices = {
        group: choice for group, choice in groups.choices_of(stored).items() if group not in MAY_CHANGE
    }
    values = {key: value for key, value in overrides.items() if key not in choices}
    if not stored.proposer.model:
        values = {key: value for key, value in values.items() if not key.startswith("proposer.model.")}
    settings = _validated(
        {**stored.model_dump(), "sandbox": "auto", "executor": "local", "unfinished": "ask"}, values
    )
    # Until the proposer's model has answered once, a slip in its settings can still be put right.
    proposed = archive.has_called_proposer()
    free = (*MAY_CHANGE, *(() if proposed else ("proposer.model",)))
    for key, value in overrides.items():
        was = choices[key] if key in choices else _at(stored.model_dump(), key)
        changed = was != (value if key in choices else _at(settings.model_dump(), key))
        if changed and (key in choices or not f"{key}.".startswith(tuple(f"{name}." for name in free))):
            raise InputError(
                f"{key} is frozen at {was} in this sweep, since its scores depend on it. Start a new sweep to "
                "change it. Iterations, budget, stop rules, addresses, keys and concurrency may change."
            )
    return settings


def _at(tree: Any, key: str) -> Any:
    for name in key.split("."):
        tree = tree.get(name) if isinstance(tree, dict) else None
    return tree


def _validated(defaults: dict[str, Any], values: Overrides) -> Settings:
    tree = copy.deepcopy(defaults)
    for key, value in values.items():
        *path, name = key.split(".")
        node = tree
        for step in path:
            if not isinstance(node.get(step), dict):
                node[step] = {}
            node = node[step]
        is_path = key in PATHS and isinstance(value, str)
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
    for key, model in settings.models().items():
        _check(key, model)
    return settings


def local_paths(settings: Settings) -> dict[str, str]:
    """The settings that this machine remembers, since the sweep must not hold them."""
    paths = {f"{key}.folder": model.folder for key, model in settings.models().items()}
    return {key: path for key, path in {**paths, "python": settings.python}.items() if path}


def _check(key: str, model: ModelSettings) -> None:
    if taken := sorted(OURS & model.extra.keys()):
        raise InputError(f"{key}.extra cannot set {taken[0]}: calls could then not be metered or replayed.")
    url = urlsplit(model.base_url or "")
    if url.username or url.password or url.query:
        raise InputError(
            f"{key}.base_url is stored in the sweep, so it takes no key or query. Use {key}.key_env."
        )
    if model.kind == "local" and model.name.startswith(("/", "~", ".")):
        raise InputError(
            f"{key}.name is stored in the sweep. Give a name there, and the path as {key}.folder."
        )


def require_caps_that_hold(settings: Settings) -> None:
    """A dollar cap means nothing for a paid model whose price is unknown."""
    for key, model in settings.models().items():
        # A plug-in provider may have no address, and nothing says that it is free.
        is_on_this_machine = is_loopback(address(model) or "")
        if not is_on_this_machine and settings.budget.tokens is None and not Prices(model).known:
            raise InputError(
                f"The price of {model.name} is unknown, so budget.usd cannot hold. State it in dollars per "
                f"million tokens, with {key}.price.input= and {key}.price.output=, or set budget.tokens."
            )
    if settings.winner.max_usd is not None and not Prices(settings.model).known:
        raise InputError("winner.max_usd needs a price: set model.price.input and model.price.output.")
