"""The back end `none`, which gives no isolation. It is used only if asked for by name."""

from collections.abc import Sequence
from contextlib import suppress

from meta_harness.records.errors import MetaHarnessError
from meta_harness.sandbox import syscalls
from meta_harness.sandbox.base import Grants, Launcher
from meta_harness.sandbox.keeper.plan import KeeperPlan
from meta_harness.sandbox.layout import environment
from meta_harness.sandbox.seccomp import assemble, call_names


class NoSandbox(Launcher):
    """Runs with all the user's rights. The environment is still clean, and descendants still end."""

    name = "none"

    def plan(self, argv: Sequence[str], grants: Grants) -> KeeperPlan:
        plan = KeeperPlan(tuple(argv), environment(grants), network=True)
        if grants.gateway_socket:
            with suppress(MetaHarnessError):  # Not Linux, so there is no gateway.
                return plan._replace(
                    optional_filter=assemble(syscalls.gateway_socket(network=True)), call_names=call_names()
                )
        return plan
