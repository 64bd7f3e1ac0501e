"""No isolation, for those who ask for it by name."""

from collections.abc import Sequence
from contextlib import suppress

from meta_harness.records.errors import MetaHarnessError
from meta_harness.sandbox import syscalls
from meta_harness.sandbox.base import Grants
from meta_harness.sandbox.host import environment
from meta_harness.sandbox.keeper.plan import Plan
from meta_harness.sandbox.launch import Launcher
from meta_harness.sandbox.seccomp import assemble, call_names


class NoSandbox(Launcher):
    """Runs with all the user's rights. The environment is still clean, and descendants still end."""

    name = "none"

    def plan(self, argv: Sequence[str], grants: Grants) -> Plan:
        plan = Plan(tuple(argv), environment(grants), network=True)
        if grants.gateway_socket:
            with suppress(MetaHarnessError):  # Not Linux, so there is no door.
                return plan._replace(
                    door_filter=assemble(syscalls.gateway_socket(True)), call_names=call_names()
                )
        return plan
