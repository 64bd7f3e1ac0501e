"""`recipe.json`: all that an export needs to know, besides the harness's own files."""

from pydantic import Field, JsonValue

from meta_harness.records.base import Record
from meta_harness.records.calls import ToolSpec
from meta_harness.records.events import CallFailed, Replied
from meta_harness.records.settings import FURTHER, Limits, ModelSettings

RECIPE = "recipe.json"
IMAGES = "images"
TRIAL = 0
"""A harness learns once for each trial. An export repeats the first."""


class Lesson(Record):
    """One call of `learn`."""

    name: str
    examples: list[dict[str, JsonValue]]


class TaskRecipe(Record):
    """How the harness learned one task."""

    hash: str
    """The task's hash, which is part of every call's key."""
    task: dict[str, JsonValue]
    """What `ctx.task` holds."""
    tools: tuple[ToolSpec, ...]
    """What `ctx.tools` offered. Their code stays in the sweep: the user brings their own."""
    resources: dict[str, str]
    """The hash of each, such as the corpus, by name. It is also the name of its file in `resources/`."""
    lessons: tuple[Lesson, ...]
    replies: dict[str, Replied | CallFailed]
    """What the model said while the harness loaded and learned, by `key_without_model`."""
    images: tuple[str, ...] = ()
    """The hashes of the lessons' images, whose files are in `images/`."""
    has_user: bool = False
    speaks_first: bool = False
    """Whether the task gave no first message of the user's, so that every problem was empty."""
    takes_images: bool = False
    needs_image: bool = False
    """Whether every item of the task had an image, so that a problem without one is a mistake."""


class Recipe(Record):
    model: ModelSettings
    models: dict[str, ModelSettings] = Field(default_factory=dict)
    """The further models, by their short names."""
    named_models: dict[str, str] | None = None
    """As in the sweep's manifest."""
    embedding: ModelSettings | None = None
    own_python: bool = False
    """The harness ran in an environment of its own, and needs one like it."""
    seed: int
    limits: Limits
    tasks: dict[str, TaskRecipe]
    """By the task's name."""

    def all_models(self) -> dict[str, ModelSettings]:
        """Return the harness's models, by the same keys as in a sweep."""
        further = {FURTHER + name: model for name, model in self.models.items()}
        models = {"model": self.model, **further, "embedding": self.embedding}
        return {key: model for key, model in models.items() if model}
