"""Does once, in the process that commands are forked from, the slow start-up work that each would repeat."""

import gc
import importlib
from contextlib import suppress

from meta_harness import MetaHarnessError
from meta_harness.api.wiring import working_sandbox
from meta_harness.records.base import Record
from meta_harness.sandbox import layout
from meta_harness.settings.composing import compose

LIBRARIES = (
    "anthropic",
    "openai",
    "httpcore2",
    "anyio._backends._asyncio",
    "genai_prices.data",
    "scipy.special",
)
OUR_MODULES = (
    *("api.running", "api.reproduction", "api.exporting", "api.checking.check", "cli.screens"),
    *("report.inspection", "archive.narrative"),
    *("models.anthropic", "models.openai", "proposers.agent", "report.page.bundle", "workers.local"),
)


def build_validators(record_class):
    for subclass in record_class.__subclasses__():
        subclass.model_rebuild(raise_errors=False)
        build_validators(subclass)


for name in (*LIBRARIES, *(f"meta_harness.{module}" for module in OUR_MODULES)):
    importlib.import_module(name)
build_validators(Record)
compose({})
compose({}, proposing=False)
with suppress(MetaHarnessError):  # The command that needs a sandbox says so itself.
    working_sandbox("auto")
# What a sandbox hides depends on the environment, which each command gets anew.
layout.private_paths.cache_clear()
layout._implicit.cache_clear()
gc.freeze()
