import pytest

from meta_harness import InputError
from meta_harness.api.launching.launch import ConfigFile, Launch
from meta_harness.settings.composing import compose
from meta_harness.settings.overrides import parse


@pytest.mark.parametrize(
    "name", ["a,b", "a=b", "café", "1.10", "d (1)", "${oc.env:HOME}", "yes", "llama3:8b"]
)
def test_a_text_setting_is_taken_as_typed(name):
    assert compose(parse([f"model.name={name}"])).model.name == name


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("judge=nonsense", "There is no judge=nonsense"),
        ("heldout_judge=opneai", "Did you mean 'openai'"),
        ("judge.max_tokens=many", "judge.max_tokens=many cannot be used"),
        ("iteratons=3", "Did you mean 'iterations'"),
        ("budget.us=3", "Did you mean 'budget.usd'"),
        ("concurrency=3", "Did you mean 'model.concurrency'"),
        ("model=antropic", "Did you mean 'anthropic'"),
        ("model=gpt-6", "model.name=gpt-6"),
        ("proposer.model=opnai", "Did you mean 'openai'"),
        ("iterations=many", "iterations=many"),
        ("budget.usd=-1", "greater than or equal to 0"),
        ("budget.usd=nan", "finite"),
        ("seed=1,2", "Add -m"),
        ("model.extra.max_tokens=9", "cannot set max_tokens"),
        ("model.base_url=https://me:secret@models.example", "takes no key"),
        ("model._target_=os.system", "no setting"),
    ],
)
def test_a_wrong_setting_says_what_to_do(given, message):
    with pytest.raises(InputError, match=message):
        compose(parse([given]))


@pytest.mark.parametrize(
    "given", ["model.extra={a:{b:1}}", 'model.extra={"a": {"b": 1}}', "+model.extra.a.b=1"]
)
def test_provider_options_take_any_shape(given):
    assert compose(parse([given])).model.extra == {"a": {"b": 1}}


def test_a_config_file_names_tasks_beside_it_and_keeps_text_as_text(tmp_path):
    (tmp_path / "mine").mkdir()
    file = tmp_path / "sweep.yaml"
    file.write_text(
        "tasks: [mine, tickets]\nrace: no\nmodel: {kind: openai, name: 1.10, extra: {seed: 7}}\nbudget.usd: null"
    )

    read = ConfigFile.read(file)
    settings = compose(read.overrides)

    assert read.tasks == (str(tmp_path / "mine"), "tickets")
    assert (settings.model.name, settings.model.extra) == ("1.10", {"seed": 7})
    assert (settings.race, settings.budget.usd) == (False, None)


def test_another_kind_of_model_takes_nothing_from_the_one_in_the_file(tmp_path):
    file = tmp_path / "sweep.yaml"
    file.write_text("model: {kind: openai, name: big, base_url: 'http://127.0.0.1:9/v1'}\niterations: 4")

    def settings(*words):
        return compose(ConfigFile.read(file).apply_to(Launch([], overrides=parse(words))).overrides)

    assert settings("model=local").model == compose(parse(["model=local"])).model
    assert (settings("model=local").iterations, settings("model=openai").model.name) == (4, "big")


def test_a_config_file_may_hold_a_grid(tmp_path):
    file = tmp_path / "grid.yaml"
    file.write_text("grid: {seed: [0, 1], model.name: [1.10, 'a,b']}")
    assert ConfigFile.read(file).axes == {"seed": [0, 1], "model.name": ["1.10", "a,b"]}

    file.write_text("grid: {seed: 3}")
    with pytest.raises(InputError, match="a list"):
        ConfigFile.read(file)
