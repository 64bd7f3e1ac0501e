"""Reads one HTTP request from a connection, and writes its response.

A connection never carries a second request. An SDK client that was made before a fork therefore has no open
connection to share with its copies, and the calling process is identified afresh for each request.
"""

import asyncio
import re
import socket
import zlib
from http import HTTPStatus

import h11

from meta_harness.gateway.server import HttpRequest, HttpResponse

MOST_BYTES = 32 << 20
KEPT_HEADERS = ("anthropic-beta", "openai-beta")
UNSAFE_IN_HEADER = re.compile(r"[^\w.,=-]", re.ASCII)


class BadHttp(Exception):
    """The client sent something that cannot be read as a request."""


class HttpConnection:
    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self._socket = connection
        self._http = h11.Connection(h11.SERVER)
        self._loop = asyncio.get_running_loop()
        self._head_only = False

    async def read_request(self) -> HttpRequest | None:
        """Return None if the client leaves without making a request."""
        if not isinstance(head := await self._next(), h11.Request):
            return None
        self._head_only = head.method == b"HEAD"
        if self._http.they_are_waiting_for_100_continue:
            await self._send(h11.InformationalResponse(status_code=100, headers=[]))
        body = bytearray()
        while isinstance(part := await self._next(), h11.Data):
            body += part.data
            _require_small(body)
        headers: dict[str, list[str]] = {}
        for name, value in head.headers:
            headers.setdefault(name.decode(), []).append(value.decode("ascii", "ignore"))
        return HttpRequest(
            method=head.method.decode(),
            path=head.target.decode(),
            body=_decoded(bytes(body), "".join(headers.get("content-encoding", ()))),
            headers={
                name: UNSAFE_IN_HEADER.sub("", ",".join(headers[name]))
                for name in KEPT_HEADERS
                if name in headers
            },
        )

    async def _next(self) -> object:
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                self._http.receive_data(await self._loop.sock_recv(self._socket, 1 << 16))
        except h11.RemoteProtocolError as error:
            raise BadHttp(f"This is not an HTTP request: {error}.") from None
        return event

    def has_hung_up(self) -> bool:
        try:
            self._socket.send(b"")
        except OSError:
            return True
        return False

    async def respond(self, response: HttpResponse) -> None:
        body = response.body.encode()
        headers = [
            ("content-type", response.content_type),
            ("content-length", str(len(body))),
            ("connection", "close"),
        ]
        status = HTTPStatus(response.status)
        await self._send(h11.Response(status_code=status.value, reason=status.phrase, headers=headers))
        if not self._head_only:
            await self._send(h11.Data(data=body))

    async def _send(self, event: h11.Event) -> None:
        await self._loop.sock_sendall(self._socket, self._http.send(event) or b"")


def _require_small(body: bytes | bytearray) -> None:
    if len(body) > MOST_BYTES:
        raise BadHttp(f"The request is too large: over {MOST_BYTES >> 20} MB.")


def _decoded(body: bytes, encoding: str) -> str:
    if encoding not in ("", "identity", "gzip"):
        raise BadHttp(f"The content encoding {encoding!r} is not supported. Turn compression off.")
    if encoding == "gzip":
        try:
            body = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(body, MOST_BYTES + 1)
        except zlib.error:
            raise BadHttp("The request is not valid gzip.") from None
        _require_small(body)
    return body.decode(errors="replace")
