"""Seeds `random` and numpy, without importing numpy for a harness that never does."""

import importlib.machinery
import random
import sys
from types import ModuleType
from typing import Any

_seed = 0
_generator_seeds = random.Random()
"""Seeds each `default_rng()`. There is only one, since code may hold a `default_rng` from an earlier job."""


def seed_everything(seed: int) -> None:
    global _seed
    _seed = seed
    random.seed(seed)
    if module := sys.modules.get("numpy.random"):
        _seed_numpy(module)
    elif _ON_IMPORT not in sys.meta_path:
        sys.meta_path.insert(0, _ON_IMPORT)


def _seed_numpy(module: Any) -> None:
    """Seed the global generator, and wrap `default_rng`, which would take its seed from the system."""
    module.seed(_seed)
    _generator_seeds.seed(_seed)
    unseeded = getattr(module.default_rng, "unseeded", module.default_rng)

    def default_rng(seed: Any = None) -> Any:
        return unseeded(_generator_seeds.getrandbits(64) if seed is None else seed)

    default_rng.unseeded = unseeded  # type: ignore[attr-defined]
    module.default_rng = default_rng


class _SeedingLoader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _seed_numpy(module)


class _SeedOnImport:
    def find_spec(self, name: str, path: Any, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == "numpy.random" else None
        if spec and spec.origin:
            spec.loader = _SeedingLoader(name, spec.origin)
        return spec


_ON_IMPORT = _SeedOnImport()
