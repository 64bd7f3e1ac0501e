"""A provider can be added from outside the project."""

import asyncio

import pytest
from hydra.core.config_store import ConfigStore

from meta_harness import InputError
from meta_harness.records.calls import Reply


class Plugged:
    def __init__(self, settings): ...
    def warm_up(self): ...
    async def close(self): ...

    async def complete(self, request, seed):
        return Reply(text="green")


def test_a_plug_in_needs_only_a_config_group_entry_and_the_api_works_in_a_running_loop(lab):
    ConfigStore.instance().store(
        "plugged", {"_target_": f"{__name__}.Plugged", "name": "mine"}, group="model"
    )

    async def notebook_cell():
        return lab.evaluate(task, harness, "model.price={input: 1, output: 2}", model="plugged")

    task, harness = lab.task(), lab.harness("relay")
    with pytest.raises(InputError, match=r"The price of mine is unknown, so budget.usd cannot hold"):
        lab.evaluate(task, harness, model="plugged")
    assert set(asyncio.run(notebook_cell()).items.answer) == {"green"}
