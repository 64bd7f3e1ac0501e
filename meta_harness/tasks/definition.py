"""Reads and checks `task.yaml`."""

import json
import shlex
from collections.abc import Hashable
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

import yaml
from pydantic import BeforeValidator, Field, JsonValue, NonNegativeInt, PositiveInt

from meta_harness.environments.terminal.task_config import TERMINAL_SCORER
from meta_harness.records.base import Record, Texts, column_key, refuse_unknown, validated
from meta_harness.records.errors import InputError
from meta_harness.records.repository import RepositorySettings
from meta_harness.records.task import SPLITS, Split

ChoiceTarget = Literal["letter", "index", "index_from_1", "text"]

_TERMINAL_KEYS = {
    "terminal",
    "repository",
    "name",
    "description",
    "sizes",
    "metric",
    "worst",
    "learning",
    "batch_size",
    "harnesses",
    "editable",
    "resources",
    "scorer_options",
}


def _words(command: object) -> object:
    return shlex.split(command) if isinstance(command, str) else command


def _resources_by_name(given: object) -> object:
    """Turn a list of paths into a mapping. A harness finds each under the last part of its path."""
    paths = [given] if isinstance(given, str) else given
    if not isinstance(paths, list):
        return given
    places = {PurePosixPath(str(path)).name: path for path in paths}
    if len(places) < len(paths):
        raise ValueError("two resources have the same name; write each as `place: path`")
    return places


class Data(Record):
    """The `data:` of task.yaml. Each split names a file, or with `hub` one of that data set's own splits."""

    path: str | None = None
    hub: str | None = None
    config: str | None = None
    revision: str | None = None
    generator: Literal["logs"] | None = None
    seed: int = 0
    """The seed of the generator."""
    train: str | None = None
    search: str | None = None
    select: str | None = None
    heldout: str | None = None

    @property
    def splits(self) -> dict[Split, str]:
        return {split: name for split in SPLITS if (name := getattr(self, split))}


class Tools(Record):
    python: str | None = None
    mcp: Annotated[tuple[str, ...], BeforeValidator(_words)] = ()
    files: Texts = ()
    irreversible: Texts = ()
    env: Texts = ()
    network: bool = False
    read: Texts = ()


class CorpusSource(Record):
    """`input` and `target` name the columns of problem and solution, where they are not the task's own."""

    path: Texts = ()
    hub: str | None = None
    config: str | None = None
    revision: str | None = None
    split: str = "train"
    unused: bool = False
    """The rows of the task's own train data that no split takes."""
    input: str | None = None
    target: str | None = None


class Definition(Record):
    """The keys of task.yaml, which docs/reference.md lists."""

    name: str | None = None
    description: str
    data: Data = Data()
    input: Texts
    """For a task of images alone, these are the columns of `images`. A task with `user` may have none."""
    images: Texts = ()
    """The columns that hold each item's images."""
    target: str | None = None
    list_target: Literal["any", "whole"] | None = None
    """Whether any entry of a list in the target column is a right answer. Unset, the scorer decides."""
    choices: Texts = ()
    """The column that lists a multiple-choice item's options, or one column for each option."""
    choice_target: ChoiceTarget | None = None
    """How the target names the right option. Unset, the data has to leave no doubt."""
    tests: str | None = None
    """The column of Python tests, for the scorer `python_tests`."""
    user: str | None = None
    """The column of the simulated user's private instructions."""
    check_targets: bool = True
    group: str | None = None
    must_pass: str | None = None
    order_by: str | None = None
    """A column of dates or numbers. The latest rows are held out."""
    date_format: str | None = None
    columns: Texts = ()
    """The names of the columns of a file that has no header."""
    rows: str | None = None
    """The dotted name of the list that holds the rows of a JSON file."""
    rename: dict[str, str] = Field(default_factory=dict)
    encoding: str = "utf-8"
    quoted: bool = True
    sheet: str | None = None
    sizes: dict[Split, NonNegativeInt] = Field(default_factory=dict)
    labels: tuple[str, ...] | None = None
    scorer: str = "exact"
    scorer_options: dict[str, JsonValue] = Field(default_factory=dict)
    metric: str = "mean"
    positive: str | None = None
    metric_direction: Literal["maximize", "minimize"] | None = None
    direction: Literal["maximize", "minimize"] = "maximize"
    worst: float | None = None
    learning: Literal["offline", "online"] = "offline"
    batch_size: PositiveInt = 8
    harnesses: Texts = ()
    editable: Texts = ()
    resources: Annotated[dict[str, str], BeforeValidator(_resources_by_name)] = Field(default_factory=dict)
    corpus: CorpusSource | None = None
    passages: str | None = None
    """The column of the text that answers each row. Harnesses get all such texts as one resource."""
    item_files: str | None = None
    paths_from: str | None = None
    """The folder at which the paths in `images` and `item_files` start, if that is not the data's."""
    tools: Tools | None = None
    terminal: str | None = None
    repository: RepositorySettings | None = None
    files: Texts = ()

    @property
    def used_columns(self) -> tuple[str, ...]:
        """Every column that the data must have."""
        further = (
            self.target,
            self.tests,
            self.user,
            self.group,
            self.order_by,
            self.must_pass,
            self.item_files,
            self.passages,
        )
        return tuple(filter(None, (*self.input, *self.images, *self.choices, *further)))


class _TextLoader(yaml.BaseLoader):
    """Leaves every scalar as text, so that `no` and `010` stay labels; the schema types the rest."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is set twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_definition(file: Path) -> Definition:
    values = {key: value for key, value in _parse(file).items() if value not in ("", "~", "null")}
    if "terminal" in values or "repository" in values:
        values = _terminal(values, file)
    if "images" in values and not values.get("input"):
        values["input"] = values["images"]
    if isinstance(values.get("data"), str):
        values["data"] = {"path": values["data"]}
    if isinstance(values.get("data"), dict):
        values["data"] = validated(Data, values["data"], f"{file}, data")
    if isinstance(values.get("tools"), str):
        values["tools"] = {"python": values["tools"]}
    if isinstance(values.get("tools"), dict):
        values["tools"] = validated(Tools, values["tools"], f"{file}, tools")
    if "corpus" in values:
        values["corpus"] = _corpus(values["corpus"], f"{file}, corpus")
    if isinstance(values.get("sizes"), dict):
        refuse_unknown(values["sizes"], SPLITS, f"{file}, sizes")
    definition = validated(Definition, _with_scoring(_with_user(values), file), str(file))
    if problem := _problem_with_user(definition) or _contradiction(definition):
        raise InputError(f"{file}: {problem}")
    return definition


def _with_user(values: dict[str, Any]) -> dict[str, Any]:
    """A conversation needs no input, and a starting harness that talks."""
    return {"input": (), "harnesses": ("conversation_agent",), **values} if "user" in values else values


def _with_scoring(values: dict[str, Any], file: Path) -> dict[str, Any]:
    """Fill in the scorer that `choices` or `tests` implies, and read the schema of `json`."""
    values = dict(values)
    options = values.get("scorer_options")
    if values.get("scorer") == "json" and isinstance(options, dict) and "schema" in options:
        values["scorer_options"] = {**options, "schema": _read_schema(options["schema"], file)}
    if "choices" in values or "tests" in values:
        values.setdefault("scorer", "choice" if "choices" in values else "python_tests")
    return values


def _corpus(given: object, where: str) -> CorpusSource:
    short = {"unused": True} if given == "unused" else {"path": given}
    source = validated(CorpusSource, given if isinstance(given, dict) else short, where)
    if sum(map(bool, (source.path, source.hub, source.unused))) != 1:
        raise InputError(f"{where}: give one of a path, a hub id and `unused`.")
    return source


def _terminal(values: dict[str, Any], file: Path) -> dict[str, Any]:
    """Check the keys of a terminal task, and fill in those that follow from its folders."""
    if "terminal" not in values:
        raise InputError(
            f"{file}: `repository:` is for a task that `init --repo` wrote, and needs its `terminal:`."
        )
    if others := [key for key in values if key in Definition.model_fields and key not in _TERMINAL_KEYS]:
        raise InputError(f"{file}: a terminal task takes no `{others[0]}:`, since its folders say all that.")
    return {
        "harnesses": ("react", "terminal_agent"),
        **values,
        **({"order_by": "date"} if "repository" in values else {}),
        "input": "instruction",
        "scorer": TERMINAL_SCORER,
    }


def _parse(file: Path) -> dict[str, Any]:
    try:
        values = yaml.load(file.read_bytes(), _TextLoader)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{file}{line}: {error.problem}. Indent with spaces, and quote text that holds a colon."
        ) from error
    except yaml.YAMLError as error:
        raise InputError(f"{file} is not plain UTF-8 text. Save it as UTF-8.") from error
    if not isinstance(values, dict):
        raise InputError(f"{file} must hold `key: value` lines, among them description, data and input.")
    return values


def _contradiction(definition: Definition) -> str | None:
    data = definition.data
    if sum(map(bool, (data.path, data.generator, data.hub or data.splits))) > 1:
        return "data is one path, a generator, a hub id or a file for each split, not several of these."
    if (data.config or data.revision) and not data.hub:
        return "data has a config or a revision but no hub id."
    if definition.direction == "minimize" and definition.worst is None:
        return "direction: minimize needs `worst:`, the score of a failed item, or a crash would win."
    if definition.target and column_key(definition.target) in map(column_key, definition.input):
        return (
            f"the target {definition.target!r} is also an input, so harnesses would be shown the answer. "
            "For chats, leave the target out: the last turn is taken."
        )
    if column_key(definition.target or "") in map(column_key, definition.images):
        return f"the target {definition.target!r} is under `images:`, but an answer is text."
    if definition.images and definition.corpus and definition.corpus.unused:
        return "a corpus is text, so it cannot be the unused rows of a task with images."
    if definition.date_format and not definition.order_by:
        return "`date_format` needs `order_by:`, the column of dates."
    if definition.passages and column_key(definition.passages) == column_key(definition.target or ""):
        return f"the target {definition.target!r} is also `passages`, so harnesses could read every answer."
    if definition.scorer == TERMINAL_SCORER and not definition.terminal:
        return (
            f"the scorer {TERMINAL_SCORER} is for terminal tasks. Give `terminal:`, or choose another scorer."
        )
    return None


def _problem_with_user(definition: Definition) -> str | None:
    if not definition.input and not definition.user:
        return "`input:` needs at least one column."
    if (
        definition.user
        and list(map(column_key, definition.used_columns)).count(column_key(definition.user)) > 1
    ):
        return f"{definition.user!r} holds the user's private instructions, so it can have no other use."
    if definition.user and definition.corpus and not definition.input:
        return "a corpus holds solved problems, so it needs `input:`."
    return None


def _read_schema(given: object, task_file: Path) -> Any:
    """Read the schema of the scorer `json`, in task.yaml or in a file of its own.

    The rest of task.yaml is read as text, but in a schema `minimum: 0` has to be a number.
    """
    if not isinstance(given, str):
        return _typed(yaml.compose(task_file.read_bytes(), yaml.BaseLoader))["scorer_options"]["schema"]
    file = task_file.parent / given
    try:
        if file.suffix.lower() == ".json":
            return json.loads(file.read_bytes())
        return _typed(yaml.compose(file.read_bytes(), yaml.BaseLoader))
    except OSError as error:
        raise InputError(f"{task_file}: cannot read the schema {file}: {error.strerror}.") from error
    except (ValueError, yaml.YAMLError) as error:
        raise InputError(f"The schema {file} cannot be read: {error}") from error


def _typed(node: yaml.Node | None, key: str = "") -> Any:
    """Give an unquoted value the type that it has in JSON. So `no` stays text, as does the `null` of `type: null`."""
    if isinstance(node, yaml.MappingNode):
        return {name.value: _typed(value, name.value) for name, value in node.value}
    if isinstance(node, yaml.SequenceNode):
        return [_typed(entry, key) for entry in node.value]
    if not isinstance(node, yaml.ScalarNode):
        return None
    try:
        is_text = node.style or key in ("type", "required", "pattern")
        return node.value if is_text else json.loads(node.value, parse_constant=str)
    except ValueError:
        return node.value
