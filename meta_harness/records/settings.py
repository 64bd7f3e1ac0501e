"""Every setting, with its default. A config group's file overrides those that depend on the choice."""

from operator import attrgetter
from typing import Literal

from pydantic import Field, JsonValue, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from meta_harness.records.base import Record, digest
from meta_harness.records.calls import Role

MODEL_ROLES: dict[str, Role] = {
    "model": "harness",
    "proposer.model": "proposer",
    "judge": "judge",
    "heldout_judge": "judge",
    "user": "user",
    "embedding": "harness",
}
"""The key of each setting that holds a model, and the role that the ledger charges for its calls."""
FURTHER = "models."
"""The key of a further model for harnesses is this and its short name, as in `models.cheap`."""
ACCESS = ("base_url", "key_env", "folder", "concurrency", "retries", "timeout")
"""How a model is reached. None of these decides its replies."""


def role_of(key: str) -> Role:
    return "harness" if key.startswith(FURTHER) else MODEL_ROLES[key]


class Price(Record):
    """Dollars per million tokens. Cache rates default to the input rate."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_read: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None


class ModelSettings(Record):
    kind: str
    name: str
    max_tokens: PositiveInt = 4096
    temperature: NonNegativeFloat | None = None
    effort: str | None = None
    api: Literal["chat", "responses"] | None = None
    extra: dict[str, JsonValue] = Field(default_factory=dict)
    price: Price | None = None
    base_url: str | None = None
    key_env: str | None = None
    folder: str | None = Field(default=None, exclude=True)
    concurrency: PositiveInt = 16
    retries: NonNegativeInt = 6
    timeout: PositiveFloat = 600

    @property
    def is_local(self) -> bool:
        """Whether the model runs on this machine's own cores, from a folder of weights."""
        return self.kind == "local"

    @property
    def key_variable(self) -> str:
        return self.key_env or f"{self.kind.upper()}_API_KEY"

    @property
    def identity(self) -> str:
        """A hash of what decides the replies, leaving out how the model is reached."""
        decisive = (self.kind, self.name, self.max_tokens, self.temperature, self.effort, self.extra)
        return digest(decisive)

    def following(self, before: "ModelSettings", after: "ModelSettings") -> "ModelSettings":
        """Return this model, reached as another now is, as far as the two were reached in the same way."""
        if (self.kind, self.base_url) != (before.kind, before.base_url):
            return self
        shared = [
            name for name in ACCESS if name != "folder" and getattr(self, name) == getattr(before, name)
        ]
        return self.model_copy(update={name: getattr(after, name) for name in shared})


class ProposerSettings(Record):
    kind: str
    model: ModelSettings | None = None
    parallel: PositiveInt | None = None
    """How many iterations are proposed at once. Unset, the plan chooses."""
    turns: PositiveInt = 60
    usd: PositiveFloat | None = None
    context_tokens: int = Field(default=150_000, ge=2_000)
    shell_seconds: PositiveFloat = 60
    command: str | None = None
    """An outside program and its arguments, as a shell would split them."""
    read: tuple[str, ...] = ()
    """Further paths that it may read."""
    seconds: PositiveFloat = 3600
    idle_seconds: PositiveFloat = 600
    options: dict[str, JsonValue] = Field(default_factory=dict)

    @property
    def identity(self) -> tuple[str, str]:
        """Another proposer, or the same with other replies, cannot go on with this one's conversation."""
        return self.kind, self.model.identity if self.model else ""

    @property
    def title(self) -> str:
        return f"{self.kind} with {self.model.name}" if self.model else self.kind


class Budget(Record):
    usd: NonNegativeFloat | None = 10.0
    tokens: NonNegativeInt | None = None
    calls: NonNegativeInt | None = None
    seconds: NonNegativeFloat | None = None


class Limits(Record):
    item_seconds: PositiveFloat = 120
    item_calls: PositiveInt = 100
    item_steps: PositiveInt = 200
    user_turns: PositiveInt = 30
    tool_seconds: PositiveFloat = 60
    learn_seconds: PositiveFloat = 900
    learn_calls: PositiveInt = 2000
    memory_mb: PositiveInt = 4096
    output_mb: PositiveFloat = 8
    file_mb: PositiveInt = 1024
    disk_mb: PositiveInt = 4096
    processes: PositiveInt = 256


class Stop(Record):
    target: float | None = None
    plateau: PositiveInt | None = None
    empty: PositiveInt = 3
    perfect: bool = True
    """Whether a baseline that solves every search item ends the search."""


class Winner(Record):
    finalists: PositiveInt = 3
    max_tokens: PositiveFloat | None = None
    max_usd: NonNegativeFloat | None = None


class Splits(Record):
    train: NonNegativeInt | None = None
    search: PositiveInt | None = None
    select: NonNegativeInt | None = None
    heldout: NonNegativeInt | None = None
    seed: int | None = None


class HarborSettings(Record):
    environment: str | None = None
    """One of Harbor's, or `module:Class`. Unset, a terminal task that needs Harbor is refused."""
    variables: tuple[str, ...] = ()
    """Names of the host's variables that Harbor, and so the task, may read."""
    concurrency: PositiveInt = 4


class Settings(Record):
    model: ModelSettings
    models: dict[str, ModelSettings] = Field(default_factory=dict)
    """Further models that a harness may ask for, by their short names."""
    proposer: ProposerSettings
    judge: ModelSettings | None = None
    """Set if a task is judged."""
    heldout_judge: ModelSettings | None = None
    user: ModelSettings | None = None
    """Set if a task has a simulated user."""
    embedding: ModelSettings | None = None
    """Answers harnesses that ask the gateway for embeddings."""
    python: str | None = Field(default=None, exclude=True)
    """The environment that harnesses run in, if not the optimizer's. A sweep can never name it."""
    goal: Literal["higher", "cheaper"] = "higher"
    margin: NonNegativeFloat = 0.02
    """With `goal=cheaper`, how much of the baseline's score may be given up, in the score's own units."""
    iterations: NonNegativeInt = 20
    proposals: PositiveInt = 2
    trials: PositiveInt = 1
    seed: NonNegativeInt = 0
    feedback: Literal["traces", "summaries", "scores"] = "traces"
    race: bool | Literal["auto"] = "auto"
    tune: NonNegativeInt | None = None
    """How many settings of a new leader's declared options are tried. Unset, the plan chooses."""
    controls: bool = True
    approval: Literal["deny", "allow", "ask"] = "deny"
    unfinished: Literal["ask", "repeat", "skip"] = "ask"
    splits: Splits = Splits()
    budget: Budget = Budget()
    limits: Limits = Limits()
    stop: Stop = Stop()
    winner: Winner = Winner()
    harbor: HarborSettings = HarborSettings()
    track: Literal["mlflow", "wandb"] | None = None
    sandbox: str = "auto"
    executor: str = "local"

    def all_models(self) -> dict[str, ModelSettings]:
        """Return the models that are set, by the key of their setting."""
        with_roles = {key: model for key in MODEL_ROLES if (model := attrgetter(key)(self))}
        return with_roles | self.harness_models()

    def harness_models(self) -> dict[str, ModelSettings]:
        """Return the models that answer a harness's prompts, the main one first."""
        return {"model": self.model} | {FURTHER + name: model for name, model in self.models.items()}

    @property
    def model_names(self) -> str:
        return ", ".join(model.name for model in self.harness_models().values())

    @property
    def further_identities(self) -> dict[str, str]:
        return {name: model.identity for name, model in self.models.items()}

    def judge_on(self, split: str) -> ModelSettings | None:
        return (self.heldout_judge if split == "heldout" else None) or self.judge

    @property
    def embedding_identity(self) -> str:
        return self.embedding.identity if self.embedding else ""

    @property
    def user_identity(self) -> str:
        return self.user.identity if self.user else ""

    @property
    def judges_identity(self) -> str:
        judges = (self.judge, self.heldout_judge)
        return digest([judge and judge.identity for judge in judges]) if any(judges) else ""
