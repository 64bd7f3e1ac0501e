"""Decides which model answers a name that a starting harness's SDK code gives, and records that in the sweep.

If the user has named no model, the sweep takes on the one in the code. Otherwise the user's answers in its place.
"""

import re
from collections.abc import Callable, Collection
from typing import Any

from meta_harness.api.this_machine import state
from meta_harness.evaluation.session import Session
from meta_harness.models.clients import NamedModel
from meta_harness.records.errors import InputError
from meta_harness.records.manifest import Manifest
from meta_harness.records.settings import FURTHER, ModelSettings, Settings
from meta_harness.search.model_names import is_in_starting_code
from meta_harness.settings.composing import cost_unit, model_of_kind, require_caps_that_hold
from meta_harness.settings.overrides import Overrides, is_within

SDK_KINDS = ("anthropic", "openai")
"""The providers whose models have the names that code for their SDKs gives."""


def naming_rules(settings: Settings, overrides: Overrides, made_from: Manifest | None) -> dict[str, Any]:
    """Return the fields of a new sweep's manifest that decide which model answers a name."""
    if not made_from:
        adopts = "model.name" not in overrides and settings.model.kind in SDK_KINDS
        return {"named_models": {}, "adopts_models": adopts}
    models, before = settings.harness_models(), made_from.settings.harness_models()
    earlier = {model.name: key for key, model in reversed(before.items())}
    earlier |= made_from.earlier_models | (made_from.named_models or {})
    adopted = {
        name: key for name, key in made_from.adopted.items() if key in models and models[key].name == name
    }
    return {
        "named_models": adopted,
        "earlier_models": {name: key for name, key in earlier.items() if key in models},
        "adopts_models": made_from.adopts_models and settings.model.identity == made_from.model,
    }


def replaced_models(manifest: Manifest, given: Collection[str]) -> set[str]:
    """Return the keys of the models from the code that a newly `given` main model is to answer for."""
    if {"model", "model.name"}.isdisjoint(given):
        return set()
    return {key for key in manifest.adopted.values() if not any(is_within(k, key) for k in given)}


class NamedModels:
    def __init__(
        self, session: Session, named: dict[str, str], connect: Callable[[str, ModelSettings], None]
    ) -> None:
        """`named` is the mapping that the session's clients look names up in. `connect` adds a client to them."""
        self._session = session
        self._archive = session.archive
        self._named = named
        self._connect = connect

    def route(self, named: NamedModel) -> str | None:
        """Return the key of the model that answers from now on, or None if only a proposal names this one."""
        if not named.by_starting_harness and not is_in_starting_code(self._archive, named.name):
            return None
        if named.format == "embeddings":
            key = "embedding"
        elif earlier := self._archive.manifest.earlier_models.get(named.name):
            key = earlier
        elif named.name in self._session.settings.models:
            key = FURTHER + named.name
        elif not self._archive.manifest.adopts_models:
            key = "model"
        else:
            try:
                return self._adopt(named)
            except InputError as error:
                if not named.by_starting_harness:
                    return None
                reason = str(error).partition("\n")[0]
                raise InputError(
                    f"A starting harness names the model {named.name}. {reason}\n"
                    "To score it on another model, start a new sweep with model.name=MODEL."
                ) from None
        known = self._archive.manifest.swaps
        self._record(named.name, key, self._archive.manifest.settings)
        for swap in self._archive.manifest.swaps[len(known) :]:
            self._session.progress.say(swap)
        return key

    def _adopt(self, named: NamedModel) -> str:
        settings, kind = self._session.settings, "anthropic" if named.format == "messages" else "openai"
        if kind == settings.model.kind:
            model = settings.model.model_copy(update={"name": named.name, "price": None})
        else:
            model = model_of_kind(kind, named.name)
        short_name = re.sub(r"[^A-Za-z0-9_]+", "-", named.name).strip("_-") or "named"
        while short_name in settings.models:
            short_name += "-2"
        extended = {"models": {**settings.models, short_name: model}}
        require_caps_that_hold(settings.model_copy(update=extended))
        self._connect(FURTHER + short_name, model)
        self._session.evaluator.settings = settings.model_copy(update=extended)
        self._record(
            named.name, FURTHER + short_name, self._archive.manifest.settings.model_copy(update=extended)
        )
        self._session.progress.say(f"The code names the model {named.name}, and is scored on it.")
        return FURTHER + short_name

    def _record(self, name: str, key: str, settings: Settings) -> None:
        self._named[name] = key
        changes = {
            "settings": settings,
            "named_models": dict(self._named),
            "further_models": settings.further_identities,
            "cost_unit": cost_unit(settings),
        }
        self._archive.change_manifest(self._archive.manifest.model_copy(update=changes))
        state.remember(self._archive.manifest, state.state_of(self._archive.manifest))
