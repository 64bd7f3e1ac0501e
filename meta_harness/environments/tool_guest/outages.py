"""Tells a service that could not be reached from a tool that turned a call down."""

import errno
import re
import socket

LIBRARY_ERRORS = re.compile(
    r"(API|Client|Endpoint)?Connection(Closed)?Error|(API|Connect|Read)?Timeout(Error|Exception)?"
    r"|ClientConnectorError|NetworkError|RemoteProtocolError|ChunkedEncodingError|IncompleteRead"
)
"""The base classes that requests, httpx, aiohttp, urllib3, botocore and the model SDKs raise."""
NO_ROUTE = (errno.ENETDOWN, errno.ENETUNREACH, errno.EHOSTDOWN, errno.EHOSTUNREACH)
BUSY_STATUSES = (408, 429, 502, 503, 504)
IN_WORDS = re.compile(
    r"\b(Connection(Refused|Reset|Aborted)?Error|APIConnectionError|ConnectError|gaierror"
    r"|(API)?TimeoutError|(Connect|Read)Timeout|E(CONNREFUSED|CONNRESET|TIMEDOUT|AI_AGAIN)"
    r"|[Cc]onnection (refused|reset|timed out)|[Rr]equest timed out)\b"
)
"""An MCP server is another process, so its errors arrive only as text."""


class ServiceDown(Exception):
    """The tool could not reach what it depends on. That says nothing about the harness."""


def is_outage(error: BaseException) -> bool:
    """Whether the error, or one that it was raised `from`, is a lost connection or a timeout."""
    if isinstance(error, ConnectionError | TimeoutError | socket.gaierror):
        return True
    if isinstance(error, OSError) and error.errno in NO_ROUTE:
        return True
    if any(LIBRARY_ERRORS.fullmatch(kind.__name__) for kind in type(error).__mro__):
        return True
    response = getattr(error, "response", error)
    if getattr(response, "status_code", getattr(response, "status", None)) in BUSY_STATUSES:
        return True
    # urllib keeps the cause in `reason`, and a task group keeps its causes in `exceptions`.
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    causes = (error.__cause__, getattr(error, "reason", None), *members)
    return any(isinstance(cause, BaseException) and is_outage(cause) for cause in causes)
