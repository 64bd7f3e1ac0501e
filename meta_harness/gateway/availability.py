"""Whether code is likely to need the gateway, and whether this machine can offer it."""

import re
import sys
from contextlib import closing
from pathlib import Path

from meta_harness.records.base import Files
from meta_harness.sandbox.base import Grants, Sandbox
from meta_harness.sandbox.gateway_socket import ADDRESS, GatewaySocket

SDK = re.compile(rb"anthropic|openai|litellm", re.I)
SDK_IMPORT = re.compile(rb"^\s*(?:from|import)\s.*?(anthropic|openai)", re.I | re.M)
CONNECT = f"import socket; socket.socket().connect({ADDRESS})"
UNAVAILABLE = (
    "The gateway does not work in this sandbox, so calls through a provider's SDK will fail their items. It needs "
    "Linux 5.9 or later, and a bwrap that is not set-user-ID: try sandbox=landlock."
)


def mentions_sdk(files: Files) -> bool:
    return any(SDK.search(code) for path, code in files.items() if path.endswith(".py"))


def imported_sdks(files: Files) -> set[str]:
    """Name the providers whose SDK the code imports, directly or as part of a framework."""
    sources = (code for path, code in files.items() if path.endswith(".py"))
    return {name.decode().lower() for code in sources for name in SDK_IMPORT.findall(code)}


def is_available(sandbox: Sandbox) -> bool:
    if sys.platform != "linux":
        return False
    with closing(GatewaySocket()) as gateway_socket:
        sandbox.spawn(
            [sys.executable, "-S", "-c", CONNECT], Grants(Path("/"), gateway_socket=gateway_socket)
        ).popen.wait()
        if client := gateway_socket.accept():
            client.connection.close()
    return bool(client)
