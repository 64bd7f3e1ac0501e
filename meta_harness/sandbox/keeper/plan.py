"""`KeeperPlan`: the command that a keeper is to start, and how it is to be confined."""

from typing import Any, NamedTuple


class GuardPlan(NamedTuple):
    """See `Guarded` in `sandbox/guarding.py`."""

    protected: tuple[tuple[str, str], ...]
    work: tuple[str, ...]
    report: str
    python_hook: bytes
    own_variables: tuple[str, ...]
    given: tuple[str, ...]


class KeeperPlan(NamedTuple):
    argv: tuple[str, ...]
    env: dict[str, str]
    # Each is put in a nameless file, and the option goes before the arguments with that descriptor.
    option_files: tuple[tuple[str, bytes], ...] = ()
    # Where nono can be imported from. If given, the command is confined to the paths below.
    nono_path: tuple[str, ...] = ()
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    hide: tuple[str, ...] = ()
    network: bool = False
    # Writable folders by their path inside, where the command has a root of its own. They replace `write`.
    mounts: tuple[str, ...] = ()
    # A filter that refers some calls to the keeper, and the names of those calls by number.
    seccomp: bytes = b""
    call_names: dict[int, str] | None = None
    # The descriptor on which connections to the one granted address go to the host.
    gateway_socket: int | None = None
    # For the gateway or a guard where there is no other filter. If the kernel refuses it, the command runs without.
    optional_filter: bytes = b""
    # The fields of a GuardPlan, if the command is a verifier.
    guard: tuple[Any, ...] = ()
