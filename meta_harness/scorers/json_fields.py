"""The scorer `json`: the answer is a JSON object or array, and is compared with the target field by field."""

import json
import re
import warnings
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for
from pydantic import JsonValue, field_validator
from referencing import Registry
from referencing.exceptions import Unresolvable

from meta_harness.records.plain import listed
from meta_harness.records.task import Grade, Item, TaskSpec
from meta_harness.scorers.base import UnreadableTarget
from meta_harness.scorers.structures import (
    canonical_json,
    canonical_value,
    read_exactly,
    read_structure,
    without_fence,
)
from meta_harness.scorers.text import MOST_LISTED, MarkerOptions, TextScorer, quote
from meta_harness.scorers.typography import composed

MOST_VALUE_CHARACTERS = 80

Place = tuple[str | int, ...]

# pydantic warns that `schema` is also the name of one of its deprecated methods.
with warnings.catch_warnings(action="ignore"):

    class JsonOptions(MarkerOptions):
        schema: dict[str, JsonValue] | None = None  # type: ignore[assignment]
        partial_credit: bool = True
        case_sensitive: bool = True
        ignore_extra: bool = False
        """Whether fields that the target lacks cost nothing. Further entries of a list always cost."""

        @field_validator("schema")
        @classmethod
        def _is_a_schema(cls, schema: dict[str, JsonValue] | None) -> dict[str, JsonValue] | None:
            try:
                validator_for(schema or {}, Draft202012Validator).check_schema(schema or {})
            except SchemaError as error:
                raise ValueError(
                    f"this is not a JSON Schema: at {error.json_path}, {error.message}"
                ) from None
            return schema


class JsonScorer(TextScorer):
    options_type = JsonOptions
    options: JsonOptions
    description = (
        "The answer must be JSON alone. It scores the share of fields that equal the target's, and missing and "
        "further fields count as wrong. Types matter, and null is the same as leaving a field out. An answer that "
        "breaks the schema, if there is one, scores 0."
    )
    answer_kind = "json"
    targets_are_labels = False
    answer_lists = ()

    def __init__(self, spec: TaskSpec) -> None:
        super().__init__(spec)
        self.needs_target = self.options.schema is None

    def best_grade(self, answer: str, item: Item) -> Grade:
        if item.target is None:
            return self._refusal(answer) or Grade(score=1)
        return super().best_grade(answer, item)

    def compare(self, answer: str, target: str) -> Grade:
        if refusal := self._refusal(answer):
            return refusal.model_copy(update={"metrics": {"exact_match": 0}})
        wanted_value, given_value = (read_exactly(self.options.body(text)) for text in (target, answer))
        if type(wanted_value) is not type(given_value):
            kind = "an object" if isinstance(wanted_value, dict) else "an array"
            return Grade(score=0, feedback=f"The answer must be {kind}.", metrics={"exact_match": 0})
        wanted, given = dict(_fields(wanted_value)), dict(_fields(given_value))
        missing = [place for place in wanted if place not in given]
        wrong = [place for place in wanted if place in given and not self._same(given[place], wanted[place])]
        extra = [place for place in given if place not in wanted and not self._is_free(place, wanted_value)]
        faults = {
            "Wrong": [f"{_name(p)} (expected {_short(wanted[p])}, got {_short(given[p])})" for p in wrong],
            "Missing": [f"{_name(place)} (expected {_short(wanted[place])})" for place in missing],
            "Not in the target": [_name(place) for place in extra],
        }
        if not any(faults.values()):
            return Grade(score=1, metrics={"exact_match": 1})
        share = (len(wanted) - len(missing) - len(wrong)) / (len(wanted) + len(extra))
        return Grade(
            score=share if self.options.partial_credit else 0,
            feedback=" ".join(
                f"{fault}: {listed(names, MOST_LISTED)}." for fault, names in faults.items() if names
            ),
            metrics={"exact_match": 0},
        )

    def check_target(self, target: str) -> None:
        if canonical_json(self.options.body(target)) is None:
            raise UnreadableTarget(f"the target {quote(target)} is not a JSON object or array.")
        if errors := self._schema_errors(target):
            raise UnreadableTarget(f"the target breaks the schema: {errors}. Correct one of them.")

    def canonical_form(self, answer: str) -> str:
        return canonical_json(self.options.body(answer)) or answer.strip()

    def _refusal(self, answer: str) -> Grade | None:
        if canonical_json(self.options.body(answer)) is None:
            return Grade(
                score=0, feedback=f"The answer must be JSON, with nothing around it. Got {quote(answer)}."
            )
        errors = self._schema_errors(answer)
        return Grade(score=0, feedback=f"The answer breaks the schema: {errors}.") if errors else None

    def _same(self, given: str, wanted: str) -> bool:
        given, wanted = composed(given), composed(wanted)
        return given == wanted or (not self.options.case_sensitive and given.casefold() == wanted.casefold())

    def _is_free(self, place: Place, target: Any) -> bool:
        """Whether `ignore_extra` covers the field. One that the target sets to null is not extra."""
        if not self.options.ignore_extra:
            return False
        for step in place:
            if isinstance(target, dict) and step not in target:
                return True
            parts = dict(enumerate(target)) if isinstance(target, list) else target
            if not isinstance(parts, dict) or step not in parts:
                return False
            target = parts[step]
        return False

    @cached_property
    def _validator(self) -> Any:
        # With a registry of its own, a `$ref` is never fetched from the network.
        schema = self.options.schema
        return validator_for(schema, Draft202012Validator)(schema, registry=Registry())

    def _schema_errors(self, text: str) -> str:
        if self.options.schema is None:
            return ""
        # A Python literal may have keys that are not text, which a validator cannot match with a pattern.
        value = json.loads(json.dumps(read_structure(without_fence(self.options.body(text)))))
        try:
            errors = list(islice(self._validator.iter_errors(value), MOST_LISTED))
        except Unresolvable as error:
            raise UnreadableTarget(f"the schema refers to {error.ref}, which it does not hold.") from None
        except RecursionError:
            return "it is nested too deeply"
        return "; ".join(f"at {_name(tuple(e.absolute_path))}, {e.message[-200:]}" for e in errors)


def _fields(value: Any, place: Place = ()) -> Iterator[tuple[Place, str]]:
    """Yield each field's place and its canonical JSON. A list of plain values inside an object is one field."""
    if isinstance(value, dict) and (value or not place):
        for key, part in value.items():
            yield from _fields(part, (*place, str(key)))
    elif isinstance(value, list) and (not place or any(isinstance(part, dict | list) for part in value)):
        for number, part in enumerate(value):
            yield from _fields(part, (*place, number))
    elif value is not None or isinstance(place[-1], int):
        yield place, canonical_value(value)


def _name(place: Place) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)
    return _short("".join(steps).removeprefix(".")) or "the top"


def _short(text: str) -> str:
    if re.fullmatch(r"-?\d(?:\.\d+)?E\+\d\d?", text):  # The canonical form of 100 is 1E+2.
        return format(Decimal(text), "f")
    return text if len(text) <= MOST_VALUE_CHARACTERS else f"{text[:MOST_VALUE_CHARACTERS]}..."
