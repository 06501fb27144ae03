"""The read-only HTTP server: /metrics, /healthz, and the pages in the reports folder."""

import logging
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import PurePosixPath
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import unquote

from plantrank.config.plant import Config
from plantrank.errors import PlantrankError
from plantrank.publish.report_files import reports_folder
from plantrank.publish.status import scrape
from plantrank.store.database import StoreError
from plantrank.store.store import Store
from plantrank_reports.metrics import CONTENT_TYPE

log = logging.getLogger(__name__)

_TEXT = "text/plain; charset=utf-8"
_HTML = "text/html; charset=utf-8"

Answer = tuple[HTTPStatus, str, bytes]


class WebServer(ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # there it would let two servers share the port

    def __init__(self, config: Config, store: Store) -> None:
        self._config, self._store = config, store
        self.address_family = socket.AF_INET6 if ":" in config.server.address[0] else socket.AF_INET
        super().__init__(config.server.address, _Handler)

    def answer(self, path: str) -> Answer:
        try:
            if path == "/metrics":
                return HTTPStatus.OK, CONTENT_TYPE, scrape(self._config, self._store).encode()
            if path == "/healthz":  # a KPI that fails leaves it healthy: a restart would not cure that
                self._store.health.by_kpi()
                return HTTPStatus.OK, _TEXT, b"ok\n"
        except StoreError as error:
            log.error("%s", error)
            return HTTPStatus.SERVICE_UNAVAILABLE, _TEXT, b"the store cannot be read; see the log\n"
        return self._page(path)

    def _page(self, path: str) -> Answer:
        names = PurePosixPath(path.lstrip("/")).parts or ("index.html",)
        # Checked before any look-up: on Windows, even resolving \\host\share opens a connection.
        if names[-1].endswith(".html") and not any(
            name == ".." or set(name) & set("\\:\0") for name in names
        ):
            folder = reports_folder(self._config).resolve()
            try:
                page = folder.joinpath(*names).resolve()
                if page.is_relative_to(folder):
                    return HTTPStatus.OK, _HTML, page.read_bytes()
            except OSError:
                pass
        return (
            HTTPStatus.NOT_FOUND,
            _TEXT,
            b"no report has been written yet\n" if path == "/" else b"not found\n",
        )

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            log.exception("a request could not be answered")


class _Handler(BaseHTTPRequestHandler):
    server: WebServer
    timeout = 30  # so that idle connections do not pile up

    def do_GET(self) -> None:
        status, content_type, body = self.server.answer(unquote(self.path.partition("?")[0]))
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-cache")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def version_string(self) -> str:
        return "plantrank"

    def log_message(self, format: str, *args: Any) -> None:
        log.debug(format, *args)


@contextmanager
def serving_http(config: Config, store: Store) -> Iterator[WebServer]:
    try:
        server = WebServer(config, store)
    except OSError as error:
        raise PlantrankError(
            f"cannot listen on {config.server.listen} (server.listen): {error.strerror}"
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
