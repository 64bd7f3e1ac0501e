"""The manual lists exactly the names that the code has, with their defaults."""

import re
from operator import attrgetter
from typing import get_args

import pytest
import typer
import yaml
from pydantic import BaseModel

import meta_harness
from meta_harness.cli import app
from meta_harness.records.settings import MODEL_ROLES
from meta_harness.scorers import registry as scorers
from meta_harness.scorers.verify_command import CommandOptions
from meta_harness.settings import groups
from meta_harness.settings.composing import compose
from meta_harness.settings.overrides import known_keys
from meta_harness.stats import registry as metrics
from meta_harness.tasks.definition import Definition
from tests.docs.pages import MANUAL, ROOT, code_in, rows_of

REFERENCE = "docs/reference.md"
REQUIRED = "required"


def listed_defaults(row):
    """Pair the names in a row's first cell with the defaults in its second. One default serves all the names."""
    names = code_in(row[0])
    if row[1] in ("", REQUIRED):
        return [(name, row[1] or None) for name in names]
    values = [text if text == "," else yaml.safe_load(text) for text in code_in(row[1])]
    return list(zip(names, values * len(names) if len(values) == 1 else values, strict=True))


def as_listed(default):
    """The reference leaves the cell empty for whatever is unset or empty."""
    return None if default in ((), {}) or isinstance(default, BaseModel) else default


def fields_of(record, prefix=""):
    """Yield the dotted name and the default of each field, and of the fields within it."""
    for name, field in record.model_fields.items():
        default = REQUIRED if field.is_required() else field.get_default(call_default_factory=True)
        yield prefix + name, as_listed(default)
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel) and name != "criteria":
                inner = fields_of(kind, f"{prefix}{name}.")
                yield from ((key, None if value == REQUIRED else value) for key, value in inner)


def test_the_commands_and_their_flags():
    listed = {}
    for usage, _, flags in rows_of(REFERENCE, "Command"):
        name = code_in(usage)[0].split()[0]
        listed[name] = {*code_in(flags), *(["--json"] if name != "mcp" else [])}
    assert listed == {
        name: {flag for parameter in command.params for flag in parameter.opts if flag.startswith("-")}
        for name, command in typer.main.get_command(app).commands.items()
    }


def test_the_settings_and_their_defaults():
    """The settings of `model` stand for those of the other roles, and a section such as `budget` is no setting."""
    settings = compose({}, judged=True, with_user=True)
    other_roles = tuple(f"{role}." for role in (*MODEL_ROLES, "models") if role != "model")
    keys = [key for key in known_keys() if not key.startswith(other_roles)]
    sections = {key.rpartition(".")[0] for key in keys} - groups.DEFAULTS.keys()

    def default_of(key):
        value = None if key.startswith("model.price.") else attrgetter(key)(settings)
        return as_listed(getattr(value, "kind", value))

    actual = {key.replace("models", "models.NAME"): default_of(key) for key in keys if key not in sections}
    assert dict(pair for row in rows_of(REFERENCE, "Setting") for pair in listed_defaults(row)) == actual


def test_each_setting_names_all_its_choices():
    rows = {name: code_in(" ".join(row)) for row in rows_of(REFERENCE, "Setting") for name in code_in(row[0])}
    choices = {
        group.name: [entry.stem for entry in group.glob("*.yaml")]
        for group in (ROOT / "meta_harness/settings/conf").iterdir()
    }
    for key in rows:
        if literal := re.search(r"Literal\[(.*?)\]", str(known_keys().get(key))):
            choices[key] = re.findall(r"'(\w+)'", literal[1])
    assert {"goal", "model.api", "proposer"} < choices.keys()
    unlisted = [f"{key}={one}" for key, each in choices.items() for one in each if one not in rows[key]]
    assert not unlisted, f"Add these to the table of settings in {REFERENCE}."


def test_the_task_keys_and_their_defaults():
    listed = dict(pair for row in rows_of(REFERENCE, "Key") for pair in listed_defaults(row))
    assert listed == dict(fields_of(Definition))


def test_the_scorer_options_and_their_defaults():
    listed = {scorer: {} for scorer in scorers.BUILT_IN}
    for row in rows_of(REFERENCE, "Option"):
        for scorer in code_in(row[2]):
            listed[scorer].update(listed_defaults(row))
    options = {name: scorers.scorer_class(name).options_type for name in listed} | {"command": CommandOptions}
    actual = {name: dict(fields_of(record)) for name, record in options.items()}
    assert listed == actual, f"Update the table of scorer options in {REFERENCE}."


@pytest.mark.parametrize("kind", ["anthropic", "openai", "gemini"])
def test_a_providers_default_models(kind):
    settings = compose(dict.fromkeys(("model", "proposer.model", "judge"), kind), judged=True)
    [row] = [row for row in rows_of("docs/models.md", "Kind") if code_in(row[0]) == [kind]]
    assert code_in(row[1]) == [settings.model.name, settings.proposer.model.name, settings.judge.name]


def test_the_guides_list_every_scorer_metric_task_and_starting_harness():
    def listed(page, heading, column=0):
        return {name for row in rows_of(page, heading) for name in code_in(row[column])}

    def folders(name):
        return {folder.name for folder in (ROOT / name).iterdir() if folder.is_dir()}

    assert listed("docs/scoring.md", "`scorer`") == scorers.BUILT_IN.keys() - {"verifier"}
    assert listed("docs/scoring.md", "`metric`") == {*metrics.BUILT_IN, "file.py:function"}
    assert listed("docs/tasks.md", "Name") == folders("tasks")
    assert listed("docs/harnesses.md", "Family", 1) - {"knobs", "cheap"} == folders("candidates")


def test_the_manual_shows_every_public_python_name():
    words = {word for page in MANUAL for word in re.findall(r"\w+", (ROOT / page).read_text())}
    methods = {name for name in vars(meta_harness.Sweep) if not name.startswith("_")}
    assert set(meta_harness.__all__) - words == set()
    assert methods - set(re.findall(r"`\.(\w+)", (ROOT / "docs/python.md").read_text())) == set()
