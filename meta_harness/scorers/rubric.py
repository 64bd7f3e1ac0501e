"""A judged task's rubric: the `scorer_options` of the scorer `judge`."""

from typing import Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from meta_harness.records.base import Json, Record

STARTER_RUBRIC: Json = {
    "criteria": [
        {
            "name": "correct",
            "weight": 3,
            "description": "It is true, and agrees with the target if there is one.",
        },
        {
            "name": "complete",
            "weight": 1,
            "description": "It does all that the input asks, and adds nothing.",
        },
    ]
}


class Criterion(Record):
    name: str = Field(pattern=r"^[\w -]{1,60}$")
    description: str = Field(min_length=1)
    weight: PositiveFloat = 1


class Rubric(Record):
    criteria: tuple[Criterion, ...] = Field(min_length=1)
    scale: int = Field(default=4, ge=1, le=100)
    """Each criterion gets a whole number from 0 to this."""
    logs: tuple[str, ...] | None = None
    """The names of the log entries that the judge sees; by default all."""
    log_characters: PositiveInt = 40_000
    answer_characters: PositiveInt = 100_000
    """A longer answer scores 0. Were it cut, the judge would vouch for text that it has not read."""

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if len({criterion.name for criterion in self.criteria}) < len(self.criteria):
            raise ValueError("each criterion needs a name of its own")
        return self
