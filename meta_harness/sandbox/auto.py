"""The default: the strongest back end that works on this machine."""

from collections.abc import Sequence
from functools import cached_property

from meta_harness.records.errors import MetaHarnessError
from meta_harness.sandbox.base import Grants, Launcher
from meta_harness.sandbox.bubblewrap import Bubblewrap
from meta_harness.sandbox.keeper.plan import KeeperPlan
from meta_harness.sandbox.landlock import Landlock

_ADVICE = (
    "Either install bubblewrap and let it make user namespaces, or use Linux 5.13 or later with Landlock "
    "enabled. Only an explicit `sandbox=none` runs without a sandbox, and generated code then has all your rights."
)


class Auto(Launcher):
    """Bubblewrap where it works, else Landlock, else a refusal."""

    @property
    def name(self) -> str:
        return "auto" if isinstance(self._choice, str) else self._choice.name

    def problem(self) -> str | None:
        return self._choice if isinstance(self._choice, str) else None

    def plan(self, argv: Sequence[str], grants: Grants) -> KeeperPlan:
        if isinstance(self._choice, str):
            raise MetaHarnessError(self._choice)
        return self._choice.plan(argv, grants)

    @cached_property
    def _choice(self) -> Bubblewrap | Landlock | str:
        """The first back end that works, or why none does."""
        reasons = []
        for sandbox in (Bubblewrap(), Landlock()):
            if (problem := sandbox.problem()) is None:
                return sandbox
            reasons.append(f"  {sandbox.name}: {problem}")
        return "\n".join(["No sandbox works on this machine.", *reasons, _ADVICE])
