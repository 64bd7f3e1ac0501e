"""Isolation that needs no privileges and no program: Landlock through nono, or Seatbelt on macOS."""

import os
import sys
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec

from meta_harness.records.errors import MetaHarnessError
from meta_harness.sandbox import syscalls
from meta_harness.sandbox.base import Grants, Launcher
from meta_harness.sandbox.keeper.kernel import landlock_version
from meta_harness.sandbox.keeper.plan import KeeperPlan
from meta_harness.sandbox.layout import Layout, environment
from meta_harness.sandbox.seccomp import assemble, call_names


class Landlock(Launcher):
    name = "landlock"

    def plan(self, argv: Sequence[str], grants: Grants) -> KeeperPlan:
        layout = Layout(grants)
        plan = KeeperPlan(
            argv=tuple(argv),
            env=environment(grants),
            read=layout.paths("read"),
            write=layout.paths("write"),
            hide=layout.paths("hide"),
            nono_path=_nono_path(),
            network=grants.network,
        )
        if sys.platform == "darwin":
            return plan
        seccomp = gap_filter(
            landlock_version(), grants.network, bool(grants.gateway_socket), bool(grants.guarded)
        )
        return plan._replace(seccomp=seccomp, call_names=call_names())


def gap_filter(
    version: int, network: bool = False, gateway_socket: bool = False, guarded: bool = False
) -> bytes:
    """Return the seccomp filter for all that this version of Landlock leaves open."""
    if version < 1:
        raise MetaHarnessError("this kernel has no Landlock, or it is switched off")
    rules = syscalls.FORBIDDEN + syscalls.ATTRIBUTES + syscalls.OTHER_PROCESSES + syscalls.OWN_ENTRIES
    if version < 3:
        rules += syscalls.TRUNCATION
    if version < 6:
        rules += syscalls.SIGNALS
    if guarded:
        rules += syscalls.UNGUARDABLE + syscalls.GUARDED
    if network:
        rules = syscalls.NETWORK + rules
    if gateway_socket:
        rules = syscalls.gateway_socket(network) + rules
    return assemble(rules)


@cache
def _nono_path() -> tuple[str, ...]:
    spec = find_spec("nono_py")
    if spec is None or spec.origin is None:
        raise MetaHarnessError("nono-py is not installed (`pip install nono-py`)")
    return (os.path.dirname(os.path.dirname(spec.origin)),)
