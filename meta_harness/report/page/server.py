"""Serves the page and its documents on loopback. No request names a file, so none can reach one."""

import re
import secrets
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote

from meta_harness.records.base import to_json
from meta_harness.records.errors import InputError, MetaHarnessError
from meta_harness.report.page import rendering
from meta_harness.report.page.documents import ReportDocuments, UnknownDocument

OWN_NAME = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
"""Any other name may be a web site's, pointed at this machine. The port is free to differ, for `ssh -L`."""
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
JSON, TEXT = "application/json", "text/plain; charset=utf-8"


class Viewer(ThreadingHTTPServer):
    def __init__(self, root: Path, port: int = 0) -> None:
        self._source = ReportDocuments(root)
        self._source.sweeps()  # A folder that is no sweep is an error now, not at the first request.
        self._one_at_a_time = threading.Lock()
        self.page = rendering.render(self._source.root.name, None)
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise InputError(
                f"Cannot listen on port {port}: {error.strerror}. Choose another --port."
            ) from None
        # Every user of this machine can connect to loopback, and the page shows hidden rows.
        self.token = secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{self.server_port}/?token={self.token}"

    def document(self, key: str) -> bytes:
        with self._one_at_a_time:
            return to_json(self._source.version() if key == "version" else self._source.document(key))


class _Handler(BaseHTTPRequestHandler):
    server: Viewer

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        status, kind, body = self._answer(unquote(path), token=parse_qs(query).get("token", [""])[0])
        with suppress(ConnectionError):  # The reader has moved on.
            self.send_response(status)
            for name, value in {**HEADERS, "Content-Type": kind, "Content-Length": str(len(body))}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def _answer(self, path: str, token: str) -> tuple[HTTPStatus, str, bytes]:
        has_token = secrets.compare_digest(token.encode(), self.server.token.encode())
        if not has_token or not OWN_NAME.fullmatch(self.headers.get("Host", "")):
            return HTTPStatus.FORBIDDEN, TEXT, b"Open the whole address that `meta-harness view` printed."
        if path == "/":
            return HTTPStatus.OK, "text/html; charset=utf-8", self.server.page
        try:
            return HTTPStatus.OK, JSON, self.server.document(path.removeprefix("/data/"))
        except UnknownDocument:
            return HTTPStatus.NOT_FOUND, TEXT, b"The sweep holds no such thing."
        except (MetaHarnessError, OSError) as error:
            return HTTPStatus.CONFLICT, TEXT, str(error).encode(errors="backslashreplace")

    def log_message(self, format: str, *args: object) -> None:
        """A page that polls would fill the terminal."""
