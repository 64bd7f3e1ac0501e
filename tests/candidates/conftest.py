import runpy
import sys

import pytest

from meta_harness import blocks
from meta_harness.tasks.bundled import locate


@pytest.fixture
def load(monkeypatch):
    """Makes a bundled harness in this process. Keywords replace its module's constants."""
    monkeypatch.setitem(sys.modules, "blocks", blocks)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(name, ctx, examples=(), **constants):
        folder = locate("candidates", name)
        monkeypatch.syspath_prepend(folder)
        kind = runpy.run_path(str(folder / "harness.py"))["Harness"]
        kind.solve.__globals__.update(constants)
        made = kind(ctx)
        if examples:
            made.learn(list(examples))
        return made

    return load
