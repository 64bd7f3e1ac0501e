"""Decides which model answers a name that a starting harness's SDK code gives, and records that in the sweep.

If the user has named no model, the sweep takes on the one in the code. Otherwise the user's answers in its place.
"""

import re
from collections.abc import Callable

from meta_harness.api.this_machine import state
from meta_harness.evaluation.session import Session
from meta_harness.models.clients import NamedModel
from meta_harness.records.errors import InputError
from meta_harness.records.settings import FURTHER, ModelSettings, Settings
from meta_harness.settings.composing import cost_unit, model_of_kind, require_caps_that_hold

SDK_KINDS = ("anthropic", "openai")
"""The providers whose models have the names that code for their SDKs gives."""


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
        if not named.by_starting_harness and not self._is_in_starting_code(named.name):
            return None
        if named.format == "embeddings":
            key = "embedding"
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

    def _is_in_starting_code(self, name: str) -> bool:
        """The starting harness may name a model on a path that none of its search items took."""
        quoted = re.compile(rb"""["']%s["']""" % re.escape(name.encode(errors="replace")))
        starting = (self._archive.harness(c) for c in self._archive.candidates() if not c.iteration)
        looks_like_a_model = any(letter.isdigit() for letter in name)
        return looks_like_a_model and any(
            quoted.search(code) for files in starting for code in files.values()
        )

    def _adopt(self, named: NamedModel) -> str:
        settings, kind = self._session.settings, "anthropic" if named.format == "messages" else "openai"
        if kind == settings.model.kind:
            model = settings.model.model_copy(update={"name": named.name})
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
